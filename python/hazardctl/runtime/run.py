"""One run of the controller against one robot, real or simulated. `start` and `hil` are both this."""

import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.errors import HazardctlError, InputError
from hazardctl.perception.robot_clock import RobotClock
from hazardctl.recording.feed import Feed
from hazardctl.recording.recorder_process import RecorderProcess
from hazardctl.runtime.backend import choose_backend, perception_backend
from hazardctl.runtime.channel import Channel
from hazardctl.runtime.checks import check_fit, fitting_machines
from hazardctl.runtime.child import Child
from hazardctl.runtime.heat import HeatWatch
from hazardctl.runtime.motion_service import MotionServiceWatch
from hazardctl.runtime.navigation_choice import new_navigator
from hazardctl.runtime.network import describe_interfaces
from hazardctl.runtime.places import guard_program
from hazardctl.runtime.policy_file import LoadedPolicy
from hazardctl.runtime.run_record import Wish, describe_run, recording
from hazardctl.runtime.run_rules import RunRules, chosen_rules
from hazardctl.runtime.sessions import Session
from hazardctl.runtime.settings import Settings
from hazardctl.runtime.steering import Steering

if TYPE_CHECKING:
    from hazardctl.navigation.navigator import Navigator
    from hazardctl.perception.source import CameraError
    from hazardctl.runtime.camera_choice import CameraChoice
    from hazardctl.runtime.camera_watch import Opened
    from hazardctl.runtime.guidance import Guidance
    from hazardctl.runtime.mapper import Mapper

_CAMERA_FAULTS = {fault: row.name for fault, row in _core.FAULTS.items() if row.name.startswith("camera_")}
_ROBOT_HEARD_WITHIN_S = 8.0
_GUARD_ENDS_WITHIN_S = 3.0
_HEAR_RECORDER_EVERY_S = 0.2
_STEPS_BACK_S, _SIMULATOR_STANDS_S = 5.0, 1.0  # Whoever set a real robot balancing has yet to slacken its rope.


class Run:
    """Owns the loop, the guard, and the work beside them. The loop never waits for this class."""

    def __init__(
        self,
        settings: Settings,
        policy: LoadedPolicy,
        link: _core.LinkConfig,
        hardware: bool,
        dry_run: bool = False,
        calibrating: bool = False,
        wish: Wish | None = None,
    ) -> None:
        policy.check_runs_live(settings.blind, settings.geometry_only)
        self.settings, self.policy, self.link, self.hardware, self.dry_run = settings, policy, link, hardware, dry_run
        self.calibrating = calibrating
        self.session = Session(link.interface, link.domain)
        self.blind = settings.blind or policy.description.kind == "velocity"
        self.telemetry = _core.Telemetry()
        self.on_telemetry: Callable[[_core.Telemetry], None] | None = None
        self.clock = RobotClock()
        self.refusals: list[_core.Fault] = []
        """Why the operator was refused, until someone takes them out."""
        self.steering = Steering(settings, policy.spec.default_pose_rad)
        self.heat = HeatWatch()
        self.mapper: Mapper | None = None
        self.guidance: Guidance | None = None
        self.motion_service: MotionServiceWatch | None = None
        self.feed: Feed | None = None
        self.recorder: RecorderProcess | None = None
        self._closers = ExitStack()
        self._wish, self._ticked, self._recorder_heard_s = wish, False, 0.0
        self._recorded_camera: Opened | None = None

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if self.feed and isinstance(error, Exception):
            self.feed.add_event("error", type(error).__name__, f"The run failed: {error}")
        self._closers.close()

    def watch_camera(self, choice: "CameraChoice") -> None:
        """Start perception. Call it before `connect`."""
        from hazardctl.runtime.mapper import Mapper  # A blind run does without OpenCV.

        backend = perception_backend(self.settings.backend)
        self.mapper = self._closers.enter_context(closing(Mapper(choice, self.clock, backend, self.policy)))

    def open_guidance(self, navigator: "Navigator | None" = None) -> None:
        """Get ready for instructions, if the cameras allow it. Call it after `watch_camera`, and before `connect`."""
        if self.blind or not self.mapper:
            return
        from hazardctl.runtime.guidance import Guidance
        from hazardctl.runtime.navigation_camera import DeviceFeed, ImageFeed

        settings, feed = self.settings, self.mapper.choice.feed
        navigator = navigator or new_navigator(settings)
        # A rehearsal runs with the real robot's settings, whose camera does not show the simulated room.
        if feed and feed.navigation:
            camera = ImageFeed(Channel(feed.navigation))
        elif settings.navigation_camera and not feed:
            camera = DeviceFeed(settings.navigation_camera, self.clock, moves=not self.dry_run)
        else:
            return
        stands_s = _STEPS_BACK_S if self.hardware else _SIMULATOR_STANDS_S
        guidance = Guidance(settings, self.steering, camera, navigator, stands_s)
        self.guidance = self._closers.enter_context(closing(guidance))

    def require_guidance(self) -> "Guidance":
        """Raises InputError, with the reason, for a run that takes no instructions."""
        if self.guidance:
            return self.guidance
        if self.blind or not self.mapper:
            raise InputError(
                "a blind robot takes no instructions, since a navigator knows nothing of the floor; "
                "start it with a camera and the footstep policy, and without --blind"
            )
        remedy = "start the simulator with --flat" if self.mapper.choice.feed else "name one with --navigation-camera"
        raise InputError(f"this run has no navigation camera, so it takes no instructions; {remedy}")

    def connect(self) -> None:
        """Start the loop and the guard. Nothing is sent to the motors until the operator confirms."""
        self.policy, self.backend_words = choose_backend(self.policy, self.settings.backend)
        rules = self._rules()
        controller = self.policy.controller(rules.for_core(), real_time=True)
        try:
            self.board = _core.BoardFile.create(
                bytes(self.session.board), self.link, self.dry_run, bytes(self.settings.stops_folder.absolute())
            )
            self._closers.callback(self.board.remove)
            self._closers.callback(self.session.board.with_suffix(".consoles").unlink, missing_ok=True)
            if self._wish:
                self._record(self._wish, rules, controller.has_fallback)
            ring = self.feed.loop_ring if self.feed else None
            self.loop = _core.ControlLoop(controller, self.board, self.hardware and self._wants_realtime(), ring)
            guard = subprocess.Popen(
                [guard_program(), "watch", self.session.board],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            self._closers.callback(self._end_guard, guard)
            self._closers.callback(self.loop.stop)
            if not self.dry_run:
                watch = MotionServiceWatch(self.link, lambda: self.telemetry.hanging_confirmed, lambda: not self.stiff)
                self.motion_service = self._closers.enter_context(closing(watch))
        except RuntimeError as error:
            raise HazardctlError(str(error)) from None
        if self.settings.console_listen:
            from hazardctl.console.relay import serve_console

            relay = Child("stop console's relay", serve_console, self.session.board, self.settings.console_listen)
            self._closers.callback(relay.close)
            relay.receive()

    def await_robot(self, within_s: float = _ROBOT_HEARD_WITHIN_S) -> None:
        """Return once a robot that the policy fits is heard, or hazardctl is told to exit."""
        give_up_s = time.monotonic() + within_s
        while not self.heard and not _core.told_to_exit():
            if time.monotonic() > give_up_s:
                raise HazardctlError(self._why_unheard(within_s))
            time.sleep(0.01)
            self.work()
        if self.heard:
            check_fit(self.policy, self.telemetry.state.mode_machine, not self.hardware)

    @property
    def heard(self) -> bool:
        """Whether sound states are arriving."""
        return self.loop.counts.accepted > 0 and self._ticked and _core.Fault.STATE_LOST not in self.telemetry.faults

    @property
    def stiff(self) -> bool:
        """Whether the joints are being held or driven."""
        return self.telemetry.mode not in (_core.Mode.PASSIVE, _core.Mode.DAMPED)

    @property
    def camera_trouble(self) -> "CameraError | None":
        """What is wrong with the camera, if the walk depends on one."""
        return self.mapper.trouble if self.mapper and not self.blind else None

    def work(self) -> NDArray[Any] | None:
        """Call every few milliseconds. Returns the percept, if one has just gone into the map."""
        for telemetry in self.loop.take_telemetry():
            self.telemetry, self._ticked = telemetry, True
            self.clock.observe(telemetry.state.time_s, time.monotonic())
            if self.on_telemetry:
                self.on_telemetry(telemetry)
            if telemetry.refused_for != _core.Fault.NONE:
                self.refusals.append(telemetry.refused_for)
            if self.mapper:
                self.mapper.follow(telemetry)
            if self.guidance:
                self.guidance.follow(telemetry)
        self.heat.update(self.telemetry.state)
        checking = self.mapper is not None and not self.blind and not self.mapper.trusted
        if self.guidance and self.mapper:
            self.guidance.work(self.mapper.floor, floor_trusted=not checking)
        if goal := self.steering.goal_to_renew(self.telemetry, checking):
            self.loop.set_goal(goal)
        self.loop.set_alarm(_core.Fault.MOTION_SERVICE, not self._motors_are_free())
        if self.telemetry.hold != _core.Fault.NONE and not self.board.guard_alive:
            self.board.keep_announced_stop()
        self._hear_recorder()
        if not self.mapper:
            return None
        percept = self.mapper.fuse(self.telemetry.goal)
        self.loop.set_alarm(_core.Fault.PERCEPTION_LOST, self.mapper.failure is not None and not self.blind)
        trouble = self.camera_trouble
        for fault, name in _CAMERA_FAULTS.items():
            self.loop.set_alarm(fault, trouble is not None and trouble.fault_name == name)
        if percept is not None and self.mapper.trusted:
            floor = self.mapper.floor
            self.loop.set_floor(floor, self.feed.add_map(floor, self.telemetry.odometry_epoch) if self.feed else 0)
        if self.feed:
            self._record_camera(self.feed, self.mapper)
        return percept

    def settle(self) -> None:
        """Bring the robot down in good order, however long that takes, and allow no more arming."""
        self.loop.set_alarm(_core.Fault.TERMINATED, True)
        time.sleep(0.02)
        while self.board.mode not in (_core.Mode.PASSIVE, _core.Mode.DAMPED):
            time.sleep(0.02)

    def _rules(self) -> RunRules:
        return RunRules(
            **chosen_rules(self.settings) | {"blind": self.blind},
            hardware=self.hardware,
            dry_run=self.dry_run,
            calibrating=self.calibrating,
            fitting_machines=[*fitting_machines(self.policy, not self.hardware)],
        )

    def _record(self, wish: Wish, rules: RunRules, has_fallback: bool) -> None:
        described = describe_run(wish, self.settings, self.policy, has_fallback, rules, self.link.is_simulation)
        feed, self.recorder = self._closers.enter_context(recording(wish, self.settings, *described, self.session.feed))
        self.feed = feed
        if feed and self.guidance:
            self.guidance.on_event = feed.add_event
            self.guidance.on_image = lambda image: feed.add_navigation_image(image.jpeg)
            if self.guidance.journey:  # Given on the command line.
                feed.add_event("instruction", "given", self.guidance.journey.instruction)

    def _hear_recorder(self) -> None:
        if self._wish and self.recorder and time.monotonic() - self._recorder_heard_s > _HEAR_RECORDER_EVERY_S:
            self._recorder_heard_s = time.monotonic()
            for line in self.recorder.take_news():
                self._wish.say(line)

    def _record_camera(self, feed: Feed, mapper: "Mapper") -> None:
        if (camera := mapper.camera) and camera is not self._recorded_camera:
            self._recorded_camera, mount = camera, camera.placement.mount
            place = {"parent_link": mount.parent_link, "parent_from_camera": mount.parent_from_camera.tolist()}
            feed.add_event("camera", "opened", f"{camera.optics.model}, placed by {camera.placement.origin}.", **place)
        if (seen := mapper.seen) is not None:
            feed.add_view(seen["rgb"], seen["hazard_in_colour"], bool(seen["judged"]))

    def _wants_realtime(self) -> bool:
        return self.settings.require_realtime and not self.dry_run

    def _motors_are_free(self) -> bool:
        service = self.motion_service
        if service is None or service.mode == "":
            return True
        return not self.hardware and service.asked and not service.ever_answered  # Most simulators have no service.

    def _why_unheard(self, waited_s: float) -> str:
        place, counts = f"on {self.link.interface} in DDS domain {self.link.domain}", self.loop.counts
        if counts.bad_crc or counts.not_finite or counts.accepted:
            return (
                f"the robot {place} sends no usable states ({counts.bad_crc} with a bad CRC, {counts.not_finite} with "
                f"NaN, {counts.accepted} frozen or with an impossible IMU); switch it off and on, or fix the simulator"
            )
        return (
            f"no robot was heard {place} for {waited_s:g} s. A G1 is in domain 0 on the wired interface in "
            f"192.168.123.0/24, and a simulator usually in domain 1 on lo; choose with --interface and --domain. "
            f"This computer has: {describe_interfaces()}"
        )

    def _end_guard(self, guard: "subprocess.Popen[bytes]") -> None:
        try:
            guard.wait(_GUARD_ENDS_WITHIN_S)
        except subprocess.TimeoutExpired:
            guard.kill()
            guard.wait()
