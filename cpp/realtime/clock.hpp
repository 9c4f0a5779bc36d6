// CLOCK_MONOTONIC, the clock of every deadline. Python's time.monotonic_ns() reads the same one.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <ctime>

namespace hazardctl {

constexpr int64_t kNsPerS = 1'000'000'000;

inline int64_t monotonic_ns() noexcept {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * kNsPerS + now.tv_nsec;
}

inline timespec to_timespec(int64_t time_ns) noexcept {
  time_ns = std::max<int64_t>(time_ns, 0);  // The kernel rejects negative times.
  return {time_ns / kNsPerS, time_ns % kNsPerS};
}

// Signals do not cut the sleep short.
inline void sleep_until_ns(int64_t deadline_ns) noexcept {
  const timespec deadline = to_timespec(deadline_ns);
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr) == EINTR) {
  }
}

}  // namespace hazardctl
