#pragma once

#include <atomic>
#include <cstdint>

namespace hazardctl {

// Wakes a sleeping thread. Unlike a condition variable it has no mutex for a slow thread to hold against a fast one.
class Doorbell {
 public:
  void ring() noexcept;

  // Read this before looking for work, and pass it to wait(), so that no ring falls between the two.
  uint32_t rings() const noexcept { return rings_.load(); }

  // Sleeps until rings() differs from `seen` (true) or monotonic_ns() reaches the deadline (false).
  bool wait(uint32_t seen, int64_t deadline_ns) noexcept;

 private:
  std::atomic<uint32_t> rings_{0};
};

}  // namespace hazardctl
