// Reading and writing.
#include <sys/uio.h>
#include <unistd.h>

#include <climits>
#include <cstdarg>
#include <cstdio>

#include "libc.h"
#include "transfer.h"
#include "waiting.h"

using namespace anyverbs::preload;

namespace {

ssize_t transfer_parts(int descriptor, Direction direction, const iovec* parts, int count) {
  if (count < 0 || count > IOV_MAX) return returned(-EINVAL);
  msghdr message{.msg_iov = const_cast<iovec*>(parts),
                 .msg_iovlen = static_cast<std::size_t>(count)};
  return returned(transfer(descriptor, direction, message, 0));
}

// A descriptor that is sent to another process goes where we cannot follow.
void hand_over_rights(const msghdr& message) {
  if (!Registry::claims_any()) return;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr;
       part = CMSG_NXTHDR(const_cast<msghdr*>(&message), part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS ||
        part->cmsg_len > message.msg_controllen) {
      continue;
    }
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(part) + at, sizeof descriptor);
      hand_over(descriptor);
    }
  }
}

}  // namespace

ANYVERBS_INTERPOSE(ssize_t, recvmsg, int descriptor, msghdr* message, int flags) {
  // Neither kind is part of the stream, and a peer that sends urgent data has left its lane.
  if (!Registry::claims(descriptor) || message == nullptr ||
      (flags & (MSG_ERRQUEUE | MSG_OOB)) != 0) {
    return ANYVERBS_NEXT(recvmsg)(descriptor, message, flags);
  }
  msghdr copy = *message;
  const ssize_t result = returned(transfer(descriptor, kIn, copy, flags));
  copy.msg_iov = message->msg_iov;
  copy.msg_iovlen = message->msg_iovlen;
  if (result >= 0) *message = copy;
  return result;
}

ANYVERBS_INTERPOSE(ssize_t, sendmsg, int descriptor, const msghdr* message, int flags) {
  if (message != nullptr) hand_over_rights(*message);
  if (!Registry::claims(descriptor) || message == nullptr) {
    return ANYVERBS_NEXT(sendmsg)(descriptor, message, flags);
  }
  msghdr copy = *message;
  return returned(transfer(descriptor, kOut, copy, flags));
}

ANYVERBS_INTERPOSE(ssize_t, recvfrom, int descriptor, void* bytes, size_t size, int flags,
                   sockaddr* from, socklen_t* from_size) {
  if (!Registry::claims(descriptor)) {
    return ANYVERBS_NEXT(recvfrom)(descriptor, bytes, size, flags, from, from_size);
  }
  iovec part{bytes, size};
  const bool tells = from != nullptr && from_size != nullptr;
  msghdr message{tells ? from : nullptr, tells ? *from_size : 0, &part, 1};
  const ssize_t result = our_recvmsg(descriptor, &message, flags);
  if (result >= 0 && tells) *from_size = message.msg_namelen;
  return result;
}

ANYVERBS_INTERPOSE(ssize_t, sendto, int descriptor, const void* bytes, size_t size, int flags,
                   const sockaddr* to, socklen_t to_size) {
  if (!Registry::claims(descriptor))
    return ANYVERBS_NEXT(sendto)(descriptor, bytes, size, flags, to, to_size);
  iovec part{const_cast<void*>(bytes), size};
  msghdr message{const_cast<sockaddr*>(to), to != nullptr ? to_size : 0, &part, 1};
  return returned(transfer(descriptor, kOut, message, flags));
}

ANYVERBS_INTERPOSE(ssize_t, recv, int descriptor, void* bytes, size_t size, int flags) {
  return Registry::claims(descriptor)
             ? our_recvfrom(descriptor, bytes, size, flags, nullptr, nullptr)
             : ANYVERBS_NEXT(recv)(descriptor, bytes, size, flags);
}

ANYVERBS_INTERPOSE(ssize_t, send, int descriptor, const void* bytes, size_t size, int flags) {
  return Registry::claims(descriptor) ? our_sendto(descriptor, bytes, size, flags, nullptr, 0)
                                      : ANYVERBS_NEXT(send)(descriptor, bytes, size, flags);
}

ANYVERBS_INTERPOSE(ssize_t, read, int descriptor, void* bytes, size_t size) {
  return Registry::claims(descriptor) && size != 0 ? our_recv(descriptor, bytes, size, 0)
                                                   : ANYVERBS_NEXT(read)(descriptor, bytes, size);
}

ANYVERBS_INTERPOSE(ssize_t, write, int descriptor, const void* bytes, size_t size) {
  return Registry::claims(descriptor) ? our_send(descriptor, bytes, size, 0)
                                      : ANYVERBS_NEXT(write)(descriptor, bytes, size);
}

ANYVERBS_INTERPOSE(ssize_t, readv, int descriptor, const iovec* parts, int count) {
  return Registry::claims(descriptor) ? transfer_parts(descriptor, kIn, parts, count)
                                      : ANYVERBS_NEXT(readv)(descriptor, parts, count);
}

ANYVERBS_INTERPOSE(ssize_t, writev, int descriptor, const iovec* parts, int count) {
  return Registry::claims(descriptor) ? transfer_parts(descriptor, kOut, parts, count)
                                      : ANYVERBS_NEXT(writev)(descriptor, parts, count);
}

ANYVERBS_INTERPOSE(ssize_t, __read_chk, int descriptor, void* bytes, size_t size, size_t room) {
  if (size > room) __chk_fail();
  return our_read(descriptor, bytes, size);
}

ANYVERBS_INTERPOSE(ssize_t, __recv_chk, int descriptor, void* bytes, size_t size, size_t room,
                   int flags) {
  if (size > room) __chk_fail();
  return our_recv(descriptor, bytes, size, flags);
}

ANYVERBS_INTERPOSE(ssize_t, __recvfrom_chk, int descriptor, void* bytes, size_t size, size_t room,
                   int flags, sockaddr* from, socklen_t* from_size) {
  if (size > room) __chk_fail();
  return our_recvfrom(descriptor, bytes, size, flags, from, from_size);
}

// As in Linux, the limit is looked at only after each message.
ANYVERBS_INTERPOSE(int, recvmmsg, int descriptor, mmsghdr* messages, unsigned count, int flags,
                   timespec* limit) {
  if (!Registry::claims(descriptor))
    return ANYVERBS_NEXT(recvmmsg)(descriptor, messages, count, flags, limit);
  const Nanoseconds deadline =
      deadline_after(limit != nullptr ? limit->tv_sec * kSecond + limit->tv_nsec : kNever);
  unsigned done = 0;
  while (done < count && (done == 0 || milliseconds_until(deadline) != 0)) {
    const int hurry = done != 0 && (flags & MSG_WAITFORONE) != 0 ? MSG_DONTWAIT : 0;
    const ssize_t size =
        our_recvmsg(descriptor, &messages[done].msg_hdr, (flags & ~MSG_WAITFORONE) | hurry);
    if (size < 0) return done != 0 ? static_cast<int>(done) : -1;
    messages[done++].msg_len = size;
  }
  return static_cast<int>(done);
}

ANYVERBS_INTERPOSE(int, sendmmsg, int descriptor, mmsghdr* messages, unsigned count, int flags) {
  if (!Registry::claims(descriptor))
    return ANYVERBS_NEXT(sendmmsg)(descriptor, messages, count, flags);
  for (unsigned done = 0; done < count; ++done) {
    const ssize_t size = our_sendmsg(descriptor, &messages[done].msg_hdr, flags);
    if (size < 0) return done != 0 ? static_cast<int>(done) : -1;
    messages[done].msg_len = size;
  }
  return static_cast<int>(count);
}

ANYVERBS_INTERPOSE(ssize_t, sendfile, int to, int file, off_t* offset, size_t size) {
  hand_over(file);
  const auto real = [&] { return ANYVERBS_NEXT(sendfile)(to, file, offset, size); };
  if (!Registry::claims(to)) return real();
  const auto by_kernel = [&]() -> std::optional<Count> {
    Entered entered;
    const std::shared_ptr<Socket> socket = Registry::find<Socket>(to);
    if (socket) socket->on_use();
    if (socket && socket->is_diverted()) return {};
    const auto counted_in = socket ? std::make_optional<InKernel>(socket, kOut) : std::nullopt;
    const Count sent = (Outside{entered}, counted(real()));
    if (socket && sent > 0) socket->note_kernel_bytes(kOut, sent);
    return sent;
  };
  if (const std::optional<Count> sent = by_kernel()) return returned(*sent);

  constexpr std::size_t kBytesPerRead = 128 * 1024;
  std::vector<std::byte> bytes(std::min(size, kBytesPerRead));
  const off_t start = offset != nullptr ? *offset : lseek(file, 0, SEEK_CUR);
  std::size_t done = 0;
  for (ssize_t taken = 0, sent = 0; done < size && sent == taken; done += sent) {
    taken = pread(file, bytes.data(), std::min(bytes.size(), size - done),
                  start + static_cast<off_t>(done));
    sent = taken > 0 ? our_write(to, bytes.data(), taken) : taken;
    if (sent < 0 && done == 0) return -1;
    if (sent <= 0) break;
  }
  const off_t end = start + static_cast<off_t>(done);
  offset != nullptr ? * offset = end : lseek(file, end, SEEK_SET);
  return static_cast<ssize_t>(done);
}
ANYVERBS_TWIN(sendfile64, sendfile);

ANYVERBS_INTERPOSE(ssize_t, splice, int from, off_t* from_offset, int to, off_t* to_offset,
                   size_t size, unsigned flags) {
  hand_over(from);
  hand_over(to);
  return ANYVERBS_NEXT(splice)(from, from_offset, to, to_offset, size, flags);
}

ANYVERBS_INTERPOSE(int, vdprintf, int descriptor, const char* format, std::va_list values) {
  hand_over(descriptor);
  return ANYVERBS_NEXT(vdprintf)(descriptor, format, values);
}

ANYVERBS_INTERPOSE(int, __vdprintf_chk, int descriptor, int level, const char* format,
                   std::va_list values) {
  hand_over(descriptor);
  return ANYVERBS_NEXT(__vdprintf_chk)(descriptor, level, format, values);
}

ANYVERBS_INTERPOSE(int, dprintf, int descriptor, const char* format, ...) {
  std::va_list values;
  va_start(values, format);
  const int result = our_vdprintf(descriptor, format, values);
  va_end(values);
  return result;
}

ANYVERBS_INTERPOSE(int, __dprintf_chk, int descriptor, int level, const char* format, ...) {
  std::va_list values;
  va_start(values, format);
  const int result = our___vdprintf_chk(descriptor, level, format, values);
  va_end(values);
  return result;
}
