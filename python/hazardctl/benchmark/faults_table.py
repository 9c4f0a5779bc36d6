"""Every injection: its cause, the fault that must be named, the reaction and the deadline.

Reactions and deadlines are written out here, and not read from the core, so that a change to the core shows.
"""

import signal
from dataclasses import dataclass
from math import nan
from typing import Literal

from hazardctl.benchmark import faults_camera as camera
from hazardctl.benchmark import faults_host as host
from hazardctl.benchmark import faults_robot as robot
from hazardctl.benchmark import faults_setups as setups
from hazardctl.benchmark.faults_props import TRIGGER_RADPS, rival
from hazardctl.benchmark.faults_rig import Scene
from hazardctl.benchmark.faults_robot import ANKLE_ROLL, ELBOW, KNEE, reports

Reaction = Literal["ride_out", "refuse", "wait", "stand", "hold_pose", "settle", "settle_urgently", "damp"]


@dataclass(frozen=True)
class Injection:
    """One row."""

    name: str
    cause: robot.Cause
    fault: str
    reaction: Reaction
    deadline_ms: int | None = None
    """A refusal has none. For what is ridden out, it is how long the cause lasts."""
    scene: Scene = Scene.WALKING
    setup: setups.Setup = setups.plain
    field_reports: tuple[int, ...] = ()
    relayed: bool = False
    """The loop hears of it from a thread without real-time priority."""
    races: bool = False
    """The robot's clock must outrun a thread with real-time priority."""
    kept: bool = True
    """The seconds before the stop must be in a file."""
    fatal: bool = False
    """This `hazardctl start` is of no use afterwards."""
    at_rest_s: float = 1.8
    """How long a stand may take to come to rest. It is then watched until it has paused."""

    @property
    def deadline_ticks(self) -> int | None:
        """A tick is 2 ms."""
        return self.deadline_ms and self.deadline_ms // 2


_, _STANDING, _RAMPING, _LIMP = Injection, Scene.STANDING, Scene.RAMPING, Scene.LIMP
_CAMERA, _POLICY, _TERMINAL = setups.with_camera, setups.with_fragile_policy, setups.on_terminal
_REHEARSAL, _UNPRIVILEGED = setups.rehearsal, setups.unprivileged
_NAN, _NO_ROTATION = reports("q_rad", nan, KNEE), reports("imu_wxyz", [0, 0, 0, 0])
_LEG_BITS = reports("motor_faults", 0x200, KNEE)
_POLICY_MS = 62  # Up to 20 ms until the policy is next asked, and then 40 ms overdue.

# In an order that needs few starts and armings. Deadlines that the table of faults does not give are marked "ours".
# fmt: off
INJECTIONS = [
    _("short_gap", robot.silence, "none", "ride_out", 40),
    _("few_bad_crcs", robot.bad_crc, "none", "ride_out", 20),
    _("few_nan_states", _NAN, "none", "ride_out", 20),
    _("one_bad_imu_sample", _NO_ROTATION, "none", "ride_out", 2),
    _("one_motor_fault_report", _LEG_BITS, "none", "ride_out", 2),
    _("clock_step", robot.clock_step, "none", "ride_out", 2),
    _("estop", host.estop, "estop", "damp", 4),
    _("stale_lease", host.stale_lease, "none", "ride_out", 2, _STANDING),
    _("program_dead", host.program_dies, "command_lapsed", "stand", 200, _STANDING, relayed=True),
    _("sticks_against_program", host.sticks_against_program, "sticks_took_over", "wait", 4, _STANDING, kept=False),
    _("remote_silent", robot.remote_off, "remote_silent", "stand", 3000, _STANDING),
    _("console_silent", host.console_killed, "console_silent", "stand", 300),
    _("console_estop", host.console_estop, "console_estop", "damp", 4),
    _("feet_unloaded", host.nothing, "feet_unloaded", "refuse", None, Scene.HANGING),
    _("sticks_held", host.sticks_held, "sticks_held", "refuse", None, Scene.LOWERED),
    _("not_upright", robot.tilted, "not_upright", "refuse", None, _LIMP),
    _("no_foot_loaded", robot.light_on_its_feet, "estimate_invalid", "stand", 4, _STANDING, field_reports=(17,)),
    _("slope", robot.slope, "slope", "stand", 3000, at_rest_s=3),  # Ours.
    _("lifted", robot.lift, "lifted", "hold_pose", 500),
    _("l2_and_b_together", host.presses("L2+B"), "remote_estop", "damp", 4),
    _("l2_then_b", host.presses("L2", "L2+B"), "remote_estop", "damp", 4),
    _("b_then_l2", host.presses("B", "L2+B"), "remote_estop", "damp", 4, _RAMPING),
    _("l2_b_with_control_frozen", host.remote_estop_with_control_frozen, "remote_estop", "damp", 4),
    _("states_missing", robot.silence, "state_lost", "damp", 100),
    _("states_frozen", robot.frozen_state, "state_lost", "damp", 100),
    _("states_nan", _NAN, "state_lost", "damp", 100),
    _("states_bad_crc", robot.bad_crc, "state_lost", "damp", 100),
    _("imu_no_rotation", _NO_ROTATION, "imu_implausible", "damp", 4),
    _("gyro_saturated", reports("gyro_radps", 8.7, 1), "imu_implausible", "damp", 4, _RAMPING),
    _("falling", robot.fall, "falling", "damp", 4),
    _("leg_motor_fault", _LEG_BITS, "leg_motor_fault", "damp", 10, field_reports=(19,)),
    _("leg_encoder_fault", reports("q_rad", 0.9, ANKLE_ROLL), "leg_motor_fault", "damp", 10),
    _("stop", host.stop, "stop", "settle", 4),
    _("select", host.presses("select"), "stop", "settle", 4),
    _("disk_full", host.disk_full, "stop", "settle", 4, kept=False),
    _("arm_motor_fault", reports("motor_faults", 1, ELBOW), "motor_fault", "settle", 10),  # Ours.
    _("winding_overheated", reports("winding_c", 120, 0), "motor_overheated", "settle_urgently", 1000,
      field_reports=(19,)),
    _("battery_low", reports("battery_percent", 21), "battery_low", "settle", 1000),
    _("battery_empty", reports("battery_percent", 9), "battery_empty", "settle_urgently", 1000),
    _("excess_torque", robot.caught_wrist, "excess_torque", "settle_urgently", 1000),
    _("variant_changes", reports("mode_machine", 4), "wrong_robot", "settle_urgently", 2),
    _("second_writer", host.rival_briefly, "rival_writer", "settle_urgently", 6, field_reports=(2,), relayed=True),
    _("overruns", host.stutter, "overruns", "stand", 1000),
    _("overruns_persist", host.stutter, "overruns_persist", "settle_urgently", 4000),  # Ours.
    _("control_killed", host.control_killed, "controller_lost", "damp", 50, field_reports=(22,), fatal=True),

    _("policy_nan", robot.shoulders_report(TRIGGER_RADPS), "policy_replaced", "stand", _POLICY_MS, setup=_POLICY),
    _("policy_late", robot.shoulders_report(-TRIGGER_RADPS), "policy_replaced", "stand", _POLICY_MS, setup=_POLICY,
      races=True),
    _("sigint", host.signalled(signal.SIGINT), "terminated", "settle", 4, setup=_POLICY, kept=False, fatal=True),

    _("output_blocked", host.output_blocked, "none", "ride_out", 300, _STANDING, _TERMINAL, (12,)),
    _("terminal_lost", host.terminal_lost, "none", "ride_out", 300, _STANDING, _TERMINAL, (12,)),
    _("sigterm", host.signalled(signal.SIGTERM), "terminated", "settle", 4, setup=_TERMINAL, kept=False, fatal=True),

    _("unseen_ground", camera.unseen_ground, "no_safe_step", "wait", 5000, _LIMP, _CAMERA, kept=False),  # Ours.
    _("camera_lags", camera.has(lag_s=0.7, awaits_map=False), "map_stale", "stand", 300, setup=_CAMERA),
    _("camera_stops", camera.has(films=False), "camera_frozen", "stand", 1100, setup=_CAMERA),
    _("lens_covered", camera.has(sees=False), "camera_covered", "stand", 300, setup=_CAMERA),
    _("intruder", camera.intruder, "intruder", "stand", 300, setup=_CAMERA),  # Ours.
    _("camera_unplugged", camera.taken(""), "camera_unplugged", "stand", 300, setup=_CAMERA),
    _("camera_busy", camera.taken("busy"), "camera_busy", "stand", 300, _STANDING, _CAMERA, (23,), relayed=True),
    _("holder_bumped", camera.holder_bumped, "camera_moved", "stand", 1500, _LIMP, _CAMERA),  # Ours.
    _("camera_without_colour", camera.swapped("colourless", "camera_colourless"), "camera_colourless", "stand", 2,
      _LIMP, _CAMERA),
    _("wrong_calibration", camera.swapped("other", "camera_uncalibrated"), "camera_uncalibrated", "stand", 2,
      _LIMP, _CAMERA),
    _("perception_killed", host.perception_killed, "perception_lost", "stand", 200, setup=_CAMERA,
      relayed=True, fatal=True),

    _("no_operator", host.nothing, "no_operator", "refuse", None, Scene.PASSIVE, _REHEARSAL),
    _("not_hanging", robot.standing_on_its_own, "not_hanging", "refuse", None, Scene.PASSIVE, _REHEARSAL, (1,)),
    _("motion_service_silent", host.service_silent, "motion_service", "refuse", None, Scene.PASSIVE, _REHEARSAL, (1,)),
    _("second_writer_at_arming", rival, "rival_writer", "refuse", None, _LIMP, _REHEARSAL, (1, 2)),
    _("fault_bits_at_arming", _LEG_BITS, "leg_motor_fault", "refuse", None, _LIMP, _REHEARSAL, (19,)),
    _("xyzw_quaternion", robot.xyzw, "imu_inconsistent", "refuse", None, _LIMP, _REHEARSAL, (15,)),
    _("sensors_frozen", robot.frozen_sensors, "state_lost", "damp", 100, _RAMPING, _REHEARSAL),
    _("commands_ignored", robot.commands_ignored, "not_responding", "damp", 2010, _LIMP, _REHEARSAL, (3,)),  # Ours.
    _("ankle_heats", robot.heating, "motor_hot", "settle", 1000, setup=_REHEARSAL, field_reports=(20,)),

    _("no_realtime", host.nothing, "no_realtime", "refuse", None, _LIMP, _UNPRIVILEGED),
    _("fast_clock", robot.fast_clock, "bad_clock", "refuse", None, _LIMP, _UNPRIVILEGED),

    _("control_frozen_and_thawed", host.control_frozen, "controller_lost", "damp", 50, fatal=True),
    _("guard_killed", host.guard_killed, "guard_lost", "stand", 200, fatal=True),  # Ours.
]
# fmt: on

NOT_INJECTED = {
    "policy_failed": "The shipped policy sees only bounded values and carries a checksum, so no input makes it fail.",
    "damp_requested": "Only the control process raises it, as it shuts its own loop down after the robot has settled.",
    "computer or cable lost": "What the motors do without commands is up to Unitree's firmware; measure it on a hoist.",
    "step of the computer's clock": "It would disturb every other program here. The loop reads only the monotonic "
    "clock; clock_step steps the robot's.",
}
"""Why, by the fault's name where it has one."""
