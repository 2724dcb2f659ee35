/*
 * In a round of rping the client offers a text, which the server READs; then it offers empty
 * memory, to which the server WRITEs the text back. The server answers each offer with a message.
 */
#include "ping.h"

enum { kTextBytes = 64, kAttempts = 480, kPauseMs = 250 }; /* rping takes no more by default. */

/* In network byte order. */
typedef struct Offer {
  UINT64 address;
  UINT32 key, bytes;
} Offer;

static NTSTATUS offer(Channel* channel, const Region* texts, const UCHAR* text) {
  /* A remote token is what verbs calls an rkey, in host order. */
  const Offer message = {RtlUlonglongByteSwap((ULONG_PTR)text),
                         RtlUlongByteSwap(texts->mr->Dispatch->NdkGetRemoteTokenFromMr(texts->mr)),
                         RtlUlongByteSwap(kTextBytes)};
  NTSTATUS status = post_send(channel, &message, sizeof message, 0);
  if (NT_SUCCESS(status)) status = await_requests(channel);
  return NT_SUCCESS(status) ? post_receive(channel) : status;
}

static void compose(UCHAR* text, ULONG round) {
  static const char kStart[] = "rdma-ping-";
  ULONG at = sizeof kStart - 1;
  RtlCopyMemory(text, kStart, at);
  ULONG unit = 1;
  while (round / unit >= 10) unit *= 10;
  for (; unit > 0; unit /= 10) text[at++] = (UCHAR)('0' + round / unit % 10);
  text[at++] = ':';
  text[at++] = ' ';
  for (; at < kTextBytes - 1; ++at) text[at] = (UCHAR)('a' + (round + at) % 26);
  text[at] = 0;
}

static NTSTATUS play(Channel* channel, const Region* texts, ULONG rounds) {
  UCHAR* const text = texts->bytes;
  UCHAR* const echo = text + kTextBytes;
  for (ULONG round = 0; round < rounds; ++round) {
    compose(text, round);
    RtlFillMemory(echo, kTextBytes, '?');
    NTSTATUS status = offer(channel, texts, text);
    if (NT_SUCCESS(status)) status = offer(channel, texts, echo);
    if (!NT_SUCCESS(status)) return status;
    if (RtlCompareMemory(text, echo, kTextBytes) != kTextBytes) return STATUS_DATA_ERROR;
  }
  return STATUS_SUCCESS;
}

static BOOLEAN pause_unless_unloading(Host* host) {
  LARGE_INTEGER pause = after_ms(kPauseMs);
  return KeWaitForSingleObject(&host->unloading, Executive, KernelMode, FALSE, &pause) ==
         STATUS_TIMEOUT;
}

static NTSTATUS call_and_play(Host* host, const Parameters* parameters, const Region* texts) {
  SOCKADDR_INET from = parameters->local, to = parameters->peer;
  from.Ipv4.sin_port = 0;
  for (int attempt = 1;; ++attempt) {
    Channel channel = {0};
    NTSTATUS status = connect_channel(&channel, host, &from, &to);
    if (channel.connected) status = play(&channel, texts, parameters->peer_rounds);
    close_channel(&channel);
    if (channel.connected || attempt == kAttempts || !pause_unless_unloading(host)) return status;
  }
}

void ping_peer(Host* host, const Parameters* parameters) {
  Region texts = {0};
  NTSTATUS status = open_region(&texts, host, 2 * kTextBytes,
                                NDK_MR_FLAG_ALLOW_REMOTE_READ | NDK_MR_FLAG_ALLOW_REMOTE_WRITE);
  if (NT_SUCCESS(status)) status = call_and_play(host, parameters, &texts);
  close_region(&texts);
  if (NT_SUCCESS(status)) {
    DbgPrint("block_server: verified %u pings\n", (unsigned)parameters->peer_rounds);
  } else {
    DbgPrint("block_server: pinging failed with %08X\n", (unsigned)status);
  }
}
