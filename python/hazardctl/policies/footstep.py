"""What a footstep policy's file says of itself."""

from __future__ import annotations

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from hazardctl import _core
from hazardctl.policies.description import JOINT_NAMES, Drive

WITH_29_JOINTS = sorted(v.mode_machine for v in _core.VARIANTS if v.has_legs and v.has_joint(len(JOINT_NAMES) - 1))


class JointSettings(Drive):
    """One joint's drive. Its target is the gait's reference plus the action times the scale."""

    action_scale_rad: Annotated[float, Field(ge=0, le=1)]


class FootstepDescription(BaseModel):
    """All that the policy was trained with."""

    format_version: Literal[1]
    kind: Literal["footstep"]
    rate_hz: float
    imu_frame: Literal["pelvis"]
    mode_machines: list[int]
    joints: dict[str, JointSettings]
    action_joints: list[str]
    observation_terms: list[tuple[str, int]]
    samples: int

    @classmethod
    def of(cls, spec: _core.FootstepSpec, samples: int, mode_machines: list[int] | None = None) -> FootstepDescription:
        """Describe a policy trained against this release's core, by default on every 29-joint revision."""
        columns = zip(JOINT_NAMES, spec.kp, spec.kd, spec.default_pose_rad, spec.action_scale_rad, strict=True)
        return cls(
            format_version=1,
            kind="footstep",
            rate_hz=1 / _core.POLICY_PERIOD_S,
            imu_frame="pelvis",
            mode_machines=mode_machines or WITH_29_JOINTS,
            joints={
                name: JointSettings(kp=kp, kd=kd, default_rad=default, action_scale_rad=scale)
                for name, kp, kd, default, scale in columns
            },
            action_joints=[JOINT_NAMES[index] for index in _core.ACTED_JOINTS],
            observation_terms=_core.observation_terms(),
            samples=samples,
        )

    @property
    def input_size(self) -> int:
        """How many values the network takes."""
        return sum(size for _, size in self.observation_terms)

    @property
    def output_size(self) -> int:
        """How many it gives."""
        return _core.ACTION_SIZE

    @property
    def action_scales_rad(self) -> dict[str, float]:
        """For each joint that the network drives."""
        return {name: self.joints[name].action_scale_rad for name in self.action_joints}

    def check_against_core(self) -> None:
        """Raise ValueError unless this release provides what the policy was trained with."""
        expected = self.of(_core.FootstepSpec(), 0)
        # Terms are only ever added at the end, so an older policy reads the first ones.
        del expected.observation_terms[max(len(self.observation_terms), 1) :]
        for field in ("rate_hz", "action_joints", "observation_terms"):
            if getattr(self, field) != getattr(expected, field):
                raise ValueError(f"it was trained with other {field} than this release provides")
        if missing := [name for name in JOINT_NAMES if name not in self.joints]:
            raise ValueError(f"it has no settings for {missing[0]}")

    def spec(self) -> _core.FootstepSpec:
        """The settings in the core's joint order."""
        spec = _core.FootstepSpec()
        joints = [self.joints[name] for name in JOINT_NAMES]
        spec.kp, spec.kd, spec.default_pose_rad, spec.action_scale_rad = np.transpose(
            [(joint.kp, joint.kd, joint.default_rad, joint.action_scale_rad) for joint in joints]
        )
        return spec
