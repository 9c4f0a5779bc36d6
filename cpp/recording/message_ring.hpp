// MCAP message records in shared memory, from one thread to any number of processes. The writer overwrites the oldest
// and knows of no reader, so none can hold it up; a reader that falls a whole ring behind counts what it has lost.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace hazardctl {

class RingMemory {
 public:
  // Positions count all the bytes that were ever written, and lie at the start of a record.
  struct Marks {
    std::atomic<std::uint64_t> oldest;
    std::atomic<std::uint64_t> written;
  };

  // Both throw std::system_error.
  explicit RingMemory(std::size_t capacity);
  explicit RingMemory(const std::string& path);  // To read only.
  ~RingMemory();
  RingMemory(const RingMemory&) = delete;
  RingMemory& operator=(const RingMemory&) = delete;

  int descriptor() const { return descriptor_; }
  std::size_t capacity() const { return capacity_; }
  Marks& marks() const { return *static_cast<Marks*>(mapping_); }
  void put(std::uint64_t position, const void* from, std::size_t size) const noexcept;
  void get(std::uint64_t position, void* to, std::size_t size) const noexcept;

 private:
  void map(int protection);
  char* bytes() const { return static_cast<char*>(mapping_) + sizeof(Marks); }

  int descriptor_;
  std::size_t capacity_ = 0;
  void* mapping_ = nullptr;
};

class MessageRing {
 public:
  // Adding `unix_offset_ns` to the monotonic clock gives the time that a record bears.
  MessageRing(std::size_t capacity, std::int64_t unix_offset_ns) : memory_(capacity), offset_ns_(unix_offset_ns) {}

  // Returns the message's number in its channel, from 1. One that would fill half of the ring is dropped.
  std::uint32_t push(std::uint8_t channel, std::int64_t monotonic_ns, std::string_view message) noexcept;
  int descriptor() const { return memory_.descriptor(); }

 private:
  RingMemory memory_;
  std::int64_t offset_ns_;
  std::array<std::uint32_t, 256> sequences_{};
};

class RingReader {
 public:
  explicit RingReader(const std::string& path) : memory_(path) {}

  // The records since the last call, by channel.
  std::map<int, std::string> read();
  const std::map<int, std::uint64_t>& dropped() const { return dropped_; }  // In all, by channel.

 private:
  RingMemory memory_;
  std::uint64_t position_ = 0;
  std::string copy_;
  std::map<int, std::uint32_t> sequences_;
  std::map<int, std::uint64_t> dropped_;
};

}  // namespace hazardctl
