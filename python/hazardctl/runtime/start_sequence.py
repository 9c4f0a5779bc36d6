"""When a robot that has just stood up may be given its goal."""

from hazardctl import _core

_SETTLE_S = 0.45  # To find its balance off the support, and to take a few looks at the floor.


class StartSequence:
    """Keeps the robot standing for a moment first."""

    def __init__(self) -> None:
        self._stand = _core.Goal.stand()
        self._stood_up_s: float | None = None

    def goal(self, wanted: _core.Goal, telemetry: _core.Telemetry) -> _core.Goal:
        """What to tell the controller now."""
        if not telemetry.balancing:
            return self._stand
        if self._stood_up_s is None:
            self._stood_up_s = telemetry.pose.time_s
        return wanted if telemetry.pose.time_s - self._stood_up_s >= _SETTLE_S else self._stand
