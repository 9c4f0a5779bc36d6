"""Reads someone else's MJCF file of a G1.

The file is compiled as it stands, and only the robot's bodies, joints and shapes are copied out. So its defaults,
actuators, scenery and solver settings cannot change the benchmark.
"""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

import mujoco
import numpy as np

from hazardctl import _core
from hazardctl.errors import InputError
from hazardctl.sim.robot_shapes import copy_shapes

_REMEDY = "give an MJCF file of the 29-joint G1, such as Unitree's g1_29dof.xml"
_LINK_TOLERANCE_M = 0.03  # The G1's revisions differ by up to 2 cm at the waist.
_TURN_TOLERANCE_RAD = 0.1


def read_robot(path: Path) -> mujoco.MjSpec:
    """The file's robot, with our names for its links and its joints in the order of Unitree's SDK.

    Further joints, such as fingers, are fixed. Files with large meshes take seconds, so the last one is remembered.
    """
    try:
        changed_ns = path.stat().st_mtime_ns
    except OSError as error:
        raise InputError(f"cannot read robot model {path}: {error.strerror}; {_REMEDY}") from error
    return _read(path.resolve(), changed_ns).copy()


@lru_cache(maxsize=1)
def _read(path: Path, _changed_ns: int) -> mujoco.MjSpec:
    if path.suffix != ".xml":
        raise InputError(f"the name of robot model {path} does not end in .xml; {_REMEDY}")
    try:
        source = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise InputError(f"cannot load robot model {path} ({_one_line(error)}); {_REMEDY}, with its meshes") from error
    try:
        links = _find_links(source)
        _check_kinematics(source, links)
    except ValueError as error:
        raise InputError(f"robot model {path} {error}; {_REMEDY}") from None
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    bodies = _copy_bodies(source, links, spec)
    copy_shapes(source, bodies, spec)
    try:
        model = spec.compile()
    except ValueError as error:
        raise InputError(f"the robot in {path} cannot be simulated alone ({_one_line(error)}); {_REMEDY}") from error
    _check_soles(path, model)
    _exclude_overlaps(source, bodies, spec, model)
    return spec


def _one_line(error: ValueError) -> str:
    return " ".join(str(error).split())


def _find_links(source: mujoco.MjModel) -> list[int]:
    """The file's body for each of the core's links."""
    names = {source.joint(joint).name for joint in range(source.njnt)}
    if missing := [joint.name for joint in _core.JOINTS if joint.name not in names]:
        listed = ", ".join(missing[:3]) + (", ..." if len(missing) > 3 else "")
        raise ValueError(f"lacks {len(missing)} of the {len(_core.JOINTS)} joints ({listed})")
    links = [int(source.joint(joint.name).bodyid[0]) for joint in _core.JOINTS]
    links.insert(0, _link_above(source, links[0], links))
    for index, joint in enumerate(_core.JOINTS, 1):
        parent = _core.LINKS[index].parent
        if links.count(links[index]) > 1 or _link_above(source, links[index], links) != links[parent]:
            raise ValueError(f"does not have {joint.name} on a body of its own below {_core.LINKS[parent].name}")
    return links


def _link_above(source: mujoco.MjModel, body: int, links: list[int]) -> int:
    """The nearest of `links` above a body, or else the body that the robot hangs on."""
    body = int(source.body_parentid[body])
    while body not in links and source.body_parentid[body] and source.body_jntnum[body] == 0:
        body = int(source.body_parentid[body])
    return body


def _check_kinematics(source: mujoco.MjModel, links: list[int]) -> None:
    """The controller's own model of the legs must hold for this robot."""
    data = mujoco.MjData(source)
    for joint in _core.JOINTS:
        found = source.joint(joint.name)
        if found.type[0] != mujoco.mjtJoint.mjJNT_HINGE or found.axis[joint.axis] < np.cos(_TURN_TOLERANCE_RAD):
            raise ValueError(f"has {joint.name} along {found.axis.round(2)}, not as a hinge about +{'xyz'[joint.axis]}")
        data.joint(joint.name).qpos = 0
    mujoco.mj_kinematics(source, data)
    for link, joint, body in zip(_core.LINKS[1:], _core.JOINTS, links[1:], strict=True):
        parent, quat, turn_rad = data.body(links[link.parent]), np.empty(4), np.empty(3)
        parent_from_world = parent.xmat.reshape(3, 3).T
        off_m = np.linalg.norm(
            parent_from_world @ (data.joint(joint.name).xanchor - parent.xpos) - link.position_in_parent_m
        )
        if off_m > _LINK_TOLERANCE_M:
            raise ValueError(f"has {joint.name} {off_m:.3f} m from a G1's, and the limit is {_LINK_TOLERANCE_M} m")
        mujoco.mju_mat2Quat(quat, (parent_from_world @ data.xmat[body].reshape(3, 3)).ravel())
        mujoco.mju_subQuat(turn_rad, quat, np.array(link.rotation_in_parent))
        if (off_rad := np.linalg.norm(turn_rad)) > _TURN_TOLERANCE_RAD:
            raise ValueError(
                f"has {link.name} turned {off_rad:.2f} rad from a G1's, and the limit is {_TURN_TOLERANCE_RAD} rad"
            )


def _copy_bodies(source: mujoco.MjModel, links: list[int], spec: mujoco.MjSpec) -> dict[int, mujoco.MjsBody]:
    """Our body for each of the robot's in the file. MuJoCo numbers joints in the order that links are added here."""
    bodies: dict[int, mujoco.MjsBody] = {}

    def copy(index: int) -> mujoco.MjsBody:
        if index not in bodies:
            found = source.body(index)
            parent = spec.worldbody if index == links[0] else copy(int(found.parentid[0]))
            name = _core.LINKS[links.index(index)].name if index in links else f"part_{index}"
            body = bodies[index] = parent.add_body(name=name, pos=found.pos, quat=found.quat)
            body.mass, body.ipos, body.iquat, body.inertia = found.mass[0], found.ipos, found.iquat, found.inertia
            body.explicitinertial = True
        return bodies[index]

    copy(links[0]).add_freejoint()
    for joint, index in zip(_core.JOINTS, links[1:], strict=True):
        found = source.joint(joint.name)
        copy(index).add_joint(
            name=joint.name,
            pos=found.pos,
            axis=found.axis,
            ref=found.qpos0[0],
            range=found.range if found.limited[0] else (joint.lower_rad, joint.upper_rad),
            # Some files leave the motors' inertia to their own programs, and without it the wrists shake.
            armature=found.armature[0] or joint.armature_kgm2,
            damping=found.damping[0],
            frictionloss=found.frictionloss[0],
        )
    for index in range(links[0] + 1, source.nbody):
        if source.body_parentid[index] in bodies:
            copy(index)
    return bodies


def _check_soles(path: Path, model: mujoco.MjModel) -> None:
    for link in _core.LINKS:
        of_link = model.body_weldid[model.geom_bodyid] == model.body(link.name).id
        if link.name.endswith("ankle_roll_link") and not model.geom_contype[of_link].any():
            raise InputError(f"robot model {path} has no shape on {link.name} that collides; give its sole a contype")


def _exclude_overlaps(
    source: mujoco.MjModel, bodies: dict[int, mujoco.MjsBody], spec: mujoco.MjSpec, model: mujoco.MjModel
) -> None:
    """The robot collides with itself, but for the pairs that the file excludes and those that overlap as it stands."""
    excluded = [divmod(int(signature), 1 << 16) for signature in source.exclude_signature]
    pairs = {frozenset(bodies[body].name for body in pair) for pair in excluded if set(pair) <= set(bodies)}
    data = mujoco.MjData(model)
    data.qpos[7:] = _core.FootstepSpec().default_pose_rad
    mujoco.mj_fwdPosition(model, data)
    pairs |= {frozenset(model.body(body).name for body in model.geom_bodyid[geoms]) for geoms in data.contact.geom}
    for first, second in sorted(map(sorted, pairs)):
        spec.add_exclude(bodyname1=first, bodyname2=second)
