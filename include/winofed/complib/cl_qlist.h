/* A ring of items that are embedded in the program's own. "None" is cl_qlist_end. */
#ifndef ANYVERBS_COMPLIB_CL_QLIST_H
#define ANYVERBS_COMPLIB_CL_QLIST_H

#include <complib/cl_types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct _cl_list_item {
  struct _cl_list_item* p_next;
  struct _cl_list_item* p_prev;
} cl_list_item_t;

typedef struct _cl_list_obj {
  cl_list_item_t list_item;
  const void* p_object;
} cl_list_obj_t;

typedef struct _cl_qlist {
  cl_list_item_t end;
  size_t count;
  cl_state_t state;
} cl_qlist_t;

typedef void(CL_API* cl_pfn_qlist_apply_t)(cl_list_item_t* item, void* context);
/* Gives CL_SUCCESS for a match. */
typedef cl_status_t(CL_API* cl_pfn_qlist_find_t)(const cl_list_item_t* item, void* context);

CL_INLINE void CL_API cl_qlist_set_obj(cl_list_obj_t* item, const void* object) {
  item->p_object = object;
}
CL_INLINE void* CL_API cl_qlist_obj(const cl_list_obj_t* item) { return (void*)item->p_object; }
CL_INLINE size_t CL_API cl_qlist_count(const cl_qlist_t* list) { return list->count; }
CL_INLINE boolean_t CL_API cl_is_qlist_empty(const cl_qlist_t* list) { return list->count == 0; }
CL_INLINE cl_list_item_t* CL_API cl_qlist_next(const cl_list_item_t* item) { return item->p_next; }
CL_INLINE cl_list_item_t* CL_API cl_qlist_prev(const cl_list_item_t* item) { return item->p_prev; }
CL_INLINE cl_list_item_t* CL_API cl_qlist_head(const cl_qlist_t* list) { return list->end.p_next; }
CL_INLINE cl_list_item_t* CL_API cl_qlist_tail(const cl_qlist_t* list) { return list->end.p_prev; }
CL_INLINE const cl_list_item_t* CL_API cl_qlist_end(const cl_qlist_t* list) { return &list->end; }

CL_EXPORT void CL_API cl_qlist_init(cl_qlist_t* list);
CL_EXPORT void CL_API cl_qlist_insert_head(cl_qlist_t* list, cl_list_item_t* item);
CL_EXPORT void CL_API cl_qlist_insert_tail(cl_qlist_t* list, cl_list_item_t* item);
CL_EXPORT void CL_API cl_qlist_insert_prev(cl_qlist_t* list, cl_list_item_t* place,
                                           cl_list_item_t* item);
CL_EXPORT void CL_API cl_qlist_insert_next(cl_qlist_t* list, cl_list_item_t* place,
                                           cl_list_item_t* item);
/* These keep the order of what they insert. A list that is inserted is left empty. */
CL_EXPORT void CL_API cl_qlist_insert_list_head(cl_qlist_t* to, cl_qlist_t* from);
CL_EXPORT void CL_API cl_qlist_insert_list_tail(cl_qlist_t* to, cl_qlist_t* from);
CL_EXPORT void CL_API cl_qlist_insert_array_head(cl_qlist_t* list, cl_list_item_t* first,
                                                 size_t count, size_t stride);
CL_EXPORT void CL_API cl_qlist_insert_array_tail(cl_qlist_t* list, cl_list_item_t* first,
                                                 size_t count, size_t stride);

CL_EXPORT cl_list_item_t* CL_API cl_qlist_remove_head(cl_qlist_t* list);
CL_EXPORT cl_list_item_t* CL_API cl_qlist_remove_tail(cl_qlist_t* list);
CL_EXPORT void CL_API cl_qlist_remove_item(cl_qlist_t* list, cl_list_item_t* item);
CL_EXPORT void CL_API cl_qlist_remove_all(cl_qlist_t* list);

CL_EXPORT boolean_t CL_API cl_is_item_in_qlist(const cl_qlist_t* list, const cl_list_item_t* item);
CL_EXPORT cl_list_item_t* CL_API cl_qlist_find_next(const cl_qlist_t* list,
                                                    const cl_list_item_t* after,
                                                    cl_pfn_qlist_find_t matches,
                                                    const void* context);
CL_EXPORT cl_list_item_t* CL_API cl_qlist_find_prev(const cl_qlist_t* list,
                                                    const cl_list_item_t* before,
                                                    cl_pfn_qlist_find_t matches,
                                                    const void* context);
CL_EXPORT cl_list_item_t* CL_API cl_qlist_find_from_head(const cl_qlist_t* list,
                                                         cl_pfn_qlist_find_t matches,
                                                         const void* context);
CL_EXPORT cl_list_item_t* CL_API cl_qlist_find_from_tail(const cl_qlist_t* list,
                                                         cl_pfn_qlist_find_t matches,
                                                         const void* context);
CL_EXPORT void CL_API cl_qlist_apply_func(const cl_qlist_t* list, cl_pfn_qlist_apply_t apply,
                                          const void* context);
CL_EXPORT void CL_API cl_qlist_move_items(cl_qlist_t* from, cl_qlist_t* to,
                                          cl_pfn_qlist_find_t matches, const void* context);

#ifdef __cplusplus
}
#endif

#endif
