"""Finds the footprints among the rows of `/estimate`, and on a map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.recording.contents import Map


def balancing(header: dict[str, Any], estimates: NDArray[Any]) -> NDArray[Any]:
    """Only these rows mean anything."""
    sound = np.isfinite(estimates["pelvis_m"]).all(axis=1)
    return estimates[sound & (estimates["mode"] >= header["modes"].index("balancing"))]


def landings(estimates: NDArray[Any], steps_before: int) -> NDArray[Any]:
    """The rows in which a step has just ended. The row before the first had counted `steps_before`."""
    return estimates[np.diff(estimates["steps_taken"].astype(int), prepend=steps_before) > 0]


def stance_soles(estimates: NDArray[Any]) -> NDArray[Any]:
    """x, y, z and yaw of the foot that each row stands on."""
    return np.where(estimates["stance_side"][:, None] == 0, estimates["left_sole"], estimates["right_sole"])


def cell_at(floor: Map, point_m: NDArray[Any]) -> tuple[int, ...] | None:
    """The index of a point of the odometry frame, if the map reaches it."""
    cell = np.round(_core.Pose2(floor.origin_m, floor.yaw_rad).to_local(point_m) / floor.cell_m)
    return tuple(map(int, cell)) if ((cell >= 0) & (cell < floor.surface.shape)).all() else None
