"""Reads a compiled MuJoCo model out as plain figures, so that Isaac Sim gets the very robot and scene that it holds."""

from dataclasses import replace

import mujoco
import numpy as np

from hazardctl.errors import InputError
from hazardctl.images import encode_png
from hazardctl.sim.appearance import illuminances, linear
from hazardctl.sim.ground import HIDDEN_GROUP
from hazardctl.sim.isaac.world import Backdrop, Floats, Hinge, Light, Link, Look, Mechanics, Mesh, Pose, Scenery, Shape

_KINDS = ("plane", "sphere", "capsule", "cylinder", "box", "mesh")
_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)
_SCANNED = "scan_"
_QUAD = np.array([(-1, 1), (1, 1), (1, -1), (-1, -1)])
# For each face of a cube's texture: its normal, and the directions of the image's columns and rows.
_FACES = np.array(
    [
        [(1, 0, 0), (0, 0, -1), (0, -1, 0)],
        [(-1, 0, 0), (0, 0, 1), (0, -1, 0)],
        [(0, 1, 0), (1, 0, 0), (0, 0, 1)],
        [(0, -1, 0), (1, 0, 0), (0, 0, -1)],
        [(0, 0, 1), (1, 0, 0), (0, -1, 0)],
        [(0, 0, -1), (-1, 0, 0), (0, -1, 0)],
    ]
)


def link_bodies(model: mujoco.MjModel) -> list[int]:
    """The bodies with a joint. Each other is part of the link above it, or of the scene."""
    return model.jnt_bodyid.tolist()


def pose_of(position_m: Floats, rotation: Floats) -> Pose:
    """From a position and a rotation matrix."""
    pose = np.concatenate([position_m, np.empty(4)])
    mujoco.mju_mat2Quat(pose[3:], rotation.ravel())
    return pose


def mechanics(model: mujoco.MjModel) -> Mechanics:
    """The robot must be all that moves."""
    data = _at_zero(model)
    shapes = [
        replace(_shape(model, data, geom), friction=float(model.geom_friction[geom, 0]))
        for geom in np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist()
    ]
    pairs = (model.body_weldid[list(divmod(int(signature), 1 << 16))] for signature in model.exclude_signature)
    excluded = [(model.body(one).name, model.body(other).name) for one, other in pairs if one != other]
    links = [_link(model, data, body) for body in link_bodies(model)]
    return Mechanics(links, shapes, excluded, -float(model.opt.gravity[2]), model.opt.timestep)


def scenery(model: mujoco.MjModel, backdrop: Backdrop | None) -> Scenery:
    """A backdrop is drawn from its own file, in place of the model's bare copy of its triangles."""
    data, shapes, textures = _at_zero(model), [], {}
    for geom in np.flatnonzero(model.geom_group < HIDDEN_GROUP).tolist():
        if backdrop and model.geom(geom).name.startswith(_SCANNED):
            continue
        shape, look = _shape(model, data, geom), _look(model, geom)
        if look.texture is not None and look.texture not in textures:
            textures[look.texture] = _png(model, look.texture)
        if shape.kind == "plane":
            shape = replace(shape, kind="mesh", mesh=_faces(_FACES[4:5], shape.size_m * (1, 1, 0), strips=1))
        elif shape.kind == "box" and look.texture is not None:
            is_cube = model.tex_type[look.texture] == mujoco.mjtTexture.mjTEXTURE_CUBE
            shape = replace(shape, kind="mesh", mesh=_faces(_FACES, shape.size_m, strips=6 if is_cube else 1))
        shapes.append(replace(shape, look=look))
    lights = []
    for light in map(model.light, np.flatnonzero(model.light_active)):
        dome, sun = illuminances(light.ambient, light.diffuse, -light.dir)
        lights += [Light(dome), Light(sun, light.dir.copy())]
    return Scenery([model.body(body).name for body in link_bodies(model)], shapes, lights, textures, backdrop)


def _at_zero(model: mujoco.MjModel) -> mujoco.MjData:
    data = mujoco.MjData(model)
    data.qpos[7:] = 0
    mujoco.mj_kinematics(model, data)
    return data


def _in_body(data: mujoco.MjData, body: int, position_m: Floats, rotation: Floats) -> Pose:
    body_from_world = data.xmat[body].reshape(3, 3).T
    return pose_of(body_from_world @ (position_m - data.xpos[body]), body_from_world @ rotation.reshape(3, 3))


def _link(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> Link:
    parts = np.flatnonzero(model.body_weldid == body)
    masses_kg = model.body_mass[parts]
    centre_m = np.average(data.xipos[parts], axis=0, weights=masses_kg)
    tensor = np.zeros((3, 3))
    for part, mass_kg in zip(parts, masses_kg, strict=True):
        axes, arm_m = data.ximat[part].reshape(3, 3), data.xipos[part] - centre_m
        tensor += axes * model.body_inertia[part] @ axes.T
        tensor += mass_kg * (arm_m @ arm_m * np.eye(3) - np.outer(arm_m, arm_m))
    inertia_kgm2, axes = np.linalg.eigh(tensor)
    frame = _in_body(data, body, centre_m, axes * np.sign(np.linalg.det(axes)))
    pose = pose_of(data.xpos[body], data.xmat[body])
    return Link(model.body(body).name, pose, float(masses_kg.sum()), frame, inertia_kgm2, _hinge(model, data, body))


def _hinge(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> Hinge | None:
    joint, parent = model.joint(model.body_jntadr[body]), int(model.body_weldid[model.body_parentid[body]])
    if joint.type[0] == mujoco.mjtJoint.mjJNT_FREE:
        return None
    axis = data.xaxis[joint.id]
    across = np.cross(axis, np.eye(3)[np.abs(axis).argmin()])
    across /= np.linalg.norm(across)
    frame = data.xanchor[joint.id], np.column_stack([axis, across, np.cross(axis, across)])
    frames = _in_body(data, parent, *frame), _in_body(data, body, *frame)
    return Hinge(joint.name, model.body(parent).name, *frames, joint.range, joint.armature[0], joint.frictionloss[0])


def _shape(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> Shape:
    body = int(model.body_weldid[model.geom_bodyid[geom]])
    kind = mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower()
    if kind not in _KINDS:
        raise InputError(
            f"{model.body(body).name} has a shape of type {kind}, and Isaac Sim is given only {', '.join(_KINDS)}; "
            "change it, or use --sim mujoco"
        )
    pose = _in_body(data, body, data.geom_xpos[geom], data.geom_xmat[geom])
    mesh = _mesh(model, model.geom_dataid[geom]) if kind == "mesh" else None
    return Shape(kind, model.body(body).name if body else None, pose, model.geom_size[geom], mesh)


def _mesh(model: mujoco.MjModel, mesh: int) -> Mesh:
    faces = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    points_m = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    if (first := model.mesh_texcoordadr[mesh]) < 0:
        return Mesh(points_m, model.mesh_face[faces])
    return Mesh(points_m, model.mesh_face[faces], _st(model.mesh_texcoord[first + model.mesh_facetexcoord[faces]]))


def _faces(faces: Floats, half_size_m: Floats, strips: int) -> Mesh:
    """Faces of a box. Each wears the whole image, or its own strip of one."""
    points_m = np.vstack([(normal + _QUAD @ (across, down)) * half_size_m for normal, across, down in faces])
    uv = np.vstack([((_QUAD + 1) / 2 + (0, face % strips)) / (1, strips) for face in range(len(faces))])
    triangles = (4 * np.arange(len(faces))[:, None] + [0, 1, 2, 0, 2, 3]).astype(np.int64).reshape(-1, 3)
    return Mesh(points_m, triangles, _st(uv[triangles]))


def _st(uv: Floats) -> Floats:
    """MuJoCo counts an image's rows from the top."""
    return np.asarray(uv.reshape(-1, 2) * (1, -1) + (0, 1))


def _look(model: mujoco.MjModel, geom: int) -> Look:
    rgba, material, gloss, texture = model.geom_rgba[geom], model.geom_matid[geom], 0.0, -1
    if material >= 0:
        rgba = model.mat_rgba[material] if tuple(rgba) == _UNSET_RGBA else rgba
        gloss, texture = model.mat_specular[material], model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]
    rgb = tuple(linear(rgba[:3]).tolist())
    return Look(rgb, float(rgba[3]), float(1 - 0.8 * gloss), int(texture) if texture >= 0 else None)


def _png(model: mujoco.MjModel, texture: int) -> bytes:
    shape = model.tex_height[texture], model.tex_width[texture], 3
    image = model.tex_data[model.tex_adr[texture] :][: np.prod(shape)].reshape(shape)
    return encode_png(image)
