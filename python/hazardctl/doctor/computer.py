"""Whether this computer can keep a 500 Hz loop: its libraries, its scheduling and its measured jitter."""

import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from hazardctl import _core
from hazardctl.doctor.findings import Finding, fail, failed, ok, warn
from hazardctl.errors import HazardctlError
from hazardctl.runtime.libraries import dds_library, onnxruntime_library
from hazardctl.runtime.places import guard_program
from hazardctl.runtime.priority import LOOP_PRIORITY

_CPU_FOLDER = Path("/sys/devices/system/cpu")
_PERIOD_S, _MEASURE_S = 0.002, 1.0
_SLACK_S, _LONGEST_COUNTED_S, _OVERRUN_SHARE = 0.001, 0.05, 0.2  # As the loop judges itself.
_LONG_STALL_S = 0.02
_CAP_IPC_LOCK = 14
_LIMITS = "to /etc/security/limits.conf and log in again, or set {} in a systemd unit"


def check_libraries() -> Finding:
    """Name the very files, since two builds of Cyclone DDS in one process corrupt each other."""
    try:
        dds, onnx = dds_library(), onnxruntime_library()
    except HazardctlError as error:
        return failed("libraries", error)
    if not os.access(guard_program(), os.X_OK):
        return fail("libraries", f"the guard, {guard_program()}, cannot be run", "Install hazardctl again")
    detail = f"Cyclone DDS is {dds}; ONNX Runtime is {onnx}"
    if "libddsc" in os.environ.get("LD_PRELOAD", ""):
        return warn("libraries", f"{detail}; LD_PRELOAD adds a second Cyclone DDS", "Unset LD_PRELOAD")
    ros_folders = ["/opt/ros", *filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(":"))]
    if any(dds.is_relative_to(folder) for folder in ros_folders):
        remedy = "Use a shell without ROS, or name another libddsc.so in HAZARDCTL_DDS_LIBRARY"
        return warn("libraries", f"{detail}; that DDS is ROS's, which has crashed Unitree programs", remedy)
    return ok("libraries", detail)


def check_timing(needs_realtime: bool) -> list[Finding]:
    """Ask for the loop's priority on a thread that then ends, and keep the loop's schedule there for a second."""
    with ThreadPoolExecutor(1) as thread:
        granted = thread.submit(_core.request_realtime, LOOP_PRIORITY).result()
        lateness_s = thread.submit(_measure_lateness).result()
    return [
        judge_priority(granted, needs_realtime),
        _check_memory_lock(),
        check_governor(),
        check_cores(),
        judge_jitter(lateness_s),
    ]


def judge_priority(granted: bool, needed: bool) -> Finding:
    """Without it, a real robot is not armed unless the settings waive it."""
    if granted:
        return ok("priority", f"real-time priority {LOOP_PRIORITY} is granted")
    remedy = f"Add `YOUR_USER - rtprio 90` {_LIMITS.format('LimitRTPRIO=90')}"
    detail = f"real-time priority {LOOP_PRIORITY} is refused"
    if needed:
        return fail("priority", detail, f"{remedy}; `require_realtime: false` waives it, at the risk of late ticks")
    return warn("priority", f"{detail}, so other programs can delay the loop", remedy)


def judge_jitter(lateness_s: list[float]) -> Finding:
    """From how late each wake-up was."""
    ordered = sorted(lateness_s)
    median_s, p99_s, worst_s = ordered[len(ordered) // 2], ordered[len(ordered) * 99 // 100], ordered[-1]
    detail = f"a 500 Hz timer woke late by {median_s * 1e3:.2f} ms at p50, {p99_s * 1e3:.2f} at p99, "
    detail += f"{worst_s * 1e3:.2f} at worst"
    lost_s = sum(min(late_s - _SLACK_S, _LONGEST_COUNTED_S) for late_s in ordered if late_s > _SLACK_S)
    remedy = "End other work on this computer, and see to the priority and governor lines"
    if lost_s >= _OVERRUN_SHARE * _MEASURE_S:
        return fail("jitter", f"{detail}; it lost a fifth of its ticks, at which the robot stops", remedy)
    if p99_s > _SLACK_S or worst_s > _LONG_STALL_S:
        return warn("jitter", f"{detail}; p99 should be under 1 ms, and the worst under 20", remedy)
    return ok("jitter", detail)


def check_governor(cpu_folder: Path = _CPU_FOLDER) -> Finding:
    """A core that has slowed down is late for the next state."""
    folders = list(cpu_folder.glob("cpu[0-9]*/cpufreq"))
    governors = {read_text(folder / "scaling_governor") for folder in folders} - {""}
    if not governors:
        return ok("governor", "this kernel does not scale the clock")
    detail = ", ".join(sorted(governors))
    # `jetson_clocks` keeps the governor, and raises its floor to its ceiling.
    pinned = all(read_text(folder / "scaling_min_freq") == read_text(folder / "scaling_max_freq") for folder in folders)
    if governors == {"performance"} or pinned:
        return ok("governor", f"{detail}, at a fixed clock" if pinned else detail)
    remedy = "Run `sudo jetson_clocks` on a Jetson, or else `sudo cpupower frequency-set -g performance`"
    return warn("governor", f"{detail}, which lowers the clock between ticks", remedy)


def check_cores(cpu_folder: Path = _CPU_FOLDER) -> Finding:
    """A Jetson's low power modes take cores offline, which has crashed ONNX Runtime."""
    cores = list(cpu_folder.glob("cpu[0-9]*"))
    online = sum(read_text(core / "online") != "0" for core in cores)
    usable = len(os.sched_getaffinity(0))
    detail = f"{online} of {len(cores)} are online, and {usable} open to this process"
    if online < len(cores):
        remedy = "Run `sudo nvpmodel -m 0` on a Jetson, or else `sudo chcpu -e` with their numbers"
        return warn("cores", f"{detail}; ONNX Runtime has crashed on ARM with cores offline", remedy)
    if usable < 2:
        return warn("cores", f"{detail}; the loop and perception need one each", "Allow hazardctl two cores or more")
    return ok("cores", detail)


def _check_memory_lock() -> Finding:
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    status = dict(line.split(":", 1) for line in read_text(Path("/proc/self/status")).splitlines())
    # Inside a user namespace the capability shows, but does not count.
    outermost = read_text(Path("/proc/self/uid_map")).split() == ["0", "0", "4294967295"]
    if limit == resource.RLIM_INFINITY or (outermost and int(status.get("CapEff", "0"), 16) >> _CAP_IPC_LOCK & 1):
        return ok("memlock", "the loop's memory can be locked")
    remedy = f"Add `YOUR_USER - memlock unlimited` {_LIMITS.format('LimitMEMLOCK=infinity')}"
    return warn("memlock", f"only {limit // 1024} KiB can be locked, so the loop may be paged out", remedy)


def _measure_lateness() -> list[float]:
    lateness_s = []
    due_s = time.monotonic() + _PERIOD_S
    end_s = due_s + _MEASURE_S
    while due_s < end_s:
        time.sleep(max(due_s - time.monotonic(), 0))
        woke_s = time.monotonic()
        lateness_s.append(max(woke_s - due_s, 0))
        due_s = max(due_s, woke_s - _SLACK_S) + _PERIOD_S  # No burst follows a stall.
    return lateness_s


def read_text(path: Path) -> str:
    """Empty if it cannot be read."""
    with suppress(OSError):
        return path.read_text().strip()
    return ""
