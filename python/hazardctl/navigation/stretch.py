"""Among hazards, a way is walked in straight stretches, for which the footstep planner can look ahead."""

import math

import numpy as np

from hazardctl import _core
from hazardctl.navigation.anti_deviation import committed_pose
from hazardctl.navigation.polyline import Floats
from hazardctl.navigation.way import Way

_AMONG_M, _CLEAR_M, _ASTRIDE_M = 0.3, 0.18, 0.1  # From the pelvis's axis to a hazard.
_LEAST_M, _ENDS_M = 0.35, 0.2
_ASIDE_M, _BACK_M, _BEYOND_M = 0.15, 0.15, 0.05  # How far the way may stray from a stretch.
_SLIGHT_TURN_RAD, _WORTH_A_TURN_M = 0.7, 0.6
_OFF_WAY_M, _SETBACK_M = 0.2, 0.25
_STRIDE_M, _WIDTH_M, _SPEED_MPS = 0.3, 2.4, 0.42


def striding(telemetry: _core.Telemetry) -> bool:
    """Whether a long step is under way, which a change of goal would cut short on top of what it was to clear."""
    return bool(telemetry.stepping) and math.dist(telemetry.target.position_m, telemetry.pose.pelvis_m[:2]) > _STRIDE_M


class Stretch:
    """From where the robot is to a place on its way at which it could stand."""

    def __init__(self, from_m: Floats, to_m: Floats, way: Way) -> None:
        self._from_m, self._to_m, self._least_way_m = from_m, to_m, way.line.length_m
        self._axes = _core.Pose2(from_m, math.atan2(*(to_m - from_m)[::-1]))

    @classmethod
    def along(cls, way: Way, telemetry: _core.Telemetry) -> "Stretch | None":
        """The longest that keeps to `way`. None where a velocity will do: in the open, and for the last steps."""
        if way.to_hazard_m is None or way.to_hazard_m.min() >= _AMONG_M or striding(telemetry):
            return None
        here_m, points_m = telemetry.pose.pelvis_m[:2], way.line.points_m
        offsets_m = (points_m - here_m) @ (1, 1j)
        for end in np.flatnonzero((abs(offsets_m) >= _LEAST_M) & (way.to_hazard_m >= _CLEAR_M))[::-1]:
            length_m = abs(offsets_m[end])
            passed_m = offsets_m[: end + 1] * length_m / offsets_m[end]
            if abs(passed_m.imag).max() < _ASIDE_M and passed_m.real.min() > -_BACK_M:
                if passed_m.real.max() > length_m + _BEYOND_M:
                    continue
                turn_rad = math.remainder(np.angle(offsets_m[end]) - committed_pose(telemetry).yaw_rad, math.tau)
                worth_it = abs(turn_rad) < _SLIGHT_TURN_RAD or way.line.length_m > _WORTH_A_TURN_M
                return cls(here_m, points_m[end], way) if worth_it else None
        return None

    def is_over(self, way: Way, telemetry: _core.Telemetry) -> bool:
        """Once it is walked, or the way has left it; but never while the feet are crossing a hazard."""
        if striding(telemetry):
            return False
        self._least_way_m = min(self._least_way_m, way.line.length_m)
        room_m = math.inf if way.to_hazard_m is None or not telemetry.stepping else way.to_hazard_m[0]
        left_m = self._axes.to_local(self._to_m)[0] - self._axes.to_local(telemetry.pose.pelvis_m[:2])[0]
        stale = way.line.nearest(self._to_m)[1] > _OFF_WAY_M or way.line.length_m > self._least_way_m + _SETBACK_M
        return bool((left_m < _ENDS_M and room_m > _CLEAR_M) or (stale and room_m > _ASTRIDE_M))

    def goal(self, speed_mps: float) -> _core.Goal:
        """The controller slows it further, to the settings' limit."""
        return _core.Goal.follow(_core.Route(self._from_m, self._to_m, _WIDTH_M, min(max(speed_mps, 0.1), _SPEED_MPS)))
