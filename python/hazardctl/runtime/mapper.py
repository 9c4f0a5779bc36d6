"""Keeps the loop's floor fresh: it owns the perception process and the map, and knows what ails the camera."""

from typing import Any

from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.accelerator.trial import Backend
from hazardctl.errors import HazardctlError
from hazardctl.perception.percept import Percept, new_floor_map, working_lens
from hazardctl.perception.robot_clock import RobotClock
from hazardctl.perception.source import CameraError
from hazardctl.runtime.camera_choice import CameraChoice
from hazardctl.runtime.camera_watch import Condition, Opened
from hazardctl.runtime.channel import PERCEPT, Channel, with_sight
from hazardctl.runtime.child import Child
from hazardctl.runtime.holder_check import HolderCheck
from hazardctl.runtime.perception_process import perceive_forever
from hazardctl.runtime.policy_file import LoadedPolicy
from hazardctl.runtime.priority import get_ahead

_SILENT_S = 1.0
_SILENT = CameraError("frozen", f"no image has come for {_SILENT_S:g} s; check the camera with `hazardctl doctor`")
_OTHER_LENS = CameraError("uncalibrated", "the camera came back with other lenses; lift the robot and balance it again")


class Mapper:
    """Returns from its constructor once perception is ready, whether or not the camera is."""

    def __init__(
        self, choice: CameraChoice, clock: RobotClock, backend: Backend = "cpu", policy: LoadedPolicy | None = None
    ) -> None:
        self.choice, self._clock = choice, clock
        self._student = policy.student if policy else None
        self.percepts = Channel.create(with_sight(policy.spec.sight_size) if policy and self._student else PERCEPT)
        self.floor = _core.FloorSnapshot()
        self.seen: NDArray[Any] | None = None
        """The percept that `fuse` last found new, whether or not the map took it."""
        self.failure: HazardctlError | None = None
        """Why the perception process has ended."""
        self.camera: Opened | None = None
        self._reported: CameraError | None = None
        self._map: _core.FloorMap | None = None
        self._holder: HolderCheck | None = None
        self._telemetry, self._heard_s, self._other_lens = _core.Telemetry(), 0.0, False
        get_ahead()
        self._perception = Child("perception", perceive_forever, choice, backend, self.percepts.address, self._student)
        try:
            self._take_up(self._perception.receive())
        except BaseException:
            self.close()
            raise

    @property
    def trusted(self) -> bool:
        """Whether the holder has passed its check, since the robot began to balance and the camera was opened."""
        return self._holder is not None and self._holder.passed

    @property
    def trouble(self) -> CameraError | None:
        """What keeps the robot from walking by this camera."""
        telemetry = self._telemetry
        if self._reported or self.failure or not telemetry.balancing:
            return self._reported
        if telemetry.pose.time_s - self._heard_s > _SILENT_S:
            return _SILENT
        if self._other_lens:
            return _OTHER_LENS
        return self._holder.error if self._holder else None

    def follow(self, telemetry: _core.Telemetry) -> None:
        """Call with every telemetry. Each start of balancing has its own odometry frame, and so its own map."""
        if telemetry.odometry_epoch != self._telemetry.odometry_epoch:
            self._map, self.floor, self._other_lens = None, _core.FloorSnapshot(), False
            self._heard_s = telemetry.pose.time_s
            self._begin_check()
        self._telemetry = telemetry
        if telemetry.balancing and self._map:
            self._map.add_pose(telemetry.pose)

    def fuse(self, goal: _core.Goal) -> NDArray[Any] | None:
        """Take up the newest percept, and return it if `floor` is new."""
        record = self.percepts.read()  # First, so that the news of its camera is already on its way.
        self.seen = record
        try:
            while self.failure is None and (news := self._perception.receive(0)):
                self._take_up(news)
        except HazardctlError as error:
            self.failure = error
        if record is None or not (self.camera and self._map and self._holder):
            return None
        self._heard_s, time_s = self._telemetry.pose.time_s, float(record["capture_time_s"])
        time_s = time_s if self.choice.feed else self._clock.robot_time_s(time_s)
        time_s += self.camera.placement.mount.time_offset_s
        pose, depth_m = self._map.pose_at(time_s), record["depth_m"]
        if self._other_lens or pose is None or not depth_m.any():
            return None
        if not self._holder.passed and not self._telemetry.stepping:
            self._holder.look(depth_m, pose)
        percept = Percept(time_s, depth_m, record["hazard"] if record["judged"] else None, record["brightness"])
        if self._holder.error or not percept.fuse_into(self._map, among_walls=goal.piloted):
            return None
        self.floor = self._map.snapshot(goal, self.choice.settings.ground == "level")
        if self._student:
            self.floor.sight = record["sight"]
        return record

    def close(self) -> None:
        """End the perception process."""
        self._perception.close()

    def _take_up(self, news: Opened | Condition) -> None:
        if isinstance(news, Condition):
            self._reported, self._heard_s = news.error, self._telemetry.pose.time_s
            return
        # The map outlives a lost camera, since only it knows the ground under the robot.
        if self.camera and self._map and working_lens(news.optics) != working_lens(self.camera.optics):
            self._other_lens = True
        self.camera = news
        self._begin_check()

    def _begin_check(self) -> None:
        if self.camera:
            optics, placement = self.camera.optics, self.camera.placement
            self._map = self._map or new_floor_map(optics, placement.mount)
            self._holder = HolderCheck(working_lens(optics), placement)
