/*
 * What block_server and its clients say. A client SENDs a request and awaits the reply before the
 * next. In between, the server moves the blocks by RDMA. Every field is in network byte order.
 */
#ifndef BLOCK_PROTOCOL_H
#define BLOCK_PROTOCOL_H

enum { kBlockBytes = 4096, kDiskBlocks = 1024, kMostBlocksAtOnce = 256 };

enum BlockOperation { kBlockRead = 1, kBlockWrite = 2 };
enum BlockStatus { kBlockDone = 0, kBlockMalformed = 1, kBlockOutOfRange = 2 };

typedef struct BlockRequest {
  unsigned int operation;
  unsigned int block, count;
  unsigned int key; /* With the address, it names the client's buffer. */
  unsigned long long address;
} BlockRequest;

typedef struct BlockReply {
  unsigned int status;
} BlockReply;

#endif
