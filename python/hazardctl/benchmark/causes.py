"""Names the cause of a failed episode, by setting what the controller believed beside the truth."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from hazardctl import _core
from hazardctl.benchmark.methods import odom_in_world
from hazardctl.sim.referee import Verdict
from hazardctl.sim.robot import SimulatedRobot
from hazardctl.sim.robot_model import sole_position_m
from hazardctl.sim.true_floor import GRID_ORIGIN_XY_M, true_grid

_PUSH_LASTS_S = 2.5
_AHEAD = (1.0, 0.0)
_UNAWARE_ABOVE_M = 0.2  # The map showed nothing this near.
_MISPLACED_ABOVE_M = 0.04
_LOST_ABOVE_M = 0.3


@dataclass(frozen=True)
class _Belief:
    sole_xy_m: np.ndarray  # In the world.
    clearance_m: float


class Inquest:
    """Keeps what the map said of the last footholds."""

    def __init__(self, robot: SimulatedRobot, plans: bool = True) -> None:
        """One of the paper's policies `plans` nothing that could be examined."""
        self._plans = plans
        self._robot, self._steps, self._blocked = robot, 0, False
        self._target: _Belief | None = None
        self._targets: deque[_Belief] = deque(maxlen=3)

    def update(self, telemetry: _core.Telemetry, floor: _core.FloorSnapshot) -> None:
        """Call a few times in each step."""
        if telemetry.steps_taken != self._steps and self._target:
            self._targets.append(self._target)
        self._steps = telemetry.steps_taken
        odom = odom_in_world(self._robot, telemetry.pose)
        self._target = _belief(odom.to_parent(telemetry.target.position_m), odom, floor)
        self._blocked = telemetry.hold == _core.Fault.NO_SAFE_STEP

    def cause(self, verdict: Verdict, telemetry: _core.Telemetry, floor: _core.FloorSnapshot, lost_m: float) -> str:
        """One of not_seen, mapped_in_wrong_place, fell_after_push, no_plan and foot_off_target: the first to fit."""
        robot = self._robot
        pushed = verdict.time_s - robot.pushes.last_s[0] < _PUSH_LASTS_S
        if not self._plans:
            return "fell_after_push" if pushed and verdict.outcome != "timeout" else "in_the_network"
        if verdict.outcome == "timeout":
            return "no_plan"
        beliefs = [belief for belief in (*self._targets, self._target) if belief and belief.clearance_m > 0]
        if verdict.outcome == "hazard_contact":
            odom = odom_in_world(robot, telemetry.pose)
            beliefs = [_belief(sole_position_m(robot.data, side)[:2], odom, floor) for side in (0, 1)]
        origin = _core.Pose2(GRID_ORIGIN_XY_M, 0.0)
        truth = _core.FloorSnapshot(true_grid(robot.scenario.course()), origin, _core.Goal.stand(), 0.0)
        for belief in beliefs:
            clearance_m = truth.sole_clearance_m(belief.sole_xy_m, _AHEAD)
            if clearance_m < 0.01 and belief.clearance_m > clearance_m + _MISPLACED_ABOVE_M:
                return "not_seen" if belief.clearance_m > _UNAWARE_ABOVE_M else "mapped_in_wrong_place"
        if verdict.outcome == "out_of_corridor" and lost_m > _LOST_ABOVE_M:
            return "mapped_in_wrong_place"
        if pushed:
            return "fell_after_push"
        return "no_plan" if self._blocked and verdict.outcome != "fall" else "foot_off_target"


def _belief(sole_xy_m: np.ndarray, odom: _core.Pose2, floor: _core.FloorSnapshot) -> _Belief:
    ahead = odom.to_local(sole_xy_m + _AHEAD) - odom.to_local(sole_xy_m)
    return _Belief(sole_xy_m, floor.sole_clearance_m(odom.to_local(sole_xy_m), ahead))
