/*
 * rping_peer server|client ADDRESS PORT ROUNDS: one end of rping's protocol.
 *
 * In a round the client offers a text, which the server READs; then it offers empty memory, to
 * which the server WRITEs the text back. The server follows each with a message that says "go on".
 */
#include <rdma/rdma_verbs.h>
#include <string.h>

#include "require.h"

enum { kTextBytes = 3000, kMessageBytes = 16 };

static struct rdma_cm_id* id;
static struct ibv_mr* mr;
static struct {
  /* An offer is an address of 8 bytes, a key of 4 and a size of 4, in network byte order. */
  uint8_t sent[kMessageBytes];
  uint8_t received[kMessageBytes];
  char text[kTextBytes];
  char echo[kTextBytes];
} memory;

static void put(uint8_t* field, int size, uint64_t number) {
  for (; size > 0; number >>= 8) field[--size] = (uint8_t)number;
}

static uint64_t get(const uint8_t* field, int size) {
  uint64_t number = 0;
  for (int at = 0; at < size; ++at) number = number << 8 | field[at];
  return number;
}

static void post_receive(void) {
  REQUIRE(rdma_post_recv(id, NULL, memory.received, kMessageBytes, mr) == 0);
}

static void await_message(void) {
  struct ibv_wc completion;
  REQUIRE(rdma_get_recv_comp(id, &completion) == 1);
  REQUIRE(completion.status == IBV_WC_SUCCESS && completion.byte_len == kMessageBytes);
  post_receive();
}

static void await_request(void) {
  struct ibv_wc completion;
  REQUIRE(rdma_get_send_comp(id, &completion) == 1 && completion.status == IBV_WC_SUCCESS);
}

static void send_message(void) {
  REQUIRE(rdma_post_send(id, NULL, memory.sent, kMessageBytes, mr, 0) == 0);
  await_request();
}

static void offer(const char* text) {
  put(memory.sent, 8, (uintptr_t)text);
  put(memory.sent + 8, 4, mr->rkey);
  put(memory.sent + 12, 4, kTextBytes);
  send_message();
  await_message();
}

static void ping(int round) {
  int at = sprintf(memory.text, "rdma-ping-%d: ", round);
  for (; at < kTextBytes - 1; ++at) memory.text[at] = (char)('a' + (round + at) % 26);
  memset(memory.echo, '?', kTextBytes);
  offer(memory.text);
  offer(memory.echo);
  REQUIRE(memcmp(memory.text, memory.echo, kTextBytes) == 0);
}

static void answer(void) {
  await_message();
  const uint64_t size = get(memory.received + 12, 4);
  REQUIRE(size <= kTextBytes);
  REQUIRE(rdma_post_read(id, NULL, memory.text, size, mr, 0, get(memory.received, 8),
                         (uint32_t)get(memory.received + 8, 4)) == 0);
  await_request();
  send_message();

  await_message();
  REQUIRE(rdma_post_write(id, NULL, memory.text, size, mr, 0, get(memory.received, 8),
                          (uint32_t)get(memory.received + 8, 4)) == 0);
  await_request();
  send_message();
}

int main(int argc, char** argv) {
  REQUIRE(argc == 5);
  const int serves = strcmp(argv[1], "server") == 0;
  const struct rdma_addrinfo hints = {.ai_flags = serves ? RAI_PASSIVE : 0,
                                      .ai_port_space = RDMA_PS_TCP};
  struct rdma_addrinfo* address = NULL;
  REQUIRE(rdma_getaddrinfo(argv[2], argv[3], &hints, &address) == 0);
  struct ibv_qp_init_attr queues = {.cap = {2, 2, 1, 1}, .sq_sig_all = 1};
  struct rdma_cm_id* endpoint = NULL;
  REQUIRE(rdma_create_ep(&endpoint, address, NULL, &queues) == 0);
  id = endpoint;
  if (serves) REQUIRE(rdma_listen(endpoint, 1) == 0 && rdma_get_request(endpoint, &id) == 0);

  mr = ibv_reg_mr(id->pd, &memory, sizeof memory,
                  IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
  REQUIRE(mr != NULL);
  post_receive();
  struct rdma_conn_param terms = {
      .responder_resources = 1, .initiator_depth = 1, .retry_count = 7, .rnr_retry_count = 7};
  REQUIRE((serves ? rdma_accept(id, &terms) : rdma_connect(id, &terms)) == 0);

  const int rounds = (int)strtol(argv[4], NULL, 10);
  for (int round = 0; round < rounds; ++round) {
    serves ? answer() : ping(round);
    printf("ping data: %.24s\n", serves ? memory.text : memory.echo);
    fflush(stdout);
  }

  if (serves) {
    // Debian's client gives up its last round if it hears of the end first.
    struct rdma_cm_event* event = NULL;
    REQUIRE(rdma_get_cm_event(id->channel, &event) == 0);
    REQUIRE(event->event == RDMA_CM_EVENT_DISCONNECTED && rdma_ack_cm_event(event) == 0);
  } else {
    REQUIRE(rdma_disconnect(id) == 0);
  }
  REQUIRE(rdma_dereg_mr(mr) == 0);
  if (serves) rdma_destroy_ep(id);
  rdma_destroy_ep(endpoint);
  rdma_freeaddrinfo(address);
  return 0;
}
