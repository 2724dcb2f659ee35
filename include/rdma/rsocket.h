/*
 * rsockets: the socket calls, each with an "r" before its name, over RDMA.
 * <anyverbs/sockets.h> has what goes beyond Linux's.
 */
#ifndef RSOCKET_H
#define RSOCKET_H

#include <rdma/rdma_cma.h>

#ifdef _WIN32
typedef unsigned long _rdma_nfds_t;
typedef int64_t _rdma_off_t;
#else
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/select.h>
typedef nfds_t _rdma_nfds_t;
typedef off_t _rdma_off_t;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Windows has none of these. */
struct epoll_event;
struct iovec;
struct msghdr;
/* Nor has <winsock.h> this. */
struct pollfd;

int rsocket(int domain, int type, int protocol);
int rbind(int socket, const struct sockaddr* addr, socklen_t addrlen);
int rlisten(int socket, int backlog);
int raccept(int socket, struct sockaddr* addr, socklen_t* addrlen);
int rconnect(int socket, const struct sockaddr* addr, socklen_t addrlen);
int rgetsockname(int socket, struct sockaddr* addr, socklen_t* addrlen);
int rgetpeername(int socket, struct sockaddr* addr, socklen_t* addrlen);
int rshutdown(int socket, int how);
int rclose(int socket);

_ibv_ssize_t rread(int socket, void* buf, size_t count);
_ibv_ssize_t rreadv(int socket, const struct iovec* iov, int iovcnt);
_ibv_ssize_t rrecv(int socket, void* buf, size_t len, int flags);
_ibv_ssize_t rrecvfrom(int socket, void* buf, size_t len, int flags, struct sockaddr* src_addr,
                       socklen_t* addrlen);
_ibv_ssize_t rrecvmsg(int socket, struct msghdr* msg, int flags);

_ibv_ssize_t rwrite(int socket, const void* buf, size_t count);
_ibv_ssize_t rwritev(int socket, const struct iovec* iov, int iovcnt);
_ibv_ssize_t rsend(int socket, const void* buf, size_t len, int flags);
_ibv_ssize_t rsendto(int socket, const void* buf, size_t len, int flags,
                     const struct sockaddr* dest_addr, socklen_t addrlen);
_ibv_ssize_t rsendmsg(int socket, const struct msghdr* msg, int flags);

/* These take ordinary descriptors too. */
int rpoll(struct pollfd* fds, _rdma_nfds_t nfds, int timeout);
int rselect(int nfds, fd_set* readfds, fd_set* writefds, fd_set* exceptfds,
            struct timeval* timeout);

int repoll_create(int flags);
int repoll_ctl(int epfd, int op, int fd, struct epoll_event* event);
int repoll_wait(int epfd, struct epoll_event* events, int maxevents, int timeout);

/* A level, and its options. */
#define SOL_RDMA 0x10000
enum {
  RDMA_SQSIZE = 0,
  RDMA_RQSIZE = 1,
  RDMA_INLINE = 2,
  RDMA_IOMAPSIZE = 3,
  RDMA_ROUTE = 4,
};

int rsetsockopt(int socket, int level, int optname, const void* optval, socklen_t optlen);
int rgetsockopt(int socket, int level, int optname, void* optval, socklen_t* optlen);
int rfcntl(int socket, int cmd, ...);

/* Memory that the peer writes to directly, at an offset. */
_rdma_off_t riomap(int socket, void* buf, size_t len, int prot, int flags, _rdma_off_t offset);
int riounmap(int socket, void* buf, size_t len);
size_t riowrite(int socket, const void* buf, size_t count, _rdma_off_t offset, int flags);

#ifdef __cplusplus
}
#endif

#endif
