"""AME's rewards for walking, and the paper's two for stepping over hazards."""

import numpy as np

from hazardctl import _core
from hazardctl.policies.description import JOINT_NAMES
from hazardctl.training.robot_batch import RobotBatch
from hazardctl.training.step_over import Feet, Floats, clearance_reward, descent_penalty

WEIGHTS = {
    "velocity": (2, 2),
    "yaw_rate": (3, 3),
    "rocking": (-0.05, -0.05),
    "torque": (-1.5e-7, -1.5e-7),
    "joint_acceleration": (-1.25e-7, -1.25e-7),
    "joint_speed": (-0.001, -0.001),
    "position_limits": (-1, -1),
    "torque_limits": (-0.01, -0.05),
    "action_rate": (-0.01, -0.05),
    "tilt": (-2, -5),
    "air_time": (0.25, 0.5),
    "air_time_variance": (-0.7, -2),
    "slide": (-0.1, -0.3),
    "stumble": (-2, -5),
    "feet_near": (-1, -5),
    "coordination": (-0.2, -0.5),
    "hip_deviation": (-0.1, -0.1),
    "arm_deviation": (-0.3, -0.3),
    "waist_deviation": (-1, -1),
    "step_over": (2, 2),  # The paper gives no weights for these two.
    "descent": (-2, -2),
}
"""Per second, in AME's first stage and in its second, which has the perturbations."""
TERMINATION = -200.0

_STEP_S = _core.POLICY_PERIOD_S
_TRACKING_WIDTH = 0.25
_MAX_AIR_S, _MAX_COMPARED_S = 0.6, 0.5
_FEET_NEAR_M = 0.2
_LIMITS_RAD = np.transpose([(joint.lower_rad, joint.upper_rad) for joint in _core.JOINTS])
_SOFT_LIMIT = 0.9


def _joints(*parts: str) -> list[int]:
    return [index for index, name in enumerate(JOINT_NAMES) if any(part in name for part in parts)]


_HIPS, _ARMS, _WAIST = _joints("hip_yaw", "hip_roll"), _joints("shoulder", "elbow", "wrist"), _joints("waist")
_HIP_PITCHES, _OPPOSITE_SHOULDERS = _joints("hip_pitch"), _joints("shoulder_pitch")[::-1]


class Rewards:
    """Follows a batch of robots from step to step."""

    def __init__(self, world: RobotBatch, perturbed: bool) -> None:
        self._world, self._weights = world, {name: pair[perturbed] for name, pair in WEIGHTS.items()}
        robots = len(world.robots.endings)
        self._actions, self._dq_radps = np.zeros((2, robots, len(JOINT_NAMES)))
        self._swinging = np.zeros((robots, 2), bool)
        self._since_change_s = np.zeros((robots, 2))
        self._last_spells_s = np.zeros((2, robots, 2))  # On the ground, and in the air.
        self._paid = np.zeros(robots)

    def pay(self, commands: Floats, actions: Floats) -> tuple[Floats, dict[str, float]]:
        """Each robot's reward for the step just taken, and each term's mean per second."""
        endings = self._world.robots.endings
        ended = endings != int(_core.Ending.NONE)
        terms = self._body_terms(commands, actions) | self._foot_terms(self._world.feet(), commands)
        weighted = {name: self._weights[name] * term for name, term in terms.items()}
        # A robot whose episode has ended has been reset already, so it is paid as for the step before.
        self._paid = np.where(ended, self._paid, _STEP_S * sum(weighted.values()))
        self._actions[ended] = self._since_change_s[ended] = self._last_spells_s[:, ended] = 0
        means = {name: float((term * ~ended).mean()) for name, term in weighted.items()}
        return self._paid + _STEP_S * TERMINATION * (endings >= int(_core.Ending.FALL)), means

    def _body_terms(self, commands: Floats, actions: Floats) -> dict[str, Floats]:
        truth = self._world.truth()
        w, x, y, z = truth.base_pose[:, 3:].T
        spin_radps, offsets_rad = truth.base_velocity[:, 3:], truth.q_rad - self._world.spec.default_pose_rad
        up = np.stack([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)], 1)  # In the pelvis.
        past_limits_rad = np.abs(truth.q_rad - _LIMITS_RAD.mean(0)) - _SOFT_LIMIT * np.ptp(_LIMITS_RAD, axis=0) / 2
        terms = {
            "velocity": np.exp(-_squares((truth.heading_velocity_mps()[:, :2] - commands[:, :2]) / _TRACKING_WIDTH)),
            "yaw_rate": np.exp(-((((spin_radps * up).sum(1) - commands[:, 2]) / _TRACKING_WIDTH) ** 2)),
            "rocking": _squares(spin_radps[:, :2]),
            "torque": _squares(truth.torque_nm),
            "joint_acceleration": _squares((truth.dq_radps - self._dq_radps) / _STEP_S),
            "joint_speed": _squares(truth.dq_radps),
            "position_limits": past_limits_rad.clip(0).sum(1),
            "torque_limits": np.abs(truth.asked_torque_nm - truth.torque_nm).sum(1),
            "action_rate": _squares(actions - self._actions),
            "tilt": _squares(up[:, :2]),
            "coordination": _squares(offsets_rad[:, _HIP_PITCHES] - offsets_rad[:, _OPPOSITE_SHOULDERS]) / 2,
            "hip_deviation": np.abs(offsets_rad[:, _HIPS]).sum(1),
            "arm_deviation": np.abs(offsets_rad[:, _ARMS]).sum(1),
            "waist_deviation": np.abs(offsets_rad[:, _WAIST]).sum(1),
        }
        self._actions, self._dq_radps = actions.copy(), truth.dq_radps
        return terms

    def _foot_terms(self, feet: Feet, commands: Floats) -> dict[str, Floats]:
        changed = feet.swinging != self._swinging
        for swung, spells_s in enumerate(self._last_spells_s):
            np.copyto(spells_s, self._since_change_s, where=changed & (self._swinging == swung))
        self._swinging, self._since_change_s = feet.swinging, np.where(changed, 0, self._since_change_s) + _STEP_S
        on_one_foot = (feet.swinging.sum(1) == 1) & (np.hypot(*commands[:, :2].T) > 0.1)
        apart_m = np.linalg.norm(np.diff([feet.x_m, feet.y_m, feet.z_m])[..., 0], axis=0)
        command_norm = np.linalg.norm(commands, axis=1)
        return {
            "air_time": self._since_change_s.min(1).clip(max=_MAX_AIR_S) * on_one_foot,
            "air_time_variance": self._last_spells_s.clip(max=_MAX_COMPARED_S).var(axis=2, ddof=1).sum(0),
            "slide": (feet.speed_mps * ~feet.swinging).sum(1),
            "stumble": feet.stumbles.max(1),
            "feet_near": (_FEET_NEAR_M - apart_m).clip(0),
            "step_over": clearance_reward(feet, command_norm),
            "descent": descent_penalty(feet, command_norm),
        }


def _squares(values: Floats) -> Floats:
    return np.asarray((values**2).sum(axis=1))
