"""The robot that the footstep policy trains on: only the joints and shapes that matter to walking, for speed."""

from pathlib import Path

import mujoco
import numpy as np

from hazardctl import _core
from hazardctl.sim.robot_file import is_locked
from hazardctl.sim.robot_model import FOOT_LINKS, JOINT_NAMES, add_motors, robot_spec

# The policy's joints, and the waist's two that sway under the trunk's weight.
_MOVING = {*_core.ACTED_JOINTS, JOINT_NAMES.index("waist_roll_joint"), JOINT_NAMES.index("waist_pitch_joint")}
_RAIL_HEEL_M, _RAIL_TOE_M = (-0.048, 0.018), (0.12, 0.024)  # A sole is two rails, one along each side.
_RAIL_RADIUS_M = 0.014
_BLOCK_HALF_SIZE_M = 0.35  # The most that the core sends.
_UNPAIRED_CAPSULE = {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "contype": 0, "conaffinity": 0}


def reduced_model(
    policy: _core.FootstepSpec | _core.VelocitySpec,
    tick_s: float,
    robot_file: Path | None = None,
    all_joints: bool = False,
) -> mujoco.MjModel:
    """The robot with its idle joints frozen and plain soles. Each foot has a few blocks of ground to move about."""
    spec = robot_spec(robot_file)
    for index, name in enumerate(JOINT_NAMES):
        joint = spec.joint(name)
        if is_locked(joint):
            spec.delete(joint)
        elif index not in _MOVING and not all_joints:
            _freeze(spec, joint, policy.default_pose_rad[index])
    for element in [*spec.excludes, *spec.geoms, *spec.meshes]:
        spec.delete(element)

    for side, link in zip(("left", "right"), FOOT_LINKS, strict=True):
        _add_limb(spec.body(f"{side}_hip_yaw_link"), f"{side}_thigh")
        _add_limb(spec.body(f"{side}_knee_link"), f"{side}_shin")
        foot = spec.body(link)
        _add_sole(spec, foot, side)
        foot.add_geom(name=f"{side}_foot", size=(0.035, 0, 0), fromto=(-0.03, 0, 0, 0.11, 0, 0), **_UNPAIRED_CAPSULE)
    for part in ("thigh", "shin", "foot"):
        spec.add_pair(geomname1=f"left_{part}", geomname2=f"right_{part}")

    add_motors(spec)
    spec.compiler.fusestatic = True
    # Perturbations act on the torso. Above a locked waist, it is fused away unless something names it.
    spec.add_exclude(bodyname1="pelvis", bodyname2="torso_link")
    spec.option.timestep = tick_s
    spec.option.iterations, spec.option.ls_iterations, spec.option.tolerance = 5, 6, 1e-4
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE | mujoco.mjtDisableBit.mjDSBL_ISLAND
    return spec.compile()


def _freeze(spec: mujoco.MjSpec, joint: mujoco.MjsJoint, angle_rad: float) -> None:
    body, turn, frozen, before_m, after_m = joint.parent, np.zeros(4), np.zeros(4), np.zeros(3), np.zeros(3)
    mujoco.mju_axisAngle2Quat(turn, joint.axis, angle_rad - joint.ref)
    mujoco.mju_mulQuat(frozen, body.quat, turn)
    # A file may anchor a joint away from its body's origin.
    mujoco.mju_rotVecQuat(before_m, joint.pos, body.quat)
    mujoco.mju_rotVecQuat(after_m, joint.pos, frozen)
    body.pos, body.quat = body.pos + (before_m - after_m), frozen
    spec.delete(joint)


def _add_limb(body: mujoco.MjsBody, name: str) -> None:
    capsule = next(capsule for capsule in _core.CAPSULES if _core.LINKS[capsule.link].name == body.name)
    body.add_geom(
        name=name, size=(capsule.radius_m, 0, 0), fromto=[*capsule.from_m, *capsule.to_m], **_UNPAIRED_CAPSULE
    )


def _add_sole(spec: mujoco.MjSpec, foot: mujoco.MjsBody, side: str) -> None:
    height_m = _core.SOLE_IN_FOOT_M[2] + _RAIL_RADIUS_M
    rails = [
        foot.add_geom(
            name=f"{side}_rail_{sign}",
            size=(_RAIL_RADIUS_M, 0, 0),
            fromto=[value for x_m, y_m in (_RAIL_HEEL_M, _RAIL_TOE_M) for value in (x_m, sign * y_m, height_m)],
            **_UNPAIRED_CAPSULE,
        )
        for sign in (-1, 1)
    ]
    for index in range(_core.BLOCKS_PER_FOOT):
        block = spec.worldbody.add_geom(name=f"{side}_block_{index}", type=mujoco.mjtGeom.mjGEOM_BOX, pos=(0, 0, -9))
        block.size, block.contype, block.conaffinity = [_BLOCK_HALF_SIZE_M] * 3, 0, 0
        for rail in rails:
            spec.add_pair(geomname1=rail.name, geomname2=block.name)
