// The public counters by name, for the log and for `anyverbs stat`.
#pragma once

#include <anyverbs/counters.h>

#include <cstdint>
#include <iterator>

namespace anyverbs {

template <class Counters>
struct CounterName {
  const char* name;
  std::uint64_t Counters::*field;
};

#define ANYVERBS_QP(field) \
  { #field, &anyverbs_qp_counters::field }
// All but `link`, which counts nothing.
inline constexpr CounterName<anyverbs_qp_counters> kQpCounters[] = {
    ANYVERBS_QP(messages_sent),      ANYVERBS_QP(bytes_sent),
    ANYVERBS_QP(messages_received),  ANYVERBS_QP(bytes_received),
    ANYVERBS_QP(mapped_operations),  ANYVERBS_QP(kernel_copies),
    ANYVERBS_QP(packets_sent),       ANYVERBS_QP(packets_received),
    ANYVERBS_QP(packets_resent),     ANYVERBS_QP(packets_duplicate),
    ANYVERBS_QP(packets_dropped),    ANYVERBS_QP(ack_timeouts),
    ANYVERBS_QP(sequence_naks_sent), ANYVERBS_QP(sequence_naks_received),
    ANYVERBS_QP(rnr_naks_sent),      ANYVERBS_QP(rnr_naks_received),
    ANYVERBS_QP(bytes_borrowed),     ANYVERBS_QP(loss_probes),
    ANYVERBS_QP(congestion_marks),   ANYVERBS_QP(cnps_sent),
    ANYVERBS_QP(cnps_received)};
#undef ANYVERBS_QP

#define ANYVERBS_DEVICE(field) \
  { #field, &anyverbs_device_counters::field }
inline constexpr CounterName<anyverbs_device_counters> kDeviceCounters[] = {
    ANYVERBS_DEVICE(malformed),
    ANYVERBS_DEVICE(bad_icrc),
    ANYVERBS_DEVICE(unknown_qp),
    ANYVERBS_DEVICE(forwarded),
    ANYVERBS_DEVICE(unsent),
    ANYVERBS_DEVICE(overrun),
    ANYVERBS_DEVICE(faults_lost),
    ANYVERBS_DEVICE(faults_reordered),
    ANYVERBS_DEVICE(faults_duplicated),
    ANYVERBS_DEVICE(faults_cut),
    ANYVERBS_DEVICE(faults_overflowed)};
#undef ANYVERBS_DEVICE

static_assert(std::size(kQpCounters) + 1 == sizeof(anyverbs_qp_counters) / sizeof(std::uint64_t));
static_assert(std::size(kDeviceCounters) ==
              sizeof(anyverbs_device_counters) / sizeof(std::uint64_t));

}  // namespace anyverbs
