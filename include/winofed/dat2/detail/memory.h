/* Protection zones (PZ), regions (LMR) and windows (RMR). Include <dat2/udat.h>, not this. */
#ifndef ANYVERBS_DAT2_DETAIL_MEMORY_H
#define ANYVERBS_DAT2_DETAIL_MEMORY_H

#include "../dat_platform_specific.h"

typedef struct dat_pz_param {
  DAT_IA_HANDLE ia_handle;
} DAT_PZ_PARAM;
typedef enum dat_pz_param_mask {
  DAT_PZ_FIELD_IA_HANDLE = 1 << 0,
  DAT_PZ_FIELD_ALL = 0x1
} DAT_PZ_PARAM_MASK;

ANYVERBS_DAT_CALL dat_pz_create(DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz);
ANYVERBS_DAT_CALL dat_pz_query(DAT_PZ_HANDLE pz, DAT_PZ_PARAM_MASK mask, DAT_PZ_PARAM* param);
ANYVERBS_DAT_CALL dat_pz_free(DAT_PZ_HANDLE pz);

/* The lkey and the rkey of verbs, in host order. */
typedef DAT_UINT32 DAT_LMR_CONTEXT, DAT_RMR_CONTEXT;

typedef struct dat_lmr_triplet {
  DAT_VADDR virtual_address;
  DAT_SEG_LENGTH segment_length;
  DAT_LMR_CONTEXT lmr_context;
} DAT_LMR_TRIPLET;

typedef struct dat_rmr_triplet {
  DAT_VADDR virtual_address;
  DAT_SEG_LENGTH segment_length;
  DAT_RMR_CONTEXT rmr_context;
} DAT_RMR_TRIPLET;

typedef enum dat_mem_priv_flags {
  DAT_MEM_PRIV_NONE_FLAG = 0,
  DAT_MEM_PRIV_LOCAL_READ_FLAG = 0x01,
  DAT_MEM_PRIV_REMOTE_READ_FLAG = 0x02,
  DAT_MEM_PRIV_LOCAL_WRITE_FLAG = 0x10,
  DAT_MEM_PRIV_REMOTE_WRITE_FLAG = 0x20,
  DAT_MEM_PRIV_ALL_FLAG = 0x33,
  DAT_MEM_PRIV_EXTENSION_BASE = 0x40
} DAT_MEM_PRIV_FLAGS;
#define DAT_MEM_PRIV_READ_FLAG ((DAT_MEM_PRIV_FLAGS)0x03)
#define DAT_MEM_PRIV_WRITE_FLAG ((DAT_MEM_PRIV_FLAGS)0x30)

typedef enum dat_va_type { DAT_VA_TYPE_VA, DAT_VA_TYPE_ZB } DAT_VA_TYPE;
typedef enum dat_mem_type {
  DAT_MEM_TYPE_VIRTUAL,
  DAT_MEM_TYPE_LMR,
  DAT_MEM_TYPE_SHARED_VIRTUAL
} DAT_MEM_TYPE;

#define DAT_LMR_COOKIE_SIZE 40
typedef char (*DAT_LMR_COOKIE)[DAT_LMR_COOKIE_SIZE];
typedef struct dat_shared_memory {
  DAT_PVOID virtual_address;
  DAT_LMR_COOKIE shared_memory_id;
} DAT_SHARED_MEMORY;

typedef union dat_region_description {
  DAT_PVOID for_va;
  DAT_LMR_HANDLE for_lmr_handle;
  DAT_SHARED_MEMORY for_shared_memory;
} DAT_REGION_DESCRIPTION;

typedef struct dat_lmr_param {
  DAT_IA_HANDLE ia_handle;
  DAT_MEM_TYPE mem_type;
  DAT_REGION_DESCRIPTION region_desc;
  DAT_VLEN length;
  DAT_PZ_HANDLE pz_handle;
  DAT_MEM_PRIV_FLAGS mem_priv;
  DAT_VA_TYPE va_type;
  DAT_LMR_CONTEXT lmr_context;
  DAT_RMR_CONTEXT rmr_context;
  DAT_VLEN registered_size;
  DAT_VADDR registered_address;
} DAT_LMR_PARAM;

typedef enum dat_lmr_param_mask {
  DAT_LMR_FIELD_IA_HANDLE = 1 << 0,
  DAT_LMR_FIELD_MEM_TYPE = 1 << 1,
  DAT_LMR_FIELD_REGION_DESC = 1 << 2,
  DAT_LMR_FIELD_LENGTH = 1 << 3,
  DAT_LMR_FIELD_PZ_HANDLE = 1 << 4,
  DAT_LMR_FIELD_MEM_PRIV = 1 << 5,
  DAT_LMR_FIELD_VA_TYPE = 1 << 6,
  DAT_LMR_FIELD_LMR_CONTEXT = 1 << 7,
  DAT_LMR_FIELD_RMR_CONTEXT = 1 << 8,
  DAT_LMR_FIELD_REGISTERED_SIZE = 1 << 9,
  DAT_LMR_FIELD_REGISTERED_ADDRESS = 1 << 10,
  DAT_LMR_FIELD_ALL = 0x7FF
} DAT_LMR_PARAM_MASK;

/* The last four may be null. */
ANYVERBS_DAT_CALL dat_lmr_create(DAT_IA_HANDLE ia, DAT_MEM_TYPE type, DAT_REGION_DESCRIPTION where,
                                 DAT_VLEN length, DAT_PZ_HANDLE pz, DAT_MEM_PRIV_FLAGS privileges,
                                 DAT_VA_TYPE va_type, DAT_LMR_HANDLE* lmr,
                                 DAT_LMR_CONTEXT* lmr_context, DAT_RMR_CONTEXT* rmr_context,
                                 DAT_VLEN* registered_size, DAT_VADDR* registered_address);
ANYVERBS_DAT_CALL dat_lmr_query(DAT_LMR_HANDLE lmr, DAT_LMR_PARAM_MASK mask, DAT_LMR_PARAM* param);
ANYVERBS_DAT_CALL dat_lmr_free(DAT_LMR_HANDLE lmr);
/* Memory is coherent, so these only check their arguments. */
ANYVERBS_DAT_CALL dat_lmr_sync_rdma_read(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                         DAT_VLEN count);
ANYVERBS_DAT_CALL dat_lmr_sync_rdma_write(DAT_IA_HANDLE ia, const DAT_LMR_TRIPLET* segments,
                                          DAT_VLEN count);

typedef enum dat_rmr_scope { DAT_RMR_SCOPE_EP, DAT_RMR_SCOPE_PZ, DAT_RMR_SCOPE_ANY } DAT_RMR_SCOPE;

typedef struct dat_rmr_param {
  DAT_IA_HANDLE ia_handle;
  DAT_PZ_HANDLE pz_handle;
  DAT_LMR_TRIPLET lmr_triplet;
  DAT_MEM_PRIV_FLAGS mem_priv;
  DAT_RMR_CONTEXT rmr_context;
  DAT_RMR_SCOPE rmr_scope;
  DAT_VA_TYPE va_type;
} DAT_RMR_PARAM;

typedef enum dat_rmr_param_mask {
  DAT_RMR_FIELD_IA_HANDLE = 1 << 0,
  DAT_RMR_FIELD_PZ_HANDLE = 1 << 1,
  DAT_RMR_FIELD_LMR_TRIPLET = 1 << 2,
  DAT_RMR_FIELD_MEM_PRIV = 1 << 3,
  DAT_RMR_FIELD_RMR_CONTEXT = 1 << 4,
  DAT_RMR_FIELD_RMR_SCOPE = 1 << 5,
  DAT_RMR_FIELD_VA_TYPE = 1 << 6,
  DAT_RMR_FIELD_ALL = 0x7F
} DAT_RMR_PARAM_MASK;

ANYVERBS_DAT_CALL dat_rmr_create(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr);
/* Only the endpoint that binds such a window reaches it, and its peer can invalidate it. */
ANYVERBS_DAT_CALL dat_rmr_create_for_ep(DAT_PZ_HANDLE pz, DAT_RMR_HANDLE* rmr);
ANYVERBS_DAT_CALL dat_rmr_query(DAT_RMR_HANDLE rmr, DAT_RMR_PARAM_MASK mask, DAT_RMR_PARAM* param);
ANYVERBS_DAT_CALL dat_rmr_free(DAT_RMR_HANDLE rmr);

#endif
