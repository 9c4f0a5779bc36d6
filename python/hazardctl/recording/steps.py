"""Finds the footprints among the rows of `/estimate`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def landings(estimates: NDArray[Any], steps_before: int) -> NDArray[Any]:
    """The rows in which a step has just ended. The row before the first had counted `steps_before`."""
    return estimates[np.diff(estimates["steps_taken"].astype(int), prepend=steps_before) > 0]


def stance_soles(estimates: NDArray[Any]) -> NDArray[Any]:
    """x, y, z and yaw of the foot that each row stands on."""
    return np.where(estimates["stance_side"][:, None] == 0, estimates["left_sole"], estimates["right_sole"])
