"""Where the soles truly are, against a course's hazards."""

from collections.abc import Iterator, Sequence
from functools import cache

import mujoco
import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.sim.course import Hazard
from hazardctl.sim.robot_model import FOOT_LINKS

FOOT_REACH_M = 0.16
"""No point of a sole is further from its ankle."""
STAIN_FRICTION = 0.1
_HEADROOM_M = 0.03


@cache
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


def inside(points_xy_m: NDArray[np.float64], outline_xy_m: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For each point, whether a polygon, convex or not, holds it."""
    start = outline_xy_m - points_xy_m[:, None]
    end = np.roll(start, 1, axis=1)
    straddles = (start[..., 1] > 0) != (end[..., 1] > 0)
    to_the_right = (start[..., 0] * end[..., 1] > start[..., 1] * end[..., 0]) == (end[..., 1] > start[..., 1])
    return np.asarray((straddles & to_the_right).sum(axis=1) % 2 == 1)


class Soles:
    """Finds the hazards under each sole. `feet` holds the two feet's body ids."""

    def __init__(self, model: mujoco.MjModel, hazards: Sequence[Hazard]) -> None:
        self.feet = [model.body(name).id for name in FOOT_LINKS]
        self._hazards = hazards
        self._centres_m = np.array([complex(*hazard.centre_xy_m) for hazard in hazards])
        radii_m = [np.linalg.norm(hazard.outline_xy_m - hazard.centre_xy_m, axis=1).max() for hazard in hazards]
        self._near_m = np.array(radii_m) + FOOT_REACH_M

    def over(self, data: mujoco.MjData, foot: int) -> Iterator[tuple[int, float]]:
        """Each hazard whose top is less than 3 cm under some of a sole: its index, and that share of the sole."""
        ankle_m = data.xpos[foot]
        for index in (abs(self._centres_m - complex(ankle_m[0], ankle_m[1])) < self._near_m).nonzero()[0]:
            hazard = self._hazards[index]
            points_m = _sole_points_m() @ data.xmat[foot].reshape(3, 3).T + ankle_m
            close = np.hypot(*(points_m[:, :2] - hazard.centre_xy_m).T) <= self._near_m[index] - FOOT_REACH_M
            suspects_m = points_m[close & (points_m[:, 2] < hazard.top_m + _HEADROOM_M), :2]
            if len(suspects_m) and (count := inside(suspects_m, hazard.outline_xy_m).sum()):
                yield int(index), count / len(points_m)


class SlipperyStains:
    """Moves each sole's friction towards `STAIN_FRICTION`, by the share of the sole that is on a stain."""

    def __init__(self, model: mujoco.MjModel, hazards: Sequence[Hazard]) -> None:
        self._model = model
        self._soles = Soles(model, [hazard for hazard in hazards if not hazard.solid])
        self._geoms = [np.flatnonzero(model.body_weldid[model.geom_bodyid] == foot) for foot in self._soles.feet]
        self._dry_friction = float(model.geom_friction[self._geoms[0][0], 0])
        # Between equals, MuJoCo would take the ground's higher friction.
        model.geom_priority[np.concatenate(self._geoms)] = 1

    def update(self, data: mujoco.MjData) -> None:
        """Set the friction for the next steps."""
        for foot, geoms in zip(self._soles.feet, self._geoms, strict=True):
            wet = min(sum(share for _, share in self._soles.over(data, foot)), 1.0)
            self._model.geom_friction[geoms, 0] = (1 - wet) * self._dry_friction + wet * STAIN_FRICTION
