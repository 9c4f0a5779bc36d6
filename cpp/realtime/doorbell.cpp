#include "realtime/doorbell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "realtime/clock.hpp"

namespace hazardctl {

static_assert(sizeof(std::atomic<uint32_t>) == sizeof(uint32_t), "the kernel reads the counter as a futex word");

void Doorbell::ring() noexcept {
  ++rings_;
  syscall(SYS_futex, &rings_, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

// NOLINTNEXTLINE(bugprone-easily-swappable-parameters)
bool Doorbell::wait(uint32_t seen, int64_t deadline_ns) noexcept {
  const timespec deadline = to_timespec(deadline_ns);
  while (rings() == seen) {
    if (monotonic_ns() >= deadline_ns) return false;
    // Only the bitset form takes an absolute time.
    syscall(SYS_futex, &rings_, FUTEX_WAIT_BITSET_PRIVATE, seen, &deadline, nullptr, FUTEX_BITSET_MATCH_ANY);
  }
  return true;
}

}  // namespace hazardctl
