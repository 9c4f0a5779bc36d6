"""Labelled camera views of a course, from a rig that stands in for the walking robot."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import mujoco
import numpy as np
from numpy.typing import NDArray

from hazardctl.perception.camera import MOUNT_BODY
from hazardctl.sim import floor
from hazardctl.sim.camera import SimCamera, add_camera, world_from_camera
from hazardctl.sim.course import Course
from hazardctl.sim.ground import FLOOR_GEOM, ground_geoms
from hazardctl.sim.scene import add_course, hazard_of_geom
from hazardctl.sim.terrain import nearest_top_m, walkway

# Values in `View.hazard` besides a hazard's index. Walls, pits and the floor below count as ground.
GROUND = -1
UNLABELLED = -2

# Hip pitch, hip roll and knee.
_LEG_RANGES_RAD = np.array([[-1.05, 0.2], [-0.25, 0.25], [0.5, 1.4]])
_STAIN_MAP_ZOOM = 2


@dataclass(frozen=True)
class View:
    """One image and its truth: for each pixel, what it shows where that lies, and how far off in plan."""

    rgb: NDArray[np.uint8]
    hazard: NDArray[np.int64]
    world_xy_m: NDArray[np.float32]
    range_m: NDArray[np.float32]


class Rig:
    """A pelvis, its camera and two legs in a course. The legs vary in build and colour, as covers and models do."""

    def __init__(
        self, course: Course, scale: float, rng: np.random.Generator, floor_texture: Path | None = None
    ) -> None:
        self._rng = rng
        spec = _legs_spec(rng)
        add_course(spec, course, scale, floor_texture)
        add_camera(spec, course.seed, scale)
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._camera = SimCamera(self._model, course.seed, scale)
        self._rays = self._camera.intrinsics.rays()
        self._stain_map = _stain_map(course)
        hazard = hazard_of_geom(self._model)
        # The extra entry is for geom -1, the background.
        self._label_of_geom = np.append(np.where(hazard < 0, UNLABELLED, hazard), UNLABELLED)
        self._label_of_geom[np.flatnonzero(ground_geoms(self._model))] = GROUND
        self._painted_geom = self._model.geom(FLOOR_GEOM).id
        self._walkway = walkway(course.blocks)

    def view(self, position_m: tuple[float, float, float], roll_pitch_yaw_rad: tuple[float, float, float]) -> View:
        """Look from a pelvis pose, whose height counts from the walkway, with the legs anywhere in their stride."""
        self._data.qpos[:3] = position_m
        self._data.qpos[2] += nearest_top_m(self._walkway, self._data.qpos[:2])
        mujoco.mju_euler2Quat(self._data.qpos[3:7], np.array(roll_pitch_yaw_rad), "XYZ")
        self._data.qpos[7:] = self._rng.uniform(_LEG_RANGES_RAD[:, 0], _LEG_RANGES_RAD[:, 1], (2, 3)).ravel()
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_camlight(self._model, self._data)
        rgb = self._camera.capture(self._data, 0.0).rgb
        geoms, depth_m = self._camera.truth(self._data)

        pose = world_from_camera(self._data).astype(np.float32)
        directions = cv2.transform(self._rays, pose[:3, :3])
        offset_m = directions[..., :2] * depth_m[..., None]
        world_xy_m = offset_m + pose[:2, 3]
        texels = _stain_map_pixels(world_xy_m.astype(np.float64)).astype(np.float32)
        stain = cv2.remap(self._stain_map, texels[..., 0], texels[..., 1], cv2.INTER_NEAREST).astype(int) - 1
        range_m = np.hypot(offset_m[..., 0], offset_m[..., 1])
        return View(rgb, np.where(geoms == self._painted_geom, stain, self._label_of_geom[geoms]), world_xy_m, range_m)

    def close(self) -> None:
        """Free the renderer."""
        self._camera.close()


def _legs_spec(rng: np.random.Generator) -> mujoco.MjSpec:
    spec = mujoco.MjSpec()
    pelvis = spec.worldbody.add_body(name=MOUNT_BODY)
    pelvis.add_freejoint()
    pelvis.add_geom(size=[0.05, 0.0, 0.0])

    def add_limb(body: mujoco.MjsBody, ends_m: list[float]) -> None:
        colour = np.clip(rng.uniform(0.05, 0.9) + rng.normal(0, 0.05, 3), 0, 1)
        radius_m = rng.uniform(0.03, 0.055)
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_CAPSULE, fromto=ends_m, size=[radius_m, 0, 0], rgba=[*colour, 1])

    for side in (1, -1):
        thigh = pelvis.add_body(pos=[0.0, side * 0.116, -0.1])
        thigh.add_joint(axis=[0, 1, 0])
        thigh.add_joint(axis=[1, 0, 0])
        add_limb(thigh, [0, 0, 0, 0, 0, -0.33])
        shin = thigh.add_body(pos=[0.0, 0.0, -0.33])
        shin.add_joint(axis=[0, 1, 0])
        add_limb(shin, [0, 0, 0, 0, 0, -0.28])
        add_limb(shin, [-0.04, 0, -0.3, 0.12, 0, -0.28])
    return spec


def _stain_map_pixels(xy_m: NDArray[np.float64]) -> NDArray[np.float64]:
    return (floor.texel_from_world(xy_m) + 0.5) * _STAIN_MAP_ZOOM - 0.5


def _stain_map(course: Course) -> NDArray[np.uint8]:
    """The floor from above, holding one more than the index of the stain at each point."""
    image = np.zeros(np.array(floor.SIZE_XY_PX[::-1]) * _STAIN_MAP_ZOOM, np.uint8)
    for index, hazard in enumerate(course.hazards):
        if not hazard.solid:
            fixed_point = np.rint(_stain_map_pixels(hazard.outline_xy_m) * 16).astype(np.int32)
            cv2.fillPoly(image, [fixed_point], index + 1, shift=4)
    return image
