#include "recording/message_ring.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <system_error>

namespace hazardctl {
namespace {

struct [[gnu::packed]] MessageHead {
  static constexpr std::size_t kPrefix = 9;  // The opcode and the length, which counts all that follows.
  std::size_t record_size() const { return kPrefix + length; }

  std::uint8_t opcode = 5;
  std::uint64_t length = 0;
  std::uint16_t channel = 0;
  std::uint32_t sequence = 0;
  std::int64_t log_time_ns = 0;
  std::int64_t publish_time_ns = 0;
};

[[noreturn]] void give_up_ring(int descriptor) {
  const int cause = errno;
  if (descriptor >= 0) close(descriptor);
  throw std::system_error(cause, std::generic_category(), "cannot map a recording's ring");
}

}  // namespace

RingMemory::RingMemory(std::size_t capacity)
    : descriptor_(memfd_create("hazardctl-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING)), capacity_(capacity) {
  if (descriptor_ < 0 || ftruncate(descriptor_, static_cast<off_t>(sizeof(Marks) + capacity)) != 0) {
    give_up_ring(descriptor_);
  }
  fcntl(descriptor_, F_ADD_SEALS, F_SEAL_SHRINK);  // Or another process could take the pages from under a tick.
  map(PROT_READ | PROT_WRITE);
  std::memset(mapping_, 0, sizeof(Marks) + capacity);  // So that no tick waits for a page.
}

RingMemory::RingMemory(const std::string& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) give_up_ring(descriptor_);
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  errno = EINVAL;
  if (size <= static_cast<off_t>(sizeof(Marks))) give_up_ring(descriptor_);
  capacity_ = size - sizeof(Marks);
  map(PROT_READ);
}

RingMemory::~RingMemory() {
  munmap(mapping_, sizeof(Marks) + capacity_);
  close(descriptor_);
}

void RingMemory::map(int protection) {
  mapping_ = mmap(nullptr, sizeof(Marks) + capacity_, protection, MAP_SHARED, descriptor_, 0);
  if (mapping_ == MAP_FAILED) give_up_ring(descriptor_);
}

void RingMemory::put(std::uint64_t position, const void* from, std::size_t size) const noexcept {
  const std::size_t at = position % capacity_;
  const std::size_t first = std::min(size, capacity_ - at);
  std::copy_n(static_cast<const char*>(from), first, bytes() + at);
  std::copy_n(static_cast<const char*>(from) + first, size - first, bytes());
}

void RingMemory::get(std::uint64_t position, void* to, std::size_t size) const noexcept {
  const std::size_t at = position % capacity_;
  const std::size_t first = std::min(size, capacity_ - at);
  std::copy_n(bytes() + at, first, static_cast<char*>(to));
  std::copy_n(bytes(), size - first, static_cast<char*>(to) + first);
}

std::uint32_t MessageRing::push(std::uint8_t channel, std::int64_t monotonic_ns, std::string_view message) noexcept {
  MessageHead head;
  head.length = sizeof(head) - MessageHead::kPrefix + message.size();
  head.channel = channel;
  head.sequence = ++sequences_[channel];
  head.log_time_ns = monotonic_ns + offset_ns_;
  head.publish_time_ns = head.log_time_ns;
  if (head.record_size() > memory_.capacity() / 2) return head.sequence;

  RingMemory::Marks& marks = memory_.marks();
  const std::uint64_t start = marks.written.load(std::memory_order_relaxed);
  const std::uint64_t end = start + head.record_size();
  std::uint64_t oldest = marks.oldest.load(std::memory_order_relaxed);
  for (MessageHead old; end - oldest > memory_.capacity(); oldest += old.record_size()) {
    memory_.get(oldest, &old, sizeof(old));
  }
  // A reader that sees any of the new bytes then also sees that the old ones are gone.
  marks.oldest.store(oldest, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_release);
  memory_.put(start, &head, sizeof(head));
  memory_.put(start + sizeof(head), message.data(), message.size());
  marks.written.store(end, std::memory_order_release);
  return head.sequence;
}

std::map<int, std::string> RingReader::read() {
  const RingMemory::Marks& marks = memory_.marks();
  const std::uint64_t end = marks.written.load(std::memory_order_acquire);
  const std::uint64_t start = std::min(std::max(position_, marks.oldest.load(std::memory_order_relaxed)), end);
  copy_.resize(std::min<std::uint64_t>(end - start, memory_.capacity()));
  memory_.get(start, copy_.data(), copy_.size());
  std::atomic_thread_fence(std::memory_order_acquire);
  const std::uint64_t intact = std::max(start, marks.oldest.load(std::memory_order_relaxed));
  position_ = end;

  std::map<int, std::string> records;
  MessageHead head;
  for (std::uint64_t at = intact - start; at + sizeof(head) <= copy_.size(); at += head.record_size()) {
    std::memcpy(&head, &copy_[at], sizeof(head));
    const int channel = head.channel;
    records[channel].append(copy_, at, head.record_size());
    if (const std::uint32_t lost = head.sequence - sequences_[channel] - 1) dropped_[channel] += lost;
    sequences_[channel] = head.sequence;
  }
  return records;
}

}  // namespace hazardctl
