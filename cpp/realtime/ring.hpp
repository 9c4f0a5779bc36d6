// A queue from one thread to one other, in fixed memory. Neither ever waits.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>

namespace hazardctl {

template <class T, std::size_t kCapacity>
class Ring {
 public:
  // False, and drops the value, when the reader has fallen a whole ring behind.
  bool push(const T& value) noexcept {
    const std::size_t written = written_.load(std::memory_order_relaxed);
    if (written - read_.load(std::memory_order_acquire) == kCapacity) return false;
    slots_[written % kCapacity] = value;
    written_.store(written + 1, std::memory_order_release);
    return true;
  }

  bool pop(T& value) noexcept {
    const std::size_t read = read_.load(std::memory_order_relaxed);
    if (read == written_.load(std::memory_order_acquire)) return false;
    value = slots_[read % kCapacity];
    read_.store(read + 1, std::memory_order_release);
    return true;
  }

 private:
  std::array<T, kCapacity> slots_{};
  std::atomic<std::size_t> written_{0};
  std::atomic<std::size_t> read_{0};
};

}  // namespace hazardctl
