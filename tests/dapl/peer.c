/*
 * One end of a DAPL conversation. It builds on our dat2.dll and on Linux's libdat2 alike.
 *
 * usage: peer server|client ADAPTER SERVER_ADDRESS QUALIFIER plain|immediate
 *
 * The server rejects the first request and accepts the second. Each end then writes to the other,
 * reads from it and sends to it, and checks every byte that it got.
 */
#ifndef _WIN32
#define DAT_EXTENSIONS 1
#include <arpa/inet.h>
#endif
#include <dat2/udat.h>
/* After it. */
#include <dat2/dat_ib_extensions.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kBytes = 20000, kPatience = 100000000, kImmediate = 0x01020304 };
enum Part { kOwn, kWritten, kRead, kReceived, kParts };

static const char kRefusal[] = "not this time";
static unsigned char memory[kParts][kBytes];
static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE zone;
static DAT_EVD_HANDLE receives, requests, connections, arrivals;
static DAT_EP_HANDLE ep;
static DAT_LMR_CONTEXT lkey;
static DAT_RMR_TRIPLET ours, theirs; /* All of `memory`. They travel as private data. */
static const DAT_DTO_COOKIE kNoCookie;

static void expect(int holds, const char* what, unsigned found) {
  if (holds) return;
  fprintf(stderr, "failed: %s (%#x)\n", what, found);
  exit(1);
}

static void check(DAT_RETURN status, const char* call) { expect(status == 0, call, status); }
#define CHECK(call) check(call, #call)

static void say(const char* news) {
  puts(news);
  fflush(stdout);
}

static DAT_EVENT await(DAT_EVD_HANDLE evd, unsigned number) {
  DAT_EVENT event;
  DAT_COUNT more = 0;
  CHECK(dat_evd_wait(evd, kPatience, 1, &event, &more));
  expect(event.event_number == number, "the event's number", event.event_number);
  return event;
}

static DAT_EVENT await_transfer(DAT_EVD_HANDLE evd, unsigned number) {
  const DAT_EVENT event = await(evd, number);
  const DAT_DTO_COMPLETION_EVENT_DATA* const done = &event.event_data.dto_completion_event_data;
  expect(done->status == DAT_DTO_SUCCESS, "the transfer's status", done->status);
  return event;
}

static DAT_LMR_TRIPLET local(enum Part part) {
  return (DAT_LMR_TRIPLET){(uintptr_t)memory[part], kBytes, lkey};
}

static DAT_RMR_TRIPLET remote(enum Part part) {
  return (DAT_RMR_TRIPLET){theirs.virtual_address + sizeof memory[0] * part, kBytes,
                           theirs.rmr_context};
}

static unsigned char pattern(int is_server, int at) { return at % 251 + is_server; }

static void open_adapter(char* name) {
  DAT_EVD_HANDLE errors = DAT_HANDLE_NULL;
  DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
  DAT_VLEN size = 0;
  CHECK(dat_ia_open(name, 8, &errors, &ia));
  CHECK(dat_pz_create(ia, &zone));
  CHECK(dat_evd_create(ia, 16, NULL, DAT_EVD_DTO_FLAG, &receives));
  CHECK(dat_evd_create(ia, 16, NULL, DAT_EVD_DTO_FLAG, &requests));
  CHECK(dat_evd_create(ia, 16, NULL, DAT_EVD_CONNECTION_FLAG, &connections));
  CHECK(dat_evd_create(ia, 16, NULL, DAT_EVD_CR_FLAG, &arrivals));
  CHECK(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, (DAT_REGION_DESCRIPTION){memory}, sizeof memory,
                       zone, DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &lkey, &ours.rmr_context,
                       &size, &ours.virtual_address));
  ours.virtual_address = (uintptr_t)memory;
}

static void create_endpoint(int receive_count) {
  DAT_EP_ATTR shape = {.max_message_size = kBytes, .max_rdma_size = kBytes};
  shape.max_recv_dtos = shape.max_request_dtos = 8;
  shape.max_recv_iov = shape.max_request_iov = 1;
  shape.max_rdma_read_in = shape.max_rdma_read_out = 1;
  CHECK(dat_ep_create(ia, zone, receives, requests, connections, &shape, &ep));
  DAT_LMR_TRIPLET sink = local(kReceived);
  while (receive_count-- > 0) CHECK(dat_ep_post_recv(ep, 1, &sink, kNoCookie, 0));
}

static void learn_their_memory(const void* data, DAT_COUNT size) {
  expect(size >= (DAT_COUNT)sizeof theirs, "the private data's size", size);
  memcpy(&theirs, data, sizeof theirs);
}

static DAT_CR_HANDLE await_request(void) {
  return await(arrivals, DAT_CONNECTION_REQUEST_EVENT).event_data.cr_arrival_event_data.cr_handle;
}

static void answer(DAT_CONN_QUAL qualifier, int receive_count) {
  DAT_PSP_HANDLE point = DAT_HANDLE_NULL;
  CHECK(dat_psp_create(ia, qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &point));
  say("listening");
  CHECK(dat_cr_reject(await_request(), sizeof kRefusal, (void*)kRefusal));
  DAT_CR_HANDLE request = await_request();
  DAT_CR_PARAM asked;
  CHECK(dat_cr_query(request, DAT_CR_FIELD_ALL, &asked));
  learn_their_memory(asked.private_data, asked.private_data_size);
  create_endpoint(receive_count);
  CHECK(dat_cr_accept(request, ep, sizeof ours, &ours));
  await(connections, DAT_CONNECTION_EVENT_ESTABLISHED);
}

static DAT_CONNECTION_EVENT_DATA ask(const char* host, DAT_CONN_QUAL qualifier, unsigned outcome) {
  struct sockaddr_in server = {.sin_family = AF_INET};
  server.sin_addr.s_addr = inet_addr(host);
  CHECK(dat_ep_connect(ep, (struct sockaddr*)&server, qualifier, kPatience, sizeof ours, &ours,
                       DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
  return await(connections, outcome).event_data.connect_event_data;
}

static void call(const char* host, DAT_CONN_QUAL qualifier, int receive_count) {
  create_endpoint(0);
  DAT_CONNECTION_EVENT_DATA news = ask(host, qualifier, DAT_CONNECTION_EVENT_PEER_REJECTED);
  expect(news.private_data_size >= (DAT_COUNT)sizeof kRefusal &&
             memcmp(news.private_data, kRefusal, sizeof kRefusal) == 0,
         "the rejection's private data", news.private_data_size);
  say("rejected with the reason");
  create_endpoint(receive_count);
  news = ask(host, qualifier, DAT_CONNECTION_EVENT_ESTABLISHED);
  learn_their_memory(news.private_data, news.private_data_size);
}

static void transfer(int has_immediate) {
  DAT_LMR_TRIPLET own = local(kOwn);
  DAT_LMR_TRIPLET sink = local(kRead);
  DAT_RMR_TRIPLET written = remote(kWritten);
  DAT_RMR_TRIPLET source = remote(kOwn);
  CHECK(dat_ep_post_rdma_write(ep, 1, &own, kNoCookie, &written, 0));
  await_transfer(requests, DAT_DTO_COMPLETION_EVENT);
  CHECK(dat_ep_post_rdma_read(ep, 1, &sink, kNoCookie, &source, 0));
  await_transfer(requests, DAT_DTO_COMPLETION_EVENT);
  if (has_immediate) {
    CHECK(dat_ib_post_rdma_write_immed(ep, 1, &own, kNoCookie, &written, kImmediate, 0));
    await_transfer(requests, DAT_IB_DTO_EVENT);
  }
  CHECK(dat_ep_post_send(ep, 1, &own, kNoCookie, 0));
  await_transfer(requests, DAT_DTO_COMPLETION_EVENT);
}

static void await_their_transfers(int has_immediate) {
  if (has_immediate) {
    const DAT_EVENT event = await_transfer(receives, DAT_IB_DTO_EVENT);
    DAT_IB_EXTENSION_EVENT_DATA data;
    memcpy(&data, event.event_extension_data, sizeof data);
    expect(data.val.immed.data == kImmediate, "the immediate data", data.val.immed.data);
  }
  await_transfer(receives, DAT_DTO_COMPLETION_EVENT);
}

int main(int count, char** arguments) {
  expect(count == 6, "usage: peer server|client ADAPTER ADDRESS QUALIFIER plain|immediate", count);
  const int is_server = strcmp(arguments[1], "server") == 0;
  const DAT_CONN_QUAL qualifier = strtoull(arguments[4], NULL, 0);
  const int has_immediate = strcmp(arguments[5], "immediate") == 0;
  for (int at = 0; at < kBytes; ++at) memory[kOwn][at] = pattern(is_server, at);
  open_adapter(arguments[2]);

  /* The end that sends last also disconnects. */
  if (is_server) {
    answer(qualifier, 1 + has_immediate);
    await_their_transfers(has_immediate);
    transfer(has_immediate);
    CHECK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
  } else {
    call(arguments[3], qualifier, 1 + has_immediate);
    transfer(has_immediate);
    await_their_transfers(has_immediate);
  }
  await(connections, DAT_CONNECTION_EVENT_DISCONNECTED);
  for (int part = kWritten; part < kParts; ++part) {
    for (int at = 0; at < kBytes; ++at) {
      expect(memory[part][at] == pattern(!is_server, at), "the bytes of a part", part);
    }
  }
  say("SEND, WRITE and READ verified");
#ifdef _WIN32
  CHECK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
  return 0;
#else
  /* Debian's DAPL can crash if it is torn down straight after a disconnection. */
  _Exit(0);
#endif
}
