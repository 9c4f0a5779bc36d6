"""One episode in lock-step: the controller and the simulator take turns, so that a seed always gives the same walk."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hazardctl import _core
from hazardctl.benchmark.causes import Inquest
from hazardctl.benchmark.methods import CAMERA_METHODS, FloorSource, floor_source, odom_in_world
from hazardctl.policies.sighted import PAPER_POLICIES
from hazardctl.runtime.policy_file import load_controller
from hazardctl.runtime.start_sequence import StartSequence
from hazardctl.sim.referee import Referee, Verdict
from hazardctl.sim.robot import Scenario, SimulatedRobot
from hazardctl.sim.robot_model import sole_position_m

_STEPS_PER_UPDATE = 5
_STEPS_PER_NOTE = 40
_FOOT_SETTLES_S = 0.08


@dataclass(frozen=True)
class Episode:
    """The verdict, each foot's distance from the foothold planned at lift-off, the last drift, and why it failed."""

    seed: int
    verdict: Verdict
    landing_errors_m: list[float]
    drift_m: float
    cause: str | None = None


def run_episode(
    method: str,
    scenario: Scenario,
    policy: Path,
    watch: Callable[[SimulatedRobot, _core.Telemetry, FloorSource], None] | None = None,
) -> Episode:
    """Walk one course. `watch` is shown the state every 10 ms."""
    controller = load_controller(policy, gives_sight=method in PAPER_POLICIES)
    robot = SimulatedRobot(scenario, visuals=method in CAMERA_METHODS)
    referee, start, landings = Referee(robot, scenario.course()), StartSequence(), _Landings(robot)
    goal, verdict, inquest = _core.Goal.stand(), None, Inquest(robot, plans=method not in PAPER_POLICIES)
    with closing(floor_source(method, scenario, robot, policy)) as source:
        while verdict is None:
            targets = controller.tick(robot.sense(), goal, source.floor)
            if robot.steps % _STEPS_PER_UPDATE == 0:
                telemetry = controller.telemetry()
                source.update(telemetry)
                goal = start.goal(source.goal, telemetry)
                landings.update(telemetry)
                if watch:
                    watch(robot, telemetry, source)
                if robot.steps % _STEPS_PER_NOTE == 0:
                    inquest.update(telemetry, source.floor)
            robot.step(targets)
            verdict = referee.check()
            if telemetry.mode == _core.Mode.DAMPED and robot.released_s is None:
                verdict = referee.verdict("fall")  # Only the support holds it up.
    telemetry = controller.telemetry()
    drift_m = float(np.linalg.norm(scenario.start_pose().to_parent(telemetry.pose.pelvis_m[:2]) - robot.data.qpos[:2]))
    cause = None if verdict.outcome == "success" else inquest.cause(verdict, telemetry, source.floor, drift_m)
    return Episode(scenario.seed, verdict, landings.errors_m, drift_m, cause)


class _Landings:
    def __init__(self, robot: SimulatedRobot) -> None:
        self.errors_m: list[float] = []
        self._robot, self._steps, self._due_s = robot, 0, np.inf

    def update(self, telemetry: _core.Telemetry) -> None:
        if telemetry.steps_taken != self._steps:
            self._steps, self._due_s = telemetry.steps_taken, self._robot.time_s + _FOOT_SETTLES_S
        if self._robot.time_s >= self._due_s:
            self._due_s = np.inf
            planned_m = odom_in_world(self._robot, telemetry.pose).to_parent(telemetry.landed_plan.position_m)
            landed_m = sole_position_m(self._robot.data, telemetry.stance_side)[:2]
            self.errors_m.append(float(np.linalg.norm(landed_m - planned_m)))
