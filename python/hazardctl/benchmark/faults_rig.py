"""A rig whose ticks wait for the controller, so that a busy computer cannot add to a count of them."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.benchmark.rig import Rig
from hazardctl.errors import HazardctlError
from hazardctl.sim.robot import STEP_S
from hazardctl.sim.supports import Hoist
from hazardctl.sim.wire_robot import PRIORITY

Mode = _core.Mode

_ANSWER_WITHIN_S, _LOOK_EVERY_S = 0.06, 5e-5
_CATCH_UP_S = 0.1  # A real robot's rules want its clock to keep up with the wall.
_RAMP_LEAP = 10
_ROOM_M = 2.0


class Scene(IntEnum):
    """How far the robot has been armed when a fault comes."""

    PASSIVE = 0
    LIMP = 1
    RAMPING = 2
    HANGING = 3
    LOWERED = 4
    STANDING = 5
    WALKING = 6


class FaultRig(Rig):
    """Its hooks spoil what the robot reports and how it obeys."""

    def __init__(self, real_time: bool = False) -> None:
        super().__init__()
        self.real_time = real_time
        """Then it takes real-time priority while it keeps to the wall clock, and never waits for Python's work."""
        self.hardware = False
        self.spoilers: list[Callable[[_core.RobotState], object]] = []
        self.chores: list[Callable[[], object]] = []
        """Done before each tick."""
        self.motors: Callable[[NDArray[np.float64]], NDArray[np.float64]] = lambda targets: targets
        self.usable = self.serves = self.control_runs = True
        """Whether the states can reach the loop, the motion service answers, and the loop is meant to be running."""
        self.leap = 1
        """How many steps the robot's clock counts for each that it takes."""
        self.catches_up = True
        self.injected_ns: int | None = None
        self.answered_ns = 0
        self.longest_gap_s = 0.0
        """Between two states. A long one is this computer's doing, and a fault that nobody asked for."""
        self._published_s = time.monotonic()
        self._home = self.robot.data.qpos.copy()
        self._noise = np.random.default_rng(0).normal(0, 1e-4, (997, 3))  # A gyro that repeats itself counts as frozen.
        self.hang()

    def tick(self) -> bool:
        """Publish a state, wait for the answer to it, and run 2 ms of physics."""
        for chore in self.chores:
            chore()
        state = self.wire.sense()
        state.gyro_radps = state.gyro_radps + self._noise[self.robot.steps % len(self._noise)]
        for spoil in self.spoilers:
            spoil(state)
        beats, now_s = self._beats(), time.monotonic()
        self.longest_gap_s, self._published_s = max(self.longest_gap_s, now_s - self._published_s), now_s
        self.publish(state)
        answered = self._await_answer(beats, state.time_s)
        self.answered_ns = time.monotonic_ns()
        if self.serves and self.robot.steps % 10 < self.leap:
            self.wire.service.serve()
        self.robot.step(self.motors(self.wire.targets))
        self.robot.steps += self.leap - 1
        if not (self.hurries and beats):
            now_s = time.monotonic()
            self._due_s = max(self._due_s + STEP_S, now_s - _CATCH_UP_S * self.catches_up)
            time.sleep(max(self._due_s - now_s, 0))
        else:
            self._due_s = time.monotonic()
        return answered

    def _beats(self) -> int:
        if not hasattr(self, "board"):
            return 0
        if self.control_runs and self.board.control_alive:
            return int(self.board.control_beats)
        return int(self.board.guard_beats) if self.board.guard_alive else 0

    def _await_answer(self, beats: int, time_s: float) -> bool:
        if not beats:
            return self.wire.receive()
        board, give_up_ns = self.board, time.monotonic_ns() + int(_ANSWER_WITHIN_S * 1e9)
        by_control = self.control_runs and board.control_alive
        sends = by_control and board.commanding
        answered = self.wire.receive(give_up_ns if sends else 0)
        while time.monotonic_ns() < give_up_ns:
            taken = not (by_control and self.usable) or abs(board.robot_time_s - time_s) < STEP_S / 2
            if taken and self._beats() != beats:
                break
            time.sleep(_LOOK_EVERY_S)
        answered |= self.wire.receive()
        # Damping that has been sent is not late for being slow to reach this process.
        while board.commanding and (board.latched or board.mode == Mode.DAMPED) and not self.damped:
            if not self.wire.receive(give_up_ns):
                break
        return answered

    def dawdle(self, duration_s: float) -> None:
        """Stop the robot's clock for less time than the loop rides out."""
        time.sleep(duration_s)
        self._published_s += duration_s
        self._due_s += duration_s

    def forget_gaps(self) -> None:
        """Those so far did no harm."""
        self.longest_gap_s = 0.0

    def restart_schedule(self) -> None:
        """Give up on the time that the robot is behind."""
        self._due_s = time.monotonic()

    @contextmanager
    def paced(self, ahead: bool = False) -> Iterator[None]:
        """Keep to the wall clock; if `ahead`, then at real-time priority whatever `real_time` says."""
        hurried, self.hurries = self.hurries, False
        raised = hurried and (ahead or self.real_time) and _core.request_realtime(PRIORITY)
        try:
            yield
        finally:
            self.hurries = hurried
            if raised:  # In a hurry it would take a whole core from everything else.
                os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))

    def mark(self) -> None:
        """The fault is about to be injected. Otherwise its time counts from the next state."""
        self.injected_ns = time.monotonic_ns()

    def type(self, key: str) -> None:
        """On the keyboard of `start`, unless that is a terminal."""
        if self.process.stdin and self.process.poll() is None:
            os.write(self.process.stdin.fileno(), key.encode())

    def child(self, word: bytes) -> int:
        """The id of the process under `start` that has this in its command line."""
        return next(child for child in self.children() if word in Path(f"/proc/{child}/cmdline").read_bytes())

    @property
    def socket_path(self) -> Path:
        """Where programs connect."""
        return self._runtime / f"lo-{self.domain}.socket"

    @property
    def camera_link(self) -> Path:
        """Where `start` looks for frames."""
        return self._runtime / f"simulator-{self.domain}.frames"

    def at_close(self, work: Callable[[], object]) -> None:
        """Do this when the rig closes."""
        self._closers.callback(work)

    @property
    def height_m(self) -> float:
        """Of the pelvis."""
        return float(self.robot.data.qpos[2])

    @property
    def leg_speed_radps(self) -> float:
        """Of the fastest joint of the legs."""
        return float(np.abs(self.robot.data.qvel[6:18]).max())

    def hang(self, straight_legs: bool = False) -> None:
        """Put a limp robot back where it began, at once."""
        model, data = self.robot.model, self.robot.data
        mujoco.mj_resetData(model, data)
        self.robot.steps += 50  # Without a gap in its time, the leap of the joints would pass for noise.
        data.qpos[:] = self._home
        data.qpos[7:19] *= not straight_legs
        data.qpos[2] = _core.PELVIS_HEIGHT_M
        self.hoist = self.robot.support = Hoist(model, data)

    def press_until(self, buttons: str, done: Callable[[], object]) -> None:
        """Press again and again, as a person would."""
        began = self.robot.steps

        def pressed() -> object:
            if (self.robot.steps - began) % 40 == 2:
                self.operator.obey(f"press {buttons}")
            return done()

        self.until(pressed, 30)
        self.let_go()

    def let_go(self) -> None:
        """Of the remote's buttons and sticks."""
        self.operator.obey("sticks 0 0 0")
        self.operator.remote(self.wire.commanded).buttons = 0

    def bring_to(self, scene: Scene) -> None:
        """By the shortest way from whatever the last fault left."""
        self.let_go()
        self.hurries = True
        board = self.board
        if scene == Scene.PASSIVE:
            return self.hang()
        self.operator.obey("remote on")
        if scene >= Scene.STANDING and board.mode == Mode.BALANCING and self.robot.data.qpos[0] < _ROOM_M:
            self.operator.obey("press A")
            self.wait(0.1)
        if scene < Scene.STANDING or board.mode != Mode.BALANCING or board.hold != _core.Fault.NONE:
            self._arm(scene)
        if scene == Scene.WALKING:
            self.operator.obey("sticks 1 0 0")
            self.await_walking()

    def await_walking(self) -> None:
        """Return in the middle of a step, some way on."""
        from_m = self.robot.data.qpos[0]
        self.until(lambda: self.robot.data.qpos[0] > from_m + 0.12 and self.leg_speed_radps > 3, 6)
        if self.board.hold != _core.Fault.NONE:
            raise HazardctlError(f"the robot stopped before any fault was injected: {self.board.hold.name.lower()}")

    def _arm(self, scene: Scene) -> None:
        board = self.board
        if board.mode not in (Mode.PASSIVE, Mode.DAMPED):
            board.estop(_core.Fault.ESTOP)
            self.until(lambda: board.mode == Mode.DAMPED)
        self.hang()
        self.hurries = not self.hardware
        if board.mode == Mode.PASSIVE:
            with self.paced():
                self.press_until("X+Y", lambda: board.mode == Mode.DAMPED and self.damped)
        board.reset()
        self.until(lambda: board.hold == _core.Fault.NONE and not board.latched)
        if scene >= Scene.RAMPING:
            self.press_until("start", lambda: board.mode == Mode.STANDING_UP and not self.damped)
        if scene >= Scene.HANGING:
            self.leap = 1 if self.hardware else _RAMP_LEAP
            self.until(lambda: board.mode == Mode.HOLDING)
            self.leap = 1
        if scene >= Scene.LOWERED:
            self.hoist.lower()
            self.until(lambda: self.hoist.lowered)
            self.wait(0.1)
        if scene >= Scene.STANDING:
            self.press_until("A", lambda: board.mode == Mode.BALANCING)
            self.hoist.slacken()
            self.hurries = True
            self.wait(0.5)
        self.hurries = True
