"""Adds a course to a robot's MuJoCo model: the floor, the hazards and the light."""

from __future__ import annotations

from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hazardctl.sim import floor
from hazardctl.sim.appearance import Lighting, draw_lighting, draw_look
from hazardctl.sim.course import Course, Hazard
from hazardctl.sim.hazard_faces import FACE_STYLES, draw_face

FLOOR_GEOM = "floor"
BOTTLE_STYLES = ("clear", "tinted", "clear with label", "opaque")

_APPEARANCE_STREAM = 101
_HIDDEN_GROUP = 3


def add_course(
    spec: mujoco.MjSpec, course: Course, scale: float, floor_texture: Path | None = None, visuals: bool = True
) -> None:
    """Add the plane `floor` and a static geom `hazard_<index>` for each solid hazard. Stains are painted on the floor.

    `scale` is the perturbation scale. Without `visuals` the physics is the same, and nothing is painted.
    """
    photo = None if floor_texture is None else floor.load_photo(floor_texture)
    light_rng, floor_rng, hazard_rng = np.random.default_rng([course.seed, _APPEARANCE_STREAM]).spawn(3)
    lighting = draw_lighting(light_rng, scale)
    # A plane's size only bounds what is drawn; it collides everywhere.
    plane = spec.worldbody.add_geom(
        name=FLOOR_GEOM,
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        pos=[*floor.CENTRE_XY_M, 0.0],
        size=[floor.SIZE_XY_M[0] / 2, floor.SIZE_XY_M[1] / 2, floor.SIZE_XY_M[1]],
        contype=1,
        conaffinity=1,
        group=0,
    )
    if visuals:
        _add_lights(spec, lighting)
        image = floor.paint_floor(course, lighting, floor_rng, photo)
        plane.material = _add_material(spec, FLOOR_GEOM, image, mujoco.mjtTexture.mjTEXTURE_2D, gloss=0.0)
    for index, hazard in enumerate(course.hazards):
        if not hazard.solid:
            continue
        geom = _add_collider(spec, f"hazard_{index}", hazard)
        if visuals and hazard.kind == "bottle":
            _dress_bottle(spec, geom, index, hazard, course.seed, lighting, hazard_rng)
        elif visuals:
            _dress_block(spec, geom, hazard, course.seed, lighting, hazard_rng)


def hazard_of_geom(model: mujoco.MjModel) -> NDArray[np.int64]:
    """For each geom, the index of the hazard that it belongs to, or -1."""
    names = [model.geom(geom).name.split("_") for geom in range(model.ngeom)]
    return np.array([int(name[1]) if name[0] in ("hazard", "bottle") else -1 for name in names])


def _add_collider(spec: mujoco.MjSpec, name: str, hazard: Hazard) -> mujoco.MjsGeom:
    geom = spec.worldbody.add_geom(name=name, contype=1, conaffinity=1, group=0)
    if hazard.kind == "bottle":
        _lay_cylinder(geom, hazard, (-0.5, 0.5), hazard.width_m / 2)
    else:
        geom.type = mujoco.mjtGeom.mjGEOM_BOX
        geom.size = [hazard.length_m / 2, hazard.width_m / 2, hazard.height_m / 2]
        geom.pos = [*hazard.centre_xy_m, hazard.height_m / 2]
        geom.quat = [np.cos(hazard.yaw_rad / 2), 0.0, 0.0, np.sin(hazard.yaw_rad / 2)]
    return geom


def _lay_cylinder(geom: mujoco.MjsGeom, bottle: Hazard, span: tuple[float, float], radius_m: float) -> None:
    """Shape a geom as part of a bottle; `span` runs from -0.5 at the base to 0.5 at the cap."""
    axis_m = bottle.length_m * np.array([np.cos(bottle.yaw_rad), np.sin(bottle.yaw_rad), 0.0])
    centre_m = np.array([*bottle.centre_xy_m, bottle.height_m / 2])
    geom.type = mujoco.mjtGeom.mjGEOM_CYLINDER
    geom.fromto = np.concatenate([centre_m + end * axis_m for end in span])
    geom.size = [radius_m, 0.0, 0.0]


def _dress_block(
    spec: mujoco.MjSpec, geom: mujoco.MjsGeom, hazard: Hazard, seed: int, lighting: Lighting, rng: np.random.Generator
) -> None:
    face = draw_face(hazard.kind, draw_look(FACE_STYLES[hazard.kind], seed, rng), rng) * lighting.deck_factor
    # Sides see half the sky, which OpenGL's ambient light ignores. The order is +x, -x, +y, -y, +z, -z.
    side = (np.broadcast_to(face[0, 0], face.shape) if hazard.kind == "phone" else face) * rng.uniform(0.7, 0.95)
    cube = (np.clip(np.vstack([side] * 4 + [face] * 2), 0, 1) * 255).astype(np.uint8)
    gloss = rng.uniform(0.1, 0.8) if hazard.kind == "phone" else rng.uniform(0.0, 0.2)
    geom.material = _add_material(spec, geom.name, cube, mujoco.mjtTexture.mjTEXTURE_CUBE, gloss)


def _dress_bottle(
    spec: mujoco.MjSpec,
    collider: mujoco.MjsGeom,
    index: int,
    bottle: Hazard,
    seed: int,
    lighting: Lighting,
    rng: np.random.Generator,
) -> None:
    """Draw a bottle's parts in place of its collider. As with a real camera, depth passes through clear plastic."""
    collider.group = _HIDDEN_GROUP
    look = draw_look(BOTTLE_STYLES, seed, rng)
    colour = look.colour(rng, rng.uniform(0.2, 0.95))
    if look.style.startswith("clear"):
        plastic = [*(look.colour(rng, 1.0) ** 0.2 * rng.uniform(0.75, 1.0)), rng.uniform(0.25, 0.5)]
    else:
        plastic = [*colour, rng.uniform(0.55, 0.85) if look.style == "tinted" else 1.0]
    radius_m = bottle.width_m / 2
    parts: dict[str, tuple[tuple[float, float], float, ArrayLike]] = {
        "body": ((-0.5, 0.26), radius_m * 0.98, plastic),
        "shoulder": ((0.26, 0.34), radius_m * 0.78, plastic),
        "neck": ((0.34, 0.43), radius_m * 0.48, plastic),
        "cap": ((0.43, 0.5), radius_m * 0.45, [*rng.random(3), 1.0]),
    }
    if look.style == "clear with label" or (look.style != "clear" and rng.random() < 0.5):
        parts["label"] = ((rng.uniform(-0.3, -0.1), 0.14), radius_m, [*rng.random(3), 1.0])
    material = spec.add_material(name=f"bottle_{index}", specular=rng.uniform(0.4, 1.0), shininess=0.3)
    for part, (span, part_radius_m, rgba) in parts.items():
        geom = spec.worldbody.add_geom(
            name=f"bottle_{index}_{part}", contype=0, conaffinity=0, group=0, material=material.name
        )
        geom.rgba = np.clip(np.asarray(rgba) * ([lighting.deck_factor] * 3 + [1.0]), 0, 1)
        _lay_cylinder(geom, bottle, span, part_radius_m)


def _add_material(
    spec: mujoco.MjSpec, name: str, image: NDArray[np.uint8], kind: mujoco.mjtTexture, gloss: float
) -> str:
    texture = spec.add_texture(name=name, type=kind, width=image.shape[1], height=image.shape[0], nchannel=3)
    texture.data = image.tobytes()
    material = spec.add_material(name=name, specular=gloss, shininess=0.3)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
    return name


def _add_lights(spec: mujoco.MjSpec, lighting: Lighting) -> None:
    spec.visual.headlight.active = 0
    for light in spec.lights:
        light.active = False
    spec.worldbody.add_light(
        name="sun",
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        dir=-lighting.towards_sun,
        ambient=lighting.ambient_rgb,
        diffuse=lighting.sun_rgb,
        specular=2 * lighting.sun_rgb,
        castshadow=False,
    )
