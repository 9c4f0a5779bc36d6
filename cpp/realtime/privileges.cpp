#include "realtime/privileges.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstddef>

namespace hazardctl {
namespace {

bool may_lock_without_limit() noexcept {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0) return false;
  if (limit.rlim_max == RLIM_INFINITY) {
    limit.rlim_cur = RLIM_INFINITY;
    return setrlimit(RLIMIT_MEMLOCK, &limit) == 0;
  }
  // CAP_IPC_LOCK lifts the limit, but inside a user namespace it shows without counting. So try to pass the limit.
  const size_t bytes = limit.rlim_cur + sysconf(_SC_PAGESIZE);
  void* probe = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (probe == MAP_FAILED) return false;
  const bool passed = mlock2(probe, bytes, MLOCK_ONFAULT) == 0;
  munmap(probe, bytes);
  return passed;
}

}  // namespace

bool request_realtime(int priority) noexcept {
  prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
  sched_param parameters{};
  parameters.sched_priority = priority;
  return sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &parameters) == 0;
}

bool lock_memory() noexcept {
  // Without MCL_ONFAULT, every library and thread stack that Python has mapped would be faulted in.
  return may_lock_without_limit() && mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0;
}

}  // namespace hazardctl
