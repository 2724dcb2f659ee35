#include <complib/cl_qlist.h>

namespace {

cl_list_item_t* take(cl_qlist_t* list, cl_list_item_t* item) {
  cl_qlist_remove_item(list, item);
  return item;
}

void splice_before(cl_qlist_t* to, cl_list_item_t* place, cl_qlist_t* from) {
  if (from->count == 0) return;
  from->end.p_next->p_prev = place->p_prev;
  place->p_prev->p_next = from->end.p_next;
  from->end.p_prev->p_next = place;
  place->p_prev = from->end.p_prev;
  to->count += from->count;
  cl_qlist_init(from);
}

void insert_array_before(cl_qlist_t* list, cl_list_item_t* place, cl_list_item_t* first,
                         size_t count, size_t stride) {
  for (size_t at = 0; at < count; ++at) {
    char* const item = reinterpret_cast<char*>(first) + at * stride;
    cl_qlist_insert_prev(list, place, reinterpret_cast<cl_list_item_t*>(item));
  }
}

cl_list_item_t* search(const cl_qlist_t* list, const cl_list_item_t* from,
                       cl_list_item_t* cl_list_item_t::*step, cl_pfn_qlist_find_t matches,
                       const void* context) {
  cl_list_item_t* item = from->*step;
  while (item != &list->end && matches(item, const_cast<void*>(context)) != CL_SUCCESS)
    item = item->*step;
  return item;
}

}  // namespace

void cl_qlist_init(cl_qlist_t* list) { *list = {{&list->end, &list->end}, 0, CL_INITIALIZED}; }

void cl_qlist_insert_prev(cl_qlist_t* list, cl_list_item_t* place, cl_list_item_t* item) {
  *item = {.p_next = place, .p_prev = place->p_prev};
  item->p_prev->p_next = item;
  place->p_prev = item;
  ++list->count;
}

void cl_qlist_insert_next(cl_qlist_t* list, cl_list_item_t* place, cl_list_item_t* item) {
  cl_qlist_insert_prev(list, place->p_next, item);
}

void cl_qlist_insert_head(cl_qlist_t* list, cl_list_item_t* item) {
  cl_qlist_insert_next(list, &list->end, item);
}

void cl_qlist_insert_tail(cl_qlist_t* list, cl_list_item_t* item) {
  cl_qlist_insert_prev(list, &list->end, item);
}

void cl_qlist_insert_list_head(cl_qlist_t* to, cl_qlist_t* from) {
  splice_before(to, to->end.p_next, from);
}

void cl_qlist_insert_list_tail(cl_qlist_t* to, cl_qlist_t* from) {
  splice_before(to, &to->end, from);
}

void cl_qlist_insert_array_head(cl_qlist_t* list, cl_list_item_t* first, size_t count,
                                size_t stride) {
  insert_array_before(list, list->end.p_next, first, count, stride);
}

void cl_qlist_insert_array_tail(cl_qlist_t* list, cl_list_item_t* first, size_t count,
                                size_t stride) {
  insert_array_before(list, &list->end, first, count, stride);
}

void cl_qlist_remove_item(cl_qlist_t* list, cl_list_item_t* item) {
  if (item == &list->end) return;
  item->p_prev->p_next = item->p_next;
  item->p_next->p_prev = item->p_prev;
  --list->count;
}

cl_list_item_t* cl_qlist_remove_head(cl_qlist_t* list) { return take(list, list->end.p_next); }
cl_list_item_t* cl_qlist_remove_tail(cl_qlist_t* list) { return take(list, list->end.p_prev); }
void cl_qlist_remove_all(cl_qlist_t* list) { cl_qlist_init(list); }

cl_list_item_t* cl_qlist_find_next(const cl_qlist_t* list, const cl_list_item_t* after,
                                   cl_pfn_qlist_find_t matches, const void* context) {
  return search(list, after, &cl_list_item_t::p_next, matches, context);
}

cl_list_item_t* cl_qlist_find_prev(const cl_qlist_t* list, const cl_list_item_t* before,
                                   cl_pfn_qlist_find_t matches, const void* context) {
  return search(list, before, &cl_list_item_t::p_prev, matches, context);
}

cl_list_item_t* cl_qlist_find_from_head(const cl_qlist_t* list, cl_pfn_qlist_find_t matches,
                                        const void* context) {
  return cl_qlist_find_next(list, &list->end, matches, context);
}

cl_list_item_t* cl_qlist_find_from_tail(const cl_qlist_t* list, cl_pfn_qlist_find_t matches,
                                        const void* context) {
  return cl_qlist_find_prev(list, &list->end, matches, context);
}

boolean_t cl_is_item_in_qlist(const cl_qlist_t* list, const cl_list_item_t* item) {
  const auto is_it = [](const cl_list_item_t* each, void* wanted) {
    return each == wanted ? CL_SUCCESS : CL_NOT_FOUND;
  };
  return cl_qlist_find_from_head(list, is_it, item) != &list->end;
}

void cl_qlist_apply_func(const cl_qlist_t* list, cl_pfn_qlist_apply_t apply, const void* context) {
  for (cl_list_item_t* item = list->end.p_next; item != &list->end;) {
    cl_list_item_t* const next = item->p_next;
    apply(item, const_cast<void*>(context));
    item = next;
  }
}

void cl_qlist_move_items(cl_qlist_t* from, cl_qlist_t* to, cl_pfn_qlist_find_t matches,
                         const void* context) {
  for (cl_list_item_t* item = cl_qlist_find_from_head(from, matches, context);
       item != &from->end;) {
    cl_list_item_t* const next = cl_qlist_find_next(from, item, matches, context);
    cl_qlist_insert_tail(to, take(from, item));
    item = next;
  }
}
