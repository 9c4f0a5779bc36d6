"""Takes the left leg through its poses and back, only while the operator has said so and nothing is amiss."""

import numpy as np
from numpy.typing import ArrayLike

from hazardctl import _core
from hazardctl.errors import HazardctlError
from hazardctl.transforms import Floats

_PEAK_RADPS = 0.6 * _core.POSING_SPEED_RADPS
_SHORTEST_MOVE_S, _DWELL_S = 0.8, 0.8
_LONGEST_STEP_S = 0.02  # After a pause of this process, the leg goes on from where it was.
_MAX_LAG_RAD = 0.35  # The raised leg's own weight makes up to 0.2.
_MAX_LOAD_SHARE = 0.2
_BUTTON_A = 1 << _core.BUTTONS.index("A")


class Sweep:
    """It starts out waiting, and waits again after any trouble, until `confirm` or the remote's A."""

    def __init__(self, poses_rad: ArrayLike, rest_rad: Floats) -> None:
        self._stops_rad = np.vstack([rest_rad[:6], poses_rad, rest_rad[:6]])
        # A smoothstep's peak speed is 1.5 times its mean.
        furthest_rad = np.abs(np.diff(self._stops_rad, axis=0)).max(axis=1)
        self._moves_s = np.maximum(1.5 * furthest_rad / _PEAK_RADPS, _SHORTEST_MOVE_S)
        self.duration_s = float((self._moves_s + _DWELL_S).sum())
        self.pose = 0
        """The one that the leg is at, or on its way to. The one after the last is the standing pose."""
        self.started = self.moving = False
        self.trouble: str | None = None
        """What is amiss, or else why it last stopped."""
        self._target_rad = self._stops_rad[0]
        self._into_move_s = self._time_s = 0.0
        self._ready, self._buttons = False, _BUTTON_A

    @property
    def done(self) -> bool:
        """Whether the leg is back in its standing pose."""
        return self.pose == len(self._moves_s)

    @property
    def left_s(self) -> float:
        """Of motion."""
        return float((self._moves_s[self.pose :] + _DWELL_S).sum() - self._into_move_s)

    def confirm(self) -> None:
        """It counts only if the leg could move now, so that a press is never saved up."""
        if self._ready:
            self.started, self.moving, self.trouble = True, True, None

    def pause(self, trouble: str) -> None:
        """Stop where the leg is."""
        self.moving, self.trouble = False, trouble

    def update(self, telemetry: _core.Telemetry) -> Floats | None:
        """Call with every telemetry. Returns the leg's target while it is to move. Raises if a stop ends the sweep."""
        state, holding = telemetry.state, telemetry.mode == _core.Mode.HOLDING
        if self.started and not holding:
            raise HazardctlError(
                f"the robot was stopped ({telemetry.hold.name.lower()}), so nothing is saved; "
                "check that the board has not moved, and calibrate again"
            )
        trouble = self._trouble(telemetry) if holding else None
        self._ready = holding and not trouble
        if trouble or not self.started:
            self.moving, self.trouble = False, trouble
        if state.remote.buttons == _BUTTON_A and not self._buttons & _BUTTON_A:
            self.confirm()
        if state.remote.heard:
            self._buttons = state.remote.buttons
        dt_s, self._time_s = min(state.time_s - self._time_s, _LONGEST_STEP_S), state.time_s
        if not self.moving or self.done:
            return None

        self._into_move_s += dt_s
        share = min(self._into_move_s / self._moves_s[self.pose], 1.0)
        start_rad, end_rad = self._stops_rad[self.pose : self.pose + 2]
        self._target_rad = start_rad + share * share * (3 - 2 * share) * (end_rad - start_rad)
        if self._into_move_s >= self._moves_s[self.pose] + _DWELL_S:
            self.pose, self._into_move_s = self.pose + 1, 0.0
        return np.asarray(self._target_rad)

    def _trouble(self, telemetry: _core.Telemetry) -> str | None:
        for fault in telemetry.faults:
            if (row := _core.FAULTS[fault]).reaction == _core.Reaction.STAND:
                return f"{row.cause} ({row.name})"
        if abs(telemetry.load_share) > _MAX_LOAD_SHARE:
            return "A foot touches something; hoist the robot higher"
        if np.abs(telemetry.state.q_rad[:6] - self._target_rad).max() > _MAX_LAG_RAD:
            return "The left leg is held back; clear its way"
        return None
