"""Walks a navigator's decisions. It has no clock, thread or socket, so the robot and the benchmark run the same one."""

import enum
import math
from collections.abc import Callable

import numpy as np

from hazardctl import _core
from hazardctl.navigation.anti_deviation import Pace, committed_pose, correction
from hazardctl.navigation.navigator import Answer, Decision
from hazardctl.navigation.polyline import Floats, Polyline
from hazardctl.navigation.stretch import Stretch, striding
from hazardctl.navigation.way import Way, plan_way

TUCKED_ARMS_RAD = np.array([0.6, 0.15, -0.3, -0.2, 0, 0, 0, 0.6, -0.15, 0.3, -0.2, 0, 0, 0])
"""Elbows in and forearms level. The robot is then 0.42 m wide, and not 0.62 m."""

# NaVILA's own speeds, which the open loop holds.
_OPEN_LOOP_MPS, _OPEN_LOOP_RADPS = 0.5, math.pi / 6
_REPLAN_S = 0.19
# The next decision starts from wherever this one ends, so the heading matters most. Both grow while the robot lingers.
_REACHED_M, _SHORT_M, _REACHED_RAD, _LINGER_S = 0.07, 0.02, 0.012, 0.6
_NEAR_M, _NEAR_RAD = 0.2, 0.1
_HEADWAY_M, _M_PER_RAD = 0.05, 0.3
_FACE_AFTER_S, _GIVE_UP_AFTER_S, _LONGEST_S = 1.0, 4.0, 15.0
_SETBACK_M, _HALT_S = 0.12, 1.2
_FACE_BEYOND_M = 1.1


class Status(enum.Enum):
    """The robot stands in all but `WALKING`."""

    WAITING = "waiting"
    """It has no decision, or has walked the last one."""
    WALKING = "walking"
    BLOCKED = "blocked"
    """It gave up the last decision, for want of a safe way, and waits for another."""
    ARRIVED = "arrived"
    """The navigator said stop."""


def planar(pose: _core.BodyPose) -> _core.Pose2:
    """The pelvis's place and heading on the floor."""
    return _core.Pose2(pose.pelvis_m[:2], pose.yaw_rad)


def target_of(decision: Decision, anchor: _core.Pose2) -> _core.Pose2:
    """The pose that a decision means, for a robot that was at `anchor` when its image was taken."""
    return _core.Pose2(anchor.to_parent((decision.forward_m, decision.left_m)), anchor.yaw_rad + decision.turn_rad)


class Pilot:
    """Call `goal` every 10 to 50 ms. While it `wants_decision`, ask the navigator, and hand the answer to `follow`.

    `pose_at` is a localiser's: where the pelvis was at a time, in the present odometry frame. With `open_loop`, each
    decision is a constant velocity for a fixed time, as in the paper's ablation.
    """

    def __init__(self, pose_at: Callable[[float], _core.Pose2 | None], pace: Pace, open_loop: bool = False) -> None:
        self._pose_at, self._pace, self._open_loop = pose_at, pace, open_loop
        self._leg: _ClosedLoop | _OpenLoop | None = None
        self._epoch: int | None = None
        self.status = Status.WAITING

    @property
    def wants_decision(self) -> bool:
        """Whether the navigator should be asked, with an image no older than the moment that this became true."""
        return self.status in (Status.WAITING, Status.BLOCKED)

    @property
    def way(self) -> Way | None:
        """The way that is being walked, to show."""
        return self._leg.way if isinstance(self._leg, _ClosedLoop) else None

    def follow(self, answer: Answer) -> None:
        """Take up a decision, in place of any other."""
        if answer.decision.stop:
            return self._end(Status.ARRIVED)
        self.status = Status.WALKING
        if self._open_loop:
            self._leg = _OpenLoop(answer.decision, self._pace)
        else:
            self._leg = _ClosedLoop(answer, self._pose_at, self._pace)

    def cancel(self) -> None:
        """Stand, and wait for a decision."""
        self._end(Status.WAITING)

    def goal(self, telemetry: _core.Telemetry, floor: _core.FloorSnapshot) -> _core.Goal:
        """What to tell the controller now. A decision is dropped if the robot pauses, or starts a new frame."""
        restarted, self._epoch = self._epoch not in (None, telemetry.odometry_epoch), telemetry.odometry_epoch
        if self._leg and (restarted or telemetry.paused or telemetry.mode != _core.Mode.BALANCING):
            self.cancel()
        if self._leg:
            step = self._leg.step(telemetry, floor)
            if not isinstance(step, Status):
                return step.with_arms(TUCKED_ARMS_RAD).as_piloted()
            self._end(step)
        return _core.Goal.stand().with_arms(TUCKED_ARMS_RAD).as_piloted()

    def _end(self, status: Status) -> None:
        self._leg, self.status = None, status


class _OpenLoop:
    def __init__(self, decision: Decision, pace: Pace) -> None:
        self._duration_s = max(
            math.hypot(decision.forward_m, decision.left_m) / min(_OPEN_LOOP_MPS, pace.speed_mps),
            abs(decision.turn_rad) / min(_OPEN_LOOP_RADPS, pace.turn_radps),
            1e-3,
        )
        motion = (decision.forward_m, decision.left_m, decision.turn_rad)
        self._goal = pace.limit(*(part / self._duration_s for part in motion))
        self._until_s = math.inf

    def step(self, telemetry: _core.Telemetry, _floor: _core.FloorSnapshot) -> _core.Goal | Status:
        time_s = telemetry.pose.time_s
        self._until_s = min(self._until_s, time_s + self._duration_s)
        return self._goal if time_s < self._until_s - 1e-6 else Status.WAITING


class _ClosedLoop:
    def __init__(self, answer: Answer, pose_at: Callable[[float], _core.Pose2 | None], pace: Pace) -> None:
        self._answer, self._pose_at, self._pace = answer, pose_at, pace
        self.way: Way | None = None
        self._stretch: Stretch | None = None
        self._planned_s = self._moved_s = self._halted_s = -math.inf
        self._began_s = self._near_s = self._gained_s = self._gave_up_s = self._least_left_m = math.inf
        self._facing = False

    def step(self, telemetry: _core.Telemetry, floor: _core.FloorSnapshot) -> _core.Goal | Status:
        # Asked anew each time, since a localiser may learn where the robot really was.
        anchor, time_s = self._pose_at(self._answer.capture_time_s), telemetry.pose.time_s
        if anchor is None or time_s - self._gave_up_s > _GIVE_UP_AFTER_S:
            return Status.BLOCKED
        self._began_s, self._gained_s = min(self._began_s, time_s), min(self._gained_s, time_s)
        target, here_m = target_of(self._answer.decision, anchor), telemetry.pose.pelvis_m[:2]
        if time_s - self._gained_s > _GIVE_UP_AFTER_S or time_s - self._began_s > _LONGEST_S:
            self._gave_up_s = min(self._gave_up_s, time_s)
        if self._gave_up_s < math.inf:
            self.way = Way(Polyline([here_m, here_m]))  # It still turns to the heading that was asked for.
        elif time_s - self._planned_s >= _REPLAN_S:
            last, self._planned_s = self.way, time_s
            self.way = plan_way(floor, here_m, target.to_parent((0.0, 0.0)), last)
            if last and self.way and math.dist(last.line.points_m[-1], self.way.line.points_m[-1]) > _NEAR_M:
                self._moved_s, self._near_s, self._least_left_m = time_s, math.inf, math.inf
        if self.way is None or (self._stretch and self._gave_up_s < math.inf):
            if self._stretch and striding(telemetry):
                return self._stretch.goal(self._pace.speed_mps)
            self._stretch = self._stretch if telemetry.stepping else None
            return _core.Goal.stand()

        error_m = _core.Pose2(self.way.line.points_m[-1], target.yaw_rad).to_local(here_m)
        error_rad = abs(math.remainder(target.yaw_rad - telemetry.pose.yaw_rad, math.tau))
        if not self._stretch and self._has_reached(error_m, error_rad, time_s):
            # The safe place nearest to the target may be the one from which the robot set out.
            nowhere = math.hypot(*anchor.to_local(here_m)) < _NEAR_M < min(self.way.shift_m, self._asked_m())
            return Status.BLOCKED if nowhere or self._gave_up_s < math.inf else Status.WAITING
        left_m = self.way.line.length_m + _M_PER_RAD * error_rad
        if left_m < self._least_left_m - _HEADWAY_M:
            self._least_left_m, self._gained_s = left_m, time_s
        if not self._stretch or self._stretch.is_over(self.way, telemetry):
            self._stretch = Stretch.along(self.way, telemetry)
        if self._stretch:
            self._least_left_m = max(self._least_left_m, left_m - _SETBACK_M / 2)
            return self._stretch.goal(self._pace.speed_mps)
        # A robot that is pushed, or that slides along a hazard, recovers best from a stand.
        if left_m > self._least_left_m + _SETBACK_M:
            self._least_left_m, self._halted_s = left_m, time_s
        if time_s - self._halted_s < _HALT_S and telemetry.stepping:
            return _core.Goal.stand()
        self._halted_s = -math.inf
        stalled = time_s - self._gained_s > _FACE_AFTER_S and telemetry.hold == _core.Fault.NO_SAFE_STEP
        self._facing = self._facing or stalled or self.way.line.length_m > _FACE_BEYOND_M
        return correction(committed_pose(telemetry), self.way, target.yaw_rad, self._pace, self._facing)

    def _asked_m(self) -> float:
        return math.hypot(self._answer.decision.forward_m, self._answer.decision.left_m)

    def _has_reached(self, error_m: Floats, error_rad: float, time_s: float) -> bool:
        # One bad frame can put the safe place under a robot in full stride.
        if math.hypot(*error_m) > _NEAR_M or error_rad > _NEAR_RAD or time_s - self._moved_s < _LINGER_S:
            return False
        self._near_s = min(self._near_s, time_s)
        slack = 1 + (time_s - self._near_s) / _LINGER_S
        # Stopping short would add up, phrase after phrase.
        short = self._asked_m() > 0 and error_m[0] < -_SHORT_M * slack
        return not short and math.hypot(*error_m) < _REACHED_M * slack and error_rad < _REACHED_RAD * slack
