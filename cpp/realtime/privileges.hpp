// Requests that the system may refuse. The loop runs either way, with more jitter when refused.
#pragma once

namespace hazardctl {

// SCHED_FIFO at `priority` (1 to 99) for the calling thread; threads and processes that it starts do not inherit it.
// Even when refused, the thread's timers lose their default 50 us of slack.
bool request_realtime(int priority) noexcept;

// Keeps every page of the process in memory from its first use on. Declines under a finite RLIMIT_MEMLOCK that binds
// this process, since locking would then make later allocations fail.
bool lock_memory() noexcept;

}  // namespace hazardctl
