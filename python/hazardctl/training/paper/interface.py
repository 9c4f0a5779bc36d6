"""The paper's 96 inputs and 29 actions (its equations 2 and 3), for our robot's drives or for AME's."""

import numpy as np

from hazardctl import _core
from hazardctl.policies.description import JOINT_NAMES, PARTS, Action, CommandRanges, Drive, Term, Value
from hazardctl.policies.footstep import WITH_29_JOINTS
from hazardctl.policies.sighted import SightedDescription

PROPRIO_SIZE, ACTION_SIZE = 96, 29
COMMAND = slice(6, 9)
ACTION_SCALE_RAD = 0.25

_TERMS = ("gyro", "gravity", "command", "joint_offset", "joint_speed", "last_action")
_AME_SCALES = (0.2, 1, 1, 1, 0.05, 1)
_OWN_SCALES = (0.8, 5, 4, 4, 0.25, 0.8)  # Each to about unit size, which a short training needs.
_ISAAC_INDICES = [0, 3, 6, 9, 13, 17, 1, 4, 7, 10, 14, 18, 2, 5, 8]  # Of each of the SDK's joints: legs and waist,
_ISAAC_INDICES += [11, 15, 19, 21, 23, 25, 27, 12, 16, 20, 22, 24, 26, 28]  # then arms.
_AME_GAINS = {"hip": (100, 2), "knee": (150, 4), "ankle": (40, 2), "waist_yaw": (200, 5), "waist": (40, 5)}
_AME_ARM_GAINS = (40, 10)
_AME_POSE_RAD = {"hip_pitch": -0.1, "knee": 0.3, "ankle_pitch": -0.2, "shoulder_pitch": 0.3, "elbow": 0.97}
_AME_POSE_RAD |= {"left_shoulder_roll": 0.25, "right_shoulder_roll": -0.25}
_AME_POSE_RAD |= {"left_wrist_roll": 0.15, "right_wrist_roll": -0.15}


def own_interface() -> SightedDescription:
    """With the footstep policy's gains and pose, so that its targets can be imitated as they are."""
    spec = _core.FootstepSpec()
    columns = zip(JOINT_NAMES, spec.kp, spec.kd, spec.default_pose_rad, strict=True)
    drives = {name: Drive(kp=kp, kd=kd, default_rad=default_rad) for name, kp, kd, default_rad in columns}
    ranges = CommandRanges(forward_mps=(-0.4, 0.7), left_mps=(-0.25, 0.25), turn_radps=(-0.8, 0.8))
    return _describe(drives, JOINT_NAMES, _OWN_SCALES, ranges)


def ame_interface() -> SightedDescription:
    """As the AME walker for the G1 was trained, with joints in Isaac's order."""
    drives = {}
    for name in JOINT_NAMES:
        kp, kd = next((gains for part, gains in _AME_GAINS.items() if part in name), _AME_ARM_GAINS)
        default_rad = next((angle_rad for part, angle_rad in _AME_POSE_RAD.items() if part in name), 0)
        drives[name] = Drive(kp=kp, kd=kd, default_rad=default_rad)
    ranges = CommandRanges(forward_mps=(0, 1.5), left_mps=(0, 0), turn_radps=(-1, 1))
    return _describe(drives, [JOINT_NAMES[index] for index in np.argsort(_ISAAC_INDICES)], _AME_SCALES, ranges)


def command_scale(interface: SightedDescription) -> float:
    """What the command is multiplied by before the network sees it."""
    return interface.observation_terms[_TERMS.index("command")].values[0].scale


def _describe(
    drives: dict[str, Drive], joints: list[str], scales: tuple[float, ...], ranges: CommandRanges
) -> SightedDescription:
    parts = PARTS | dict.fromkeys(_TERMS[3:], joints)
    return SightedDescription(
        format_version=1,
        kind="teacher",
        samples=0,
        rate_hz=1 / _core.POLICY_PERIOD_S,
        imu_frame="pelvis",
        mode_machines=WITH_29_JOINTS,
        joints=drives,
        actions=[
            Action(joint=name, scale_rad=ACTION_SCALE_RAD, offset_rad=drives[name].default_rad) for name in joints
        ],
        observation_terms=[
            Term(name=name, values=[Value(signal=name, part=part, scale=scale) for part in parts[name]])
            for name, scale in zip(_TERMS, scales, strict=True)
        ],
        history_order="by_term",
        gait=None,
        command_ranges=ranges,
        notes=[],
    )
