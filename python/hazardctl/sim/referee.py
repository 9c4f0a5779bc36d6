"""Judges an episode by the benchmark's rules, from the simulator's truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.sim.course import LENGTH_M, WIDTH_M, Course, Hazard
from hazardctl.sim.robot import SPEED_MPS, SimulatedRobot
from hazardctl.sim.robot_model import FOOT_LINKS
from hazardctl.sim.scene import FLOOR_GEOM, hazard_of_geom

TIME_LIMIT_S = 32.0
_HEADROOM_M = 0.03
_STEPS_PER_SPEED_SAMPLE = 10
_FOOT_REACH_M = 0.16  # No point of a sole is further from its ankle.


@dataclass(frozen=True)
class Verdict:
    """How an episode ended: success, hazard_contact, fall, out_of_corridor, timeout or stopped."""

    outcome: str
    hazard: str | None
    time_s: float
    distance_m: float
    velocity_error_mps: float


def _sole_points_m() -> NDArray[np.float64]:
    """Points about 7 mm apart on the underside of the foot's capsules, in the ankle's frame."""
    (length_m, width_m), centre_m = _core.SOLE_HALF_SIZE_M, _core.SOLE_IN_FOOT_M
    grid = np.mgrid[-length_m:length_m:31j, -width_m:width_m:11j, 0:1].reshape(3, -1).T + centre_m
    under = np.zeros(len(grid), bool)
    for capsule in _core.CAPSULES:
        if _core.LINKS[capsule.link].name == FOOT_LINKS[0]:
            axis_m = np.linspace(capsule.from_m[:2], capsule.to_m[:2], 100)
            under |= np.linalg.norm(grid[:, None, :2] - axis_m, axis=2).min(axis=1) < capsule.radius_m + 0.002
    return np.asarray(grid[under])


def any_inside(points_xy_m: NDArray[np.float64], outline_xy_m: NDArray[np.float64]) -> bool:
    """Whether a polygon, convex or not, holds any of the points."""
    start = outline_xy_m - points_xy_m[:, None]
    end = np.roll(start, 1, axis=1)
    straddles = (start[..., 1] > 0) != (end[..., 1] > 0)
    to_the_right = (start[..., 0] * end[..., 1] > start[..., 1] * end[..., 0]) == (end[..., 1] > start[..., 1])
    return bool(((straddles & to_the_right).sum(axis=1) % 2).any())


class Referee:
    """Watches every physics step from the moment that the support lets go."""

    def __init__(self, robot: SimulatedRobot, course: Course) -> None:
        model = robot.model
        self._robot, self._hazards = robot, course.hazards
        self._feet = [model.body(name).id for name in FOOT_LINKS]
        self._sole_m = _sole_points_m()
        self._centres_m = np.array([complex(*hazard.centre_xy_m) for hazard in course.hazards])
        radii_m = [np.linalg.norm(hazard.outline_xy_m - hazard.centre_xy_m, axis=1).max() for hazard in course.hazards]
        self._near_m = np.array(radii_m) + _FOOT_REACH_M
        self._hazard_of_geom = hazard_of_geom(model)
        floor = np.arange(model.ngeom) == model.geom(FLOOR_GEOM).id
        not_foot = (model.geom_bodyid > 0) & ~np.isin(model.geom_bodyid, self._feet)
        fails = np.outer(floor, not_foot) | (self._hazard_of_geom >= 0)[:, None]
        self._contact_fails = fails | fails.T
        self._velocity_errors_mps: list[float] = []

    def check(self) -> Verdict | None:
        """The verdict, once there is one."""
        robot, data = self._robot, self._robot.data
        if robot.released_s is None:
            return None
        if robot.steps % _STEPS_PER_SPEED_SAMPLE == 0:
            self._velocity_errors_mps.append(float(np.hypot(data.qvel[0] - SPEED_MPS, data.qvel[1])))
        if hazard := self._hazard_under_a_sole():
            return self.verdict("hazard_contact", hazard)
        pairs = data.contact.geom
        failing = self._contact_fails[pairs[:, 0], pairs[:, 1]]
        if failing.any():
            index = self._hazard_of_geom[pairs[failing]].max()
            return self.verdict("hazard_contact", self._hazards[index]) if index >= 0 else self.verdict("fall")
        if abs(data.qpos[1]) > WIDTH_M / 2:
            return self.verdict("out_of_corridor")
        if data.qpos[0] >= LENGTH_M:
            return self.verdict("success")
        return self.verdict("timeout") if robot.time_s - robot.released_s >= TIME_LIMIT_S else None

    def verdict(self, outcome: str, hazard: Hazard | None = None) -> Verdict:
        """End the episode here."""
        robot = self._robot
        return Verdict(
            outcome=outcome,
            hazard=hazard.kind if hazard else None,
            time_s=0.0 if robot.released_s is None else robot.time_s - robot.released_s,
            distance_m=float(np.clip(robot.data.qpos[0], 0, LENGTH_M)),
            velocity_error_mps=float(np.mean(self._velocity_errors_mps or [SPEED_MPS])),
        )

    def _hazard_under_a_sole(self) -> Hazard | None:
        data = self._robot.data
        for foot in self._feet:
            ankle_m = data.xpos[foot]
            for index in (abs(self._centres_m - complex(ankle_m[0], ankle_m[1])) < self._near_m).nonzero()[0]:
                hazard = self._hazards[index]
                points_m = self._sole_m @ data.xmat[foot].reshape(3, 3).T + ankle_m
                close = np.hypot(*(points_m[:, :2] - hazard.centre_xy_m).T) <= self._near_m[index] - _FOOT_REACH_M
                suspects_m = points_m[close & (points_m[:, 2] < hazard.height_m + _HEADROOM_M), :2]
                if len(suspects_m) and any_inside(suspects_m, hazard.outline_xy_m):
                    return hazard
        return None
