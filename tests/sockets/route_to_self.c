/*
 * Preloaded on rxe. Linux's datagram rsockets make an address handle for their own queue pair with
 * no GRH, which RoCE refuses, so they cannot even start there. This supplies the GRH.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/verbs.h>

enum { kRoceV2Ipv4Index = 1 };

struct ibv_ah* ibv_create_ah(struct ibv_pd* pd, struct ibv_ah_attr* given) {
  struct ibv_ah* (*real)(struct ibv_pd*, struct ibv_ah_attr*) = NULL;
  *(void**)&real = dlvsym(RTLD_NEXT, "ibv_create_ah", "IBVERBS_1.1");
  int (*query_gid)(struct ibv_context*, uint8_t, int, union ibv_gid*) = NULL;
  *(void**)&query_gid = dlvsym(RTLD_NEXT, "ibv_query_gid", "IBVERBS_1.1");
  struct ibv_ah_attr route = *given;
  if (!route.is_global) {
    route.is_global = 1;
    route.grh.sgid_index = kRoceV2Ipv4Index;
    route.grh.hop_limit = 1;
    query_gid(pd->context, route.port_num, kRoceV2Ipv4Index, &route.grh.dgid);
  }
  return real(pd, &route);
}
