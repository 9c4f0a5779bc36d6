"""The control process: the real-time loop, and beside it the worker that keeps its floor fresh."""

from typing import Any

from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.errors import HazardctlError
from hazardctl.perception.percept import Percept, new_floor_map
from hazardctl.runtime.channel import Address, Channel
from hazardctl.runtime.start_sequence import StartSequence


class Pilot:
    """Stands the robot up as soon as it is heard, and walks it to the goal. The loop never waits for this class."""

    def __init__(
        self, controller: _core.Controller, link: _core.LinkConfig, percepts: Address, goal: _core.Goal
    ) -> None:
        self.telemetry = _core.Telemetry()
        self.floor = _core.FloorSnapshot()
        self._goal, self._percepts = goal, Channel(percepts)
        self._map, self._start = new_floor_map(), StartSequence()
        try:
            self._loop = _core.ControlLoop(controller, link)
        except RuntimeError as error:
            raise HazardctlError(str(error)) from None
        self._loop.request(_core.Request.STAND_UP)

    def work(self) -> NDArray[Any] | None:
        """Call every few milliseconds. Returns the percept, if one has just gone into the map."""
        percept = self._percepts.read()
        for telemetry in self._loop.take_telemetry():
            self.telemetry = telemetry
            if telemetry.balancing:
                self._map.add_pose(telemetry.pose)
        self._loop.set_goal(self._start.goal(self._goal, self.telemetry))
        if percept is None:
            return None
        images = percept["depth_m"], percept["hazard"] if percept["judged"] else None, percept["brightness"]
        if not Percept(float(percept["capture_time_s"]), *images).fuse_into(self._map):
            return None
        self.floor = self._map.snapshot(self._goal)
        self._loop.set_floor(self.floor)
        return percept

    def stop(self) -> _core.LoopTiming:
        """Damp the robot and end the loop."""
        return self._loop.stop()
