"""All that was recorded round one moment."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl.recording import topics
from hazardctl.recording.reader import Recording
from hazardctl.recording.steps import balancing, landings

BEFORE_S, AFTER_S = 6.0, 1.0


class Window:
    """Estimates and maps are those of the spell of balancing that led up to `t_s`. Any array may be empty."""

    def __init__(self, recording: Recording, t_s: float) -> None:
        self.recording, self.t_s, self.from_s, to_s = recording, t_s, t_s - BEFORE_S, t_s + AFTER_S
        self.joints = recording.header["joints"]
        self.follows_plan = recording.header["policy_kind"] == "footstep"
        self.events = [event for event in recording.events if self.from_s <= event.t_s <= to_s]
        self.ticks = recording.array(topics.TICK, self.from_s, to_s)
        rows = balancing(recording.header, recording.array(topics.ESTIMATE, self.from_s, to_s))
        earlier = rows["odometry_epoch"][rows["t_s"] <= t_s]
        epoch = int(earlier[-1]) if len(earlier) else -1
        self.estimates = rows[rows["odometry_epoch"].astype(int) == epoch]
        self.landed = landings(self.estimates, self.estimates["steps_taken"][0] if len(earlier) else 0)
        self.maps = [floor for floor in recording.maps(self.from_s, to_s) if floor.details["odometry_epoch"] == epoch]
        _, x, y, _ = self.ticks["imu_wxyz"].T
        self.tilt_deg = np.degrees(np.arccos(np.clip(1 - 2 * (x * x + y * y), -1, 1)))
        limits_nm = np.array(recording.header["torque_limits_nm"])
        self.torque_percent = np.nan_to_num(100 * np.abs(self.ticks["torque_nm"]) / limits_nm, posinf=0)

    @property
    def gaps_ms(self) -> NDArray[Any]:
        """Before each tick. Where the recorder dropped ticks, the loop itself had no gap."""
        t_s, numbers = self.ticks["t_s"], self.ticks["number"]
        return 1e3 * np.diff(t_s, prepend=t_s[:1]) * (np.diff(numbers, prepend=numbers[:1]) == 1)

    @property
    def map_age_s(self) -> NDArray[Any]:
        """For each estimate, the time since the last map came. NaN before the window's first."""
        came_s, t_s = np.array([floor.t_s for floor in self.maps]), self.estimates["t_s"]
        return t_s - np.append(came_s, np.nan)[np.searchsorted(came_s, t_s, "right") - 1]
