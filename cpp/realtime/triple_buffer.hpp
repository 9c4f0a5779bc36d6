#pragma once

#include <array>
#include <atomic>

namespace hazardctl {

// Hands the latest value from one writing thread to one reading thread. Neither ever waits.
template <class T>
class TripleBuffer {
 public:
  TripleBuffer() = default;
  explicit TripleBuffer(const T& initial) : slots_{initial, initial, initial} {}

  // Writer. After publish(), back() is another slot with some older value: fill all of it.
  T& back() noexcept { return slots_[back_]; }
  void publish() noexcept { back_ = middle_.exchange(back_ | kFresh, std::memory_order_acq_rel) & kIndexMask; }

  // Reader. front() changes only when refresh() returns true.
  bool refresh() noexcept {
    if ((middle_.load(std::memory_order_relaxed) & kFresh) == 0) return false;
    front_ = middle_.exchange(front_, std::memory_order_acq_rel) & kIndexMask;
    return true;
  }
  const T& front() const noexcept { return slots_[front_]; }

 private:
  static constexpr unsigned kIndexMask = 3;
  static constexpr unsigned kFresh = 4;

  std::array<T, 3> slots_{};
  unsigned back_ = 0;
  std::atomic<unsigned> middle_{1};
  unsigned front_ = 2;
};

}  // namespace hazardctl
