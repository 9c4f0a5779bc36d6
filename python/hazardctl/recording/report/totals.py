"""One pass over a whole run, a batch at a time, for the figures that describe all of it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl.recording import topics
from hazardctl.recording.reader import Recording
from hazardctl.recording.report.charts import Durations, Peaks
from hazardctl.recording.steps import balancing, landings, stance_soles

_SPANS = 500
_PATH_EVERY_S = 0.5
_UNBROKEN_WITHIN_S = 1.0


class TickTotals:
    """Timing, torques and temperatures. Arrays have a value for each joint."""

    def __init__(self, recording: Recording, to_s: float) -> None:
        self.limits_nm = np.array(recording.header["torque_limits_nm"], float)
        self.wake_up, self.compute, self.policy_compute = Durations(), Durations(), Durations()
        self.torque_percent, self.winding, self.casing = (Peaks(0, to_s, _SPANS) for _ in range(3))
        self.peak_nm, self.winding_c, self.casing_c, self._squares_nm2 = np.zeros((4, len(self.limits_nm)))
        self.ticks = self.silent_ticks = 0
        for ticks in recording.batches(topics.TICK):
            self._add(ticks)

    @property
    def rms_nm(self) -> NDArray[Any]:
        """Over every tick."""
        return np.sqrt(self._squares_nm2 / max(self.ticks, 1))

    def _add(self, ticks: NDArray[Any]) -> None:
        t_s, fresh, acted = ticks["t_s"].copy(), ticks["fresh"] != 0, ticks["acted"] != 0
        self.ticks, self.silent_ticks = self.ticks + len(ticks), self.silent_ticks + int((~fresh).sum())
        self.wake_up.add(ticks["wake_up_ns"][fresh])
        self.compute.add(ticks["compute_ns"][~acted])
        self.policy_compute.add(ticks["compute_ns"][acted])
        torque_nm = np.abs(ticks["torque_nm"].T, order="C")  # A joint to a row, which NumPy reduces far faster.
        torque_nm[~np.isfinite(torque_nm)] = 0
        self.peak_nm = np.maximum(self.peak_nm, torque_nm.max(axis=1))
        self._squares_nm2 += np.square(torque_nm).sum(axis=1)
        self.torque_percent.add(t_s, 100 * (torque_nm / self.limits_nm[:, None]).max(axis=0))
        for name, hottest_c, peaks in (
            ("winding_c", self.winding_c, self.winding),
            ("casing_c", self.casing_c, self.casing),
        ):
            now_c = np.ascontiguousarray(ticks[name].T)
            np.maximum(hottest_c, now_c.max(axis=1), out=hottest_c)
            peaks.add(t_s, now_c.max(axis=0))


@dataclass
class Walk:
    """One spell of balancing, which has its own frame of odometry and its own map."""

    epoch: int
    from_s: float
    to_s: float = 0.0
    _path: list[NDArray[Any]] = field(default_factory=list)
    _soles: list[NDArray[Any]] = field(default_factory=list)
    _steps: int | None = None

    @property
    def path(self) -> NDArray[Any]:
        """Time, and the pelvis's x and y, twice a second. A row of NaN stands for a gap in the recording."""
        path = np.concatenate(self._path)
        return np.insert(path, np.flatnonzero(np.diff(path[:, 0]) > _UNBROKEN_WITHIN_S) + 1, np.nan, axis=0)

    @property
    def soles(self) -> NDArray[Any]:
        """x, y, z and yaw of each footprint."""
        return np.concatenate(self._soles)

    @property
    def distance_m(self) -> float:
        """Between the midpoints of its steps, which leaves out the body's sway; and not across gaps."""
        middles_m = (self.soles[1:, :2] + self.soles[:-1, :2]) / 2
        strides_m = np.linalg.norm(np.diff(middles_m, axis=0), axis=1)
        return float(strides_m[strides_m < 0.6].sum())

    def add(self, estimates: NDArray[Any]) -> None:
        """Its next rows."""
        t_s = estimates["t_s"]
        kept = np.diff(t_s // _PATH_EVERY_S, prepend=-1) != 0
        kept[-1] = True
        self._path.append(np.column_stack([t_s[kept], estimates["pelvis_m"][kept, :2]]))
        steps_before = estimates["steps_taken"][0] if self._steps is None else self._steps
        self._soles.append(stance_soles(landings(estimates, steps_before)))
        self.to_s, self._steps = float(t_s[-1]), int(estimates["steps_taken"][-1])


def find_walks(recording: Recording) -> list[Walk]:
    """In order."""
    walks: dict[int, Walk] = {}
    for batch in recording.batches(topics.ESTIMATE):
        estimates = balancing(recording.header, batch)
        for rows in np.split(estimates, np.flatnonzero(np.diff(estimates["odometry_epoch"])) + 1):
            if len(rows):
                epoch = int(rows["odometry_epoch"][0])
                walks.setdefault(epoch, Walk(epoch, float(rows["t_s"][0]))).add(rows)
    return list(walks.values())
