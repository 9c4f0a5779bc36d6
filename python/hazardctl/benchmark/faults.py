"""Injects faults into a running `hazardctl start`, and times and judges its reactions."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass

from hazardctl.benchmark import faults_reactions as reactions
from hazardctl.benchmark.faults_rig import Scene
from hazardctl.benchmark.faults_robot import changed
from hazardctl.benchmark.faults_setups import Setup, Stage
from hazardctl.benchmark.faults_table import INJECTIONS, Injection
from hazardctl.errors import HazardctlError
from hazardctl.sim.robot import STEP_S

_ATTEMPTS = 4
_DISTURBING_GAP_S = 0.04
_SLOW_TICKS, _SLOW_TICK_S = 3, 0.025
_RACE_OVER_S = 0.8  # Until then the other thread has a core to itself, and could starve the rig.
_SETTLES_WITHIN_S = {"settle": 6.0, "settle_urgently": 3.0}


@dataclass
class Result:
    """What came of one injection."""

    name: str
    fault: str
    reaction: str
    deadline_ticks: int | None
    named: str | None = None
    """The fault that hazardctl gave as the cause."""
    ticks: int | None = None
    wall_ms: float | None = None
    stop_file: str | None = None
    miss: str | None = None
    attempts: int = 1


class Injector:
    """Keeps one `hazardctl start` running for as long as it is of use.

    Arming and the aftermath run as fast as they can, and the injection itself by the wall clock. Without `real_time`,
    the robot's clock also waits for work that has no real-time priority, and the wall times mean nothing.
    """

    def __init__(self, real_time: bool) -> None:
        self._real_time, self._closers = real_time, ExitStack()
        self._setup: Setup | None = None
        self.rig: Stage

    def close(self) -> None:
        """End the processes."""
        self._setup = None
        self._closers.close()

    def prepare(self, setup: Setup, scene: Scene) -> Stage:
        """A robot in this scene."""
        if self._setup is not setup or not self._can_reach(scene):
            self.close()
            self.rig = self._closers.enter_context(Stage(self._real_time))
            setup(self.rig)
            self.rig.until(self.rig.socket_path.exists)
            self.rig.forget_gaps()
            self._setup = setup
        self.rig.bring_to(scene)
        return self.rig

    def _can_reach(self, scene: Scene) -> bool:
        board = self.rig.board
        return bool(board.control_alive and board.guard_alive and (scene > Scene.PASSIVE or not board.commanding))

    def inject(self, injection: Injection) -> Result:
        """A miss is tried again only if this computer held the rig up, which is a second fault on top of the first."""
        for attempt in range(1, _ATTEMPTS + 1):
            deadline_ticks = None if injection.reaction == "ride_out" else injection.deadline_ticks
            result = Result(injection.name, injection.fault, injection.reaction, deadline_ticks, attempts=attempt)
            if hasattr(self, "rig"):
                self.rig.forget_gaps()
            try:
                self._inject(self.prepare(injection.setup, injection.scene), injection, result)
            except HazardctlError as error:
                result.miss = str(error)
            if result.miss or injection.fatal:
                self._setup = None
            if not result.miss or self.rig.longest_gap_s < _DISTURBING_GAP_S:
                break
        return result

    def _inject(self, rig: Stage, injection: Injection, result: Result) -> None:
        reaction, unsound = injection.reaction, rig.wire.link.counts.not_finite
        earlier = {path.name for path in rig.folder.glob("hazardctl/stops/*")}
        with ExitStack() as cause:
            rig.injected_ns = None
            cause.enter_context(injection.cause(rig))
            if reaction == "refuse":
                reactions.refuses(rig, injection.fault)
            elif reaction == "ride_out":
                reactions.walks_on(rig, (injection.deadline_ms or 0) / 1000)
                if injection.scene == Scene.WALKING:  # Otherwise the cause is also what steers.
                    cause.close()
                reactions.keeps_walking(rig)
            else:
                self._time(rig, injection, result)
                _watch(rig, injection)
            result.named = injection.fault if reaction == "refuse" else rig.board.hold.name.lower()
        if result.named != injection.fault:
            raise HazardctlError(f"it named {result.named} as the cause")
        if reaction == "stand":
            reactions.stays_standing(rig)
        if injection.kept and result.deadline_ticks:
            result.stop_file = _await_stop_file(rig, injection, earlier)
        if reaction in ("damp", *_SETTLES_WITHIN_S):
            reactions.stays_latched(rig)
        if rig.wire.link.counts.not_finite > unsound:
            raise HazardctlError("a command was not finite")
        if result.ticks and result.deadline_ticks and result.ticks > result.deadline_ticks:
            raise HazardctlError(f"it took {result.ticks} ticks, and may take {result.deadline_ticks}")

    def _time(self, rig: Stage, injection: Injection, result: Result) -> None:
        """The first state with the fault in it is tick 1. No tick is shorter than 2 ms, whatever came before it."""
        marked_ns, ticks, limit = rig.injected_ns, 0, 2 * (injection.deadline_ticks or 0) + 250
        with rig.paced(injection.races), changed(rig, catches_up=False):
            rig.restart_schedule()
            began_ns = marked_ns or time.monotonic_ns()
            while not reactions.has_begun(rig, injection):
                if ticks == limit:
                    raise HazardctlError(f"no reaction in {limit} ticks, and it names {rig.board.hold.name.lower()}")
                if injection.relayed and not self._real_time and ticks < _SLOW_TICKS:
                    rig.dawdle(_SLOW_TICK_S)
                rig.tick()
                ticks += 1
            seen_ns = rig.wire.link.arrival_ns if injection.reaction == "damp" else rig.answered_ns
            rig.wait(_RACE_OVER_S * injection.races)
        result.ticks, result.wall_ms = max(ticks, 1), round(max(seen_ns - began_ns, 0) / 1e6, 2)


def _watch(rig: Stage, injection: Injection) -> None:
    reaction = injection.reaction
    if reaction in _SETTLES_WITHIN_S:
        reactions.settles(rig, _SETTLES_WITHIN_S[reaction])
    elif reaction == "damp":
        reactions.damps(rig)
    elif reaction == "hold_pose":
        reactions.holds_pose(rig)
    else:
        reactions.stands(rig, injection.at_rest_s)


def _await_stop_file(rig: Stage, injection: Injection, earlier: set[str]) -> str:
    """Its name has the reaction and the fault, and its rows are the ticks before the stop."""
    pattern = f"hazardctl/stops/*-{injection.reaction}-{injection.fault}.csv"
    with rig.paced():
        for _ in range(round(10 / STEP_S / 5)):
            for path in rig.folder.glob(pattern):
                if path.name not in earlier and path.stat().st_size > 100_000:
                    return path.name
            rig.wait(5 * STEP_S)
    raise HazardctlError(f"the seconds before the stop were not kept as {pattern}")


def inject_by_name(names: list[str]) -> dict[str, Result]:
    """For a process of its own, beside another that injects the rest. Only the ticks mean anything."""
    with closing(Injector(real_time=False)) as injector:
        return {row.name: injector.inject(row) for row in INJECTIONS if row.name in names}
