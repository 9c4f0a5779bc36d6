"""Measures a policy runner from outside, as the robot sees it: hazardctl itself, or any other command."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hazardctl import _core
from hazardctl.benchmark.latency_process import ProcessTree
from hazardctl.benchmark.latency_wire import Scale, Step, Wire, parse_presses, sense_to_act_ms
from hazardctl.errors import HazardctlError, InputError
from hazardctl.runtime.child import Child
from hazardctl.runtime.domains import claim_domain
from hazardctl.runtime.libraries import dds_library
from hazardctl.runtime.priority import LOOP_PRIORITY

Progress = Callable[[str, float, str], AbstractContextManager[Callable[[float], None]]]

_HAZARDCTL = [sys.executable, "-m", "hazardctl"]
_STARTS_WITHIN_S = 60.0


@dataclass(frozen=True)
class Plan:
    """What to measure. With no command it is `hazardctl start`, on `policy` or else on a generated one."""

    command: list[str]
    presses: str
    policy: Path | None
    joint: str
    seconds: float
    stops: int


def measure(plan: Plan, progress: Progress = lambda *_: nullcontext(lambda _: None)) -> dict[str, Any]:
    """The runner's figures, and those of a bare echo in the same run."""
    joint = _joint_index(plan.joint)
    presses = parse_presses(plan.presses if plan.command else "X+Y,start,A")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hazardctl-latency-")))
        command, pose_rad = _command_and_pose(plan, joint, folder)
        domain = stack.enter_context(claim_domain())
        wire = stack.enter_context(closing(Wire(domain, pose_rad, joint)))
        # A folder of its own keeps this run's `estop` from any other robot, and any other `estop` from this run.
        environment = os.environ | {"HAZARDCTL_DOMAIN": str(domain), "HAZARDCTL_RUNTIME_DIR": str(folder / "run")}
        if not plan.command:  # Nor does it read the user's settings, or leave its stops among theirs.
            environment |= {"XDG_CONFIG_HOME": str(folder), "XDG_STATE_HOME": str(folder)}
        words = [word.replace("{domain}", str(domain)) for word in command]
        with closing(ProcessTree(words, environment, folder / "output")) as tree:
            runner = _Runner(wire, tree, presses, reset_key=b"" if plan.command else b"r")
            with progress("Runner", plan.seconds, "s") as show:
                figures = runner.run(plan.seconds, show)
            with progress("L2+B", plan.stops, "stops") as show:
                figures["remote_stop_ms"] = runner.stops(wire.remote_stop_ms, plan.stops, show)
            with progress("estop", typed := 0 if plan.command else plan.stops, "stops") as show:
                figures["estop_ms"] = runner.stops(lambda: _estop_ms(wire, environment), typed, show)
            if not plan.command and not plan.stops:
                wire.remote_stop_ms()  # Told to exit while it balances, it would take seconds to settle.
        with progress("Echo", plan.seconds / 2, "s") as show:
            figures["echo_ms"] = _measure_echo(wire, domain, plan.seconds / 2, show)
        return figures | {"seconds": plan.seconds, "probe_realtime": wire.realtime}


def for_terminal(figures: dict[str, Any]) -> str:
    """The same figures as a few lines."""
    titles = {"sense_to_act_ms": "Sense to act", "echo_ms": "Bare echo"}
    titles |= {"remote_stop_ms": "L2+B to damping", "estop_ms": "estop to damping"}
    rows = []
    for key, title in titles.items():
        if (spread := figures[key]) is not None:
            times = "  ".join(f"{name} {spread[name]:.2f}" for name in spread if name != "samples" and spread[name])
            rows.append((title, f"{times} ms, of {spread['samples']}" if spread["samples"] else "it did not damp"))
    rows += [
        ("Commands", f"{figures['command_rate_hz']:.0f} Hz, {figures['invalid_commands']} invalid"),
        ("Policy", f"{figures['policy_rate_hz']:.1f} Hz"),
        ("CPU", f"{figures['cpu_percent']:.1f} % of one core"),
        ("RSS", f"{figures['rss_mib']:.0f} MiB"),
    ]
    if not figures["probe_realtime"]:
        rows.append(("Note", "SCHED_FIFO was refused, so the probe's own delays are included; raise `ulimit -r` to 90"))
    return "\n".join(f"{title:<18}{text}" for title, text in rows)


class _Runner:
    """Starts a runner's policy with the remote, as often as it is stopped."""

    def __init__(self, wire: Wire, tree: ProcessTree, presses: list[Step], reset_key: bytes) -> None:
        self._wire, self._tree, self._presses, self._reset_key = wire, tree, presses, reset_key
        self._scale: Scale = self._start(wire.find_scale)

    def run(self, seconds: float, show: Callable[[float], None]) -> dict[str, Any]:
        before, began_s = self._tree.cpu_s(), time.monotonic()
        states, commands = self._wire.record(seconds, show)
        cpu_s = sum(time_s - before.get(pid, 0) for pid, time_s in self._tree.cpu_s().items())
        cpu_percent = 100 * cpu_s / (time.monotonic() - began_s)
        times_ms = sense_to_act_ms(states, commands, self._scale)
        if not len(times_ms) or commands["damps"].any() or not self._wire.follows(self._scale):
            raise self._failure("stopped running its policy while it was measured")
        return {
            "sense_to_act_ms": _spread(times_ms, 99),
            "command_rate_hz": round(len(commands) / seconds, 1),
            "policy_rate_hz": round(len(times_ms) / seconds, 1),
            "invalid_commands": int(np.sum(~commands["valid"])),
            "cpu_percent": round(cpu_percent, 2),
            "rss_mib": round(self._tree.rss_mib(), 1),
        }

    def stops(self, stop_ms: Callable[[], float | None], count: int, show: Callable[[float], None]) -> Any:
        """Each from the running policy. One that does not damp leaves no times at all, since they would flatter."""
        times_ms = []
        for done in range(count):
            if not self._wire.follows(self._scale):
                self._start(lambda: self._wire.follows(self._scale))
            if (time_ms := stop_ms()) is None:
                return {"p50": None, "p95": None, "max": None, "samples": 0}
            times_ms.append(time_ms)
            show(done + 1)
        return _spread(np.array(times_ms), 95) if times_ms else None

    def _start(self, answer: Callable[[], Any]) -> Any:
        deadline_s = time.monotonic() + _STARTS_WITHIN_S
        while time.monotonic() < deadline_s:
            if (status := self._tree.exit_status) is not None:
                raise self._failure(f"ended with status {status}")
            self._tree.type(self._reset_key)
            self._wire.press(self._presses)
            if found := answer():
                return found
        remedy = (
            "sent commands, but none from a policy with the skip connection; check --press, --joint and `bench skip`"
            if self._wire.heard
            else "sent no command; it must use interface lo, and the DDS domain that {domain} in its arguments gives"
        )
        raise self._failure(f"in {_STARTS_WITHIN_S:g} s {remedy}")

    def _failure(self, what: str) -> HazardctlError:
        return HazardctlError(f"the runner {what}. It last said: {self._tree.last_words()}")


def _command_and_pose(plan: Plan, joint: int, folder: Path) -> tuple[list[str], np.ndarray]:
    """hazardctl gets a robot in its policy's own pose, since it stops for one that does not follow its ramp."""
    if plan.command:
        return plan.command, np.array(_core.FootstepSpec().default_pose_rad)
    from hazardctl.benchmark.latency_policy import write_probe_policy  # The echo's process has no need of ONNX.

    pose_rad = write_probe_policy(plan.policy, joint, path := folder / "policy.onnx")
    options = ["--interface", "lo", "--domain", "{domain}", "--policy", str(path), "--blind"]
    return [*_HAZARDCTL, "start", *options], pose_rad


def _estop_ms(wire: Wire, environment: dict[str, str]) -> float | None:
    asked_ns = time.monotonic_ns()
    with subprocess.Popen([*_HAZARDCTL, "estop"], env=environment, stdout=subprocess.DEVNULL):
        return wire.damping_after_ms(asked_ns)


def _echo(domain: int) -> Iterator[bool]:
    # At the control loop's priority, so that the echo is a floor for it too.
    _answering = _core.Echo(_core.LinkConfig(dds_library(), domain, receive_priority=LOOP_PRIORITY))
    yield True
    threading.Event().wait()


def _measure_echo(wire: Wire, domain: int, seconds: float, show: Callable[[float], None]) -> dict[str, Any]:
    with closing(Child("echo", _echo, domain)) as echo:
        echo.receive()
        deadline_s = time.monotonic() + _STARTS_WITHIN_S
        while (scale := wire.find_scale()) is None:
            if time.monotonic() > deadline_s:
                raise HazardctlError(f"the echo did not answer in {_STARTS_WITHIN_S:g} s; check that lo is up")
        return _spread(sense_to_act_ms(*wire.record(seconds, show), scale), 99)


def _spread(times_ms: np.ndarray, tail: int) -> dict[str, Any]:
    # Never between two samples, which with few of them would understate the tail.
    values = np.percentile(times_ms, [50, tail, 100], method="inverted_cdf").round(3).tolist()
    return dict(zip(("p50", f"p{tail}", "max"), values, strict=True)) | {"samples": len(times_ms)}


def _joint_index(name: str) -> int:
    names = [joint.name.removesuffix("_joint") for joint in _core.JOINTS]
    if name.removesuffix("_joint") not in names:
        raise InputError(f"--joint is {name!r}, which a G1 does not have; choose from {', '.join(names)}")
    return names.index(name.removesuffix("_joint"))
