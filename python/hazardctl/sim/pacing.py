"""Keeps simulated time to the wall clock, or slower where the machine cannot keep up."""

import time

from hazardctl.sim.robot import STEP_S

_MAX_CATCH_UP_S = 0.05
_MIN_RATE = 0.05  # Any slower, and a controller would take the gaps between states for a lost link.
_MAX_FRAME_AGE_S = 0.34
_SLOW_PER_STEP, _QUICKEN_PER_STEP = 0.96, 1.004


class Pacer:
    """Sleeps to absolute deadlines, so that small delays do not add up."""

    def __init__(self) -> None:
        self._rate = 1.0
        self._due_s = time.monotonic()

    def wait(self, frame_age_s: float) -> None:
        """Sleep out one step. `frame_age_s` is how far, in robot time, the camera's consumer lags behind."""
        change = _SLOW_PER_STEP if frame_age_s > _MAX_FRAME_AGE_S else _QUICKEN_PER_STEP
        self._rate = min(max(self._rate * change, _MIN_RATE), 1.0)
        now_s = time.monotonic()
        self._due_s = max(self._due_s + STEP_S / self._rate, now_s - _MAX_CATCH_UP_S)
        if self._due_s > now_s:
            time.sleep(self._due_s - now_s)
