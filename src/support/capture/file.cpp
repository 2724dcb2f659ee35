#include "capture/file.h"

#include <array>
#include <cstring>

#include "os/clock.h"
#include "os/thread.h"

namespace anyverbs::capture {
namespace {

constexpr std::uint32_t kEndOfOptions = 0;
constexpr std::uint32_t option(std::uint32_t code, std::uint32_t bytes) {
  return code | bytes << 16;
}

// In the host's byte order, as pcapng allows. Every block starts with its type and its size, and
// ends with its size again.
constexpr auto kHeader = std::to_array<std::uint32_t>({
    0x0A0D'0D0A,
    44,  // A section,
    0x1A2B'3C4D,
    1,
    ~0U,
    ~0U,  // of version 1.0 and any length,
    option(4, 8),
    0x5679'6E41,
    0x7362'7265,  // written by "AnyVerbs".
    kEndOfOptions,
    44,  //
    1,
    32,  // An interface,
    1,
    static_cast<std::uint32_t>(File::kLongestFrame),  // for Ethernet,
    option(9, 1),
    9,  // that counts nanoseconds.
    kEndOfOptions,
    32,  //
});

constexpr std::uint32_t kPacketBlock = 6;
constexpr std::uint32_t kFlagsOption = 2;
constexpr std::uint32_t kWordsRoundAFrame = 11;

constexpr std::uint64_t kPatience = 200'000'000;

template <class Words>
std::span<std::byte> bytes_of(Words& words) {
  return std::as_writable_bytes(std::span{words});
}

}  // namespace

// A process that a debugger has stopped with the lock must not stop the others. They then do
// without, which is safe as long as they only append.
class File::Turn {
 public:
  explicit Turn(File& file) : file_{file.file_}, held_{file_.try_lock()} {
    const std::uint64_t give_up_at = file.holder_is_stopped_ ? 0 : os::now() + kPatience;
    while (!held_ && os::now() < give_up_at) {
      os::yield();
      held_ = file_.try_lock();
    }
    file.holder_is_stopped_ = !held_;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (held_) file_.unlock();
  }

  bool held() const { return held_; }

 private:
  os::NoCancellation no_cancellation_;
  const os::SharedFile& file_;
  bool held_;
};

Result<File> File::open(const std::string& path) {
  const os::NoCancellation while_opening;
  Result<os::SharedFile> shared = os::SharedFile::open(path);
  if (!shared) return shared.error();
  File file;
  file.file_ = std::move(*shared);
  file.whole_bytes_ = sizeof kHeader;
  file.block_.reserve(kWordsRoundAFrame + kLongestFrame / 4);
  {
    const Turn turn{file};
    const std::uint64_t size = file.file_.size();
    auto header = kHeader;
    if (size != 0 && (!file.file_.read(0, bytes_of(header)) || header != kHeader)) {
      return Error{Errc::kExists,
                   "it holds something other than a capture by AnyVerbs; remove it, or choose "
                   "another name"};
    }
    if (const Status hidden = file.file_.make_private(); !hidden) return hidden.error();
    if (const Status begun = size == 0 ? file.file_.append(bytes_of(header)) : Status{}; !begun) {
      file.file_.truncate(0);
      return begun.error();
    }
    file.had_frames_ = size > sizeof kHeader;
  }
  return file;
}

std::uint32_t File::block_at(std::uint64_t offset, std::uint64_t limit) const {
  std::array<std::uint32_t, 2> head{};
  std::array<std::uint32_t, 1> tail{};
  const bool whole = file_.read(offset, bytes_of(head)) && head[1] >= sizeof head + sizeof tail &&
                     head[1] <= limit - offset &&
                     file_.read(offset + head[1] - sizeof tail, bytes_of(tail)) &&
                     tail[0] == head[1];
  return whole ? head[1] : 0;
}

void File::drop_torn_tail() {
  const std::uint64_t size = file_.size();
  std::array<std::uint32_t, 1> last{};
  const bool ends_whole = size <= whole_bytes_ || (file_.read(size - sizeof last, bytes_of(last)) &&
                                                   last[0] != 0 && last[0] <= size - whole_bytes_ &&
                                                   block_at(size - last[0], size) == last[0]);
  if (ends_whole) {
    whole_bytes_ = size;
    return;
  }
  while (const std::uint32_t bytes = block_at(whole_bytes_, size)) whole_bytes_ += bytes;
  file_.truncate(whole_bytes_);
}

Status File::add(std::span<const std::byte> frame, Direction direction) {
  const auto length = static_cast<std::uint32_t>(frame.size());
  const std::uint32_t frame_words = (length + 3) / 4;
  const std::uint32_t bytes = 4 * (kWordsRoundAFrame + frame_words);

  const Turn turn{*this};
  const std::uint64_t time = os::time_of_day();
  block_ = {kPacketBlock,
            bytes,
            0,
            static_cast<std::uint32_t>(time >> 32),
            static_cast<std::uint32_t>(time),
            length,
            length};
  block_.resize(block_.size() + frame_words);
  std::memcpy(&*(block_.end() - frame_words), frame.data(), length);
  block_.insert(block_.end(), {option(kFlagsOption, 4), static_cast<std::uint32_t>(direction),
                               kEndOfOptions, bytes});

  if (!turn.held()) return file_.append(bytes_of(block_));
  drop_torn_tail();
  if (whole_bytes_ < sizeof kHeader) return Error{Errc::kIo, "something else has emptied it"};
  const Status added = file_.append(bytes_of(block_));
  if (added) {
    whole_bytes_ += bytes;
  } else {
    drop_torn_tail();
  }
  return added;
}

}  // namespace anyverbs::capture
