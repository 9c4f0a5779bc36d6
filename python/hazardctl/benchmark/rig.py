"""A simulated robot on a hoist, in this process, under a real `hazardctl start` in another."""

import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

from hazardctl import _core
from hazardctl.errors import HazardctlError
from hazardctl.runtime.domains import claim_domain
from hazardctl.sim.operator import Operator
from hazardctl.sim.robot import STEP_S, Scenario, SimulatedRobot
from hazardctl.sim.wire_robot import WireRobot

_REPLY_WITHIN_NS = 1_500_000
_STARTS_WITHIN_S, _ENDS_WITHIN_S = 60.0, 5.0

_Rig = TypeVar("_Rig", bound="Rig")


class Rig:
    """Time passes only inside `tick`, and the robot is silent between calls, so keep them close together.

    It has a domain, a runtime folder, settings and stop files of its own, and so never meets another run.
    """

    board: _core.BoardFile

    def __init__(self, scenario: Scenario | None = None) -> None:
        self._closers = ExitStack()
        self.domain = self._closers.enter_context(claim_domain())
        self.folder = Path(self._closers.enter_context(tempfile.TemporaryDirectory()))
        self._runtime = Path(self._closers.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm")))
        self._writers: list[int] = []
        self._closers.callback(self._await_writers)
        folders = {
            "HAZARDCTL_RUNTIME_DIR": self._runtime,
            "XDG_CONFIG_HOME": self.folder,
            "XDG_STATE_HOME": self.folder,
        }
        self.environment = {**os.environ, **{name: str(path) for name, path in folders.items()}}
        self.robot = SimulatedRobot(scenario or Scenario("empty", seed=1_000_000), hoist=True)
        self.operator = Operator(self.robot)
        self.wire = WireRobot(self.robot, self.operator, self.domain)
        self.publish: Callable[[_core.RobotState], object] = self.wire.link.publish
        """Replace it to spoil what the robot reports."""
        self.hurries = False
        """Then a tick lasts only until the controller answers. A real robot's rules do not allow that."""
        self._due_s = 0.0
        gc.disable()  # A collection could outlast the controller's patience.
        self._closers.callback(gc.enable)

    def __enter__(self: _Rig) -> _Rig:
        return self

    def __exit__(self, *_: object) -> None:
        self._closers.close()

    def spawn(self, *arguments: object, **popen: Any) -> "subprocess.Popen[bytes]":
        """Start a hazardctl command, which ends with the rig at the latest. Its output goes to `log` by default."""
        with (self.folder / "log").open("ab") as log:
            streams = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log, **popen}
            command = [sys.executable, "-m", "hazardctl", *map(str, arguments)]
            process = self._closers.enter_context(subprocess.Popen(command, env=self.environment, **streams))
        self._closers.callback(process.kill)
        return process

    def log(self) -> str:
        """What the commands have printed."""
        return (self.folder / "log").read_text()

    def start(self, *options: object, **popen: Any) -> None:
        """Run `hazardctl start` until its guard is up. It is then `process`, and `board` shows its mode."""
        self.process = self.spawn("start", "--interface", "lo", "--domain", self.domain, *options, **popen)
        path = self._runtime / f"lo-{self.domain}.board"

        def is_up() -> bool:
            if self.process.poll() is not None:
                raise HazardctlError(f"`hazardctl start` ended with status {self.process.returncode}: {self.log()}")
            if not path.exists() or self.robot.steps % 20:
                return False
            try:
                self.board = _core.BoardFile(str(path))
            except RuntimeError:  # An earlier run's, which is being replaced.
                return False
            return self.board.control_pid == self.process.pid and self.board.guard_beats > 0

        self.until(is_up, _STARTS_WITHIN_S)
        self._closers.callback(self.board.dismiss_guard)
        self._writers += self.children()

    def children(self) -> list[int]:
        """The ids of the processes under `start`."""
        pid = self.process.pid
        return [*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def _await_writers(self) -> None:
        """The guard and the recorder outlive a killed `start`, and write in the folder that is about to be removed."""
        give_up_s = time.monotonic() + _ENDS_WITHIN_S
        for pid in self._writers:
            with suppress(OSError):  # One that has ended has no command line.
                while Path(f"/proc/{pid}/cmdline").read_bytes() and time.monotonic() < give_up_s:
                    time.sleep(0.01)

    def arm(self) -> None:
        """Take the robot from hanging to balancing on a slack rope, by the remote."""
        self.operator.arms = True
        self.until(lambda: not self.operator.arms, 30)
        self.wait(1.5)

    def tick(self) -> bool:
        """Publish a state and run 2 ms of physics. True if a command came."""
        self.publish(self.wire.sense())
        answered = self.wire.receive(time.monotonic_ns() + _REPLY_WITHIN_NS)
        self.wire.step()
        if not (self.hurries and answered):
            self._due_s = max(self._due_s + STEP_S, time.monotonic() - 5 * STEP_S)
            time.sleep(max(self._due_s - time.monotonic(), 0))
        return answered

    def wait(self, duration_s: float) -> None:
        """Of the robot's time."""
        for _ in range(round(duration_s / STEP_S)):
            self.tick()

    def until(self, done: Callable[[], object], within_s: float = 10) -> int:
        """Tick until `done`, and return how many ticks that took."""
        for ticks in range(round(within_s / STEP_S)):
            if done():
                return ticks
            self.tick()
        raise HazardctlError(f"nothing happened within {within_s:g} s of the robot's time: {self.log()}")

    def run(self, *arguments: object) -> int:
        """Run a hazardctl command to its end while time passes, and return its exit status."""
        process = self.spawn(*arguments)
        hurried, self.hurries = self.hurries, False
        self.until(lambda: process.poll() is not None, _STARTS_WITHIN_S)
        self.hurries = hurried
        return process.returncode

    @property
    def damped(self) -> bool:
        """Whether the command that the motors hold is damping."""
        return bool(not self.wire.targets[3].any() and self.wire.targets[4].all())
