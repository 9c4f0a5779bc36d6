"""Notices a bumped holder: the floor that the camera sees should be the one that the robot stands on.

A floor shows the camera's pitch, roll and height. It cannot show a turn about the vertical or a level shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.perception.camera import Intrinsics
from hazardctl.perception.mounts import LINK_INDEX
from hazardctl.perception.source import Mount
from hazardctl.transforms import Floats, apply

TILT_LIMIT_RAD = float(np.radians(1.5))
HEIGHT_LIMIT_M = 0.025
MIN_READINGS = 5

_FEET = [LINK_INDEX["left_ankle_roll_link"], LINK_INDEX["right_ankle_roll_link"]]
_BLOCKS, _SAMPLES = (9, 16), 9
_REACH_M = 2.0
_ON_PLANE_M, _ROUGH_M = 0.012, 0.05
_MAX_TILT_RAD, _MAX_HEIGHT_M = np.radians(40.0), 0.15  # Beyond these it is a wall or a table, however bumped.
_MIN_BLOCKS = 30
_TRIPLES = np.random.default_rng(0).random((120, 3))
_STANDARD_ERRORS = 4.0


@dataclass(frozen=True)
class FloorReading:
    """One image's floor against the robot's, a row each by the IMU and by the soles, which follow a slope."""

    tilt_rad: Floats
    height_m: Floats
    roughness_m: float
    extent_m: float


@dataclass(frozen=True)
class FloorCheck:
    """`height_m` is how much higher the camera is than its mount says."""

    verdict: Literal["ok", "bumped", "unseen"]
    message: str
    tilt_rad: float = 0.0
    height_m: float = 0.0


def read_floor(
    depth_m: NDArray[np.float32], intrinsics: Intrinsics, mount: Mount, q_rad: Floats, pelvis_wxyz: Floats
) -> FloorReading | None:
    """For a robot that stands on both feet. None if the image shows too little floor."""
    links = np.array(_core.link_poses(q_rad))
    pelvis_from_camera = links[LINK_INDEX[mount.parent_link]] @ mount.parent_from_camera
    w, x, y, z = pelvis_wxyz
    ups = np.array(
        [[2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z], links[_FEET, :3, 2].sum(0)]
    )
    ups /= np.linalg.norm(ups, axis=1, keepdims=True)
    soles_m = apply(links[_FEET], np.array([_core.SOLE_IN_FOOT_M])).mean(axis=(0, 1))
    heights_m = ups @ (pelvis_from_camera[:3, 3] - soles_m)

    points_m = _block_points_m(depth_m, intrinsics) @ pelvis_from_camera[:3, :3].T
    points_m = points_m[np.linalg.norm(np.cross(points_m, ups[0]), axis=1) < _REACH_M]
    floor_m = _floor_points_m(points_m, ups[0], heights_m[0])
    if len(floor_m) < _MIN_BLOCKS:
        return None
    middle_m = floor_m.mean(axis=0)
    _, spreads_m, axes = np.linalg.svd((floor_m - middle_m) / np.sqrt(len(floor_m)), full_matrices=False)
    normal = axes[2] * np.sign(axes[2] @ ups[0])
    return FloorReading(np.cross(normal, ups), -middle_m @ normal - heights_m, spreads_m[2], spreads_m[1])


def judge_floor(readings: Sequence[FloorReading | None], slack_rad: float = 0.0, slack_m: float = 0.0) -> FloorCheck:
    """The limits widen with the scatter of the readings and the roughness of the floor, and by the slack given."""
    seen = [reading for reading in readings if reading]
    if len(seen) < max(MIN_READINGS, len(readings) / 2):
        return FloorCheck("unseen", "the camera sees too little plain floor to check its holder")
    tilts_rad, heights_m = np.array([r.tilt_rad for r in seen]), np.array([r.height_m for r in seen])
    tilt_rad, height_m = np.linalg.norm(tilts_rad.mean(axis=0), axis=1), heights_m.mean(axis=0)
    roughness_m, extent_m = np.median([(r.roughness_m, r.extent_m) for r in seen], axis=0)
    scatter = _STANDARD_ERRORS / np.sqrt(len(seen) - 1)
    limit_rad = TILT_LIMIT_RAD + slack_rad + roughness_m / extent_m + scatter * tilts_rad.std(axis=0).max(axis=1)
    limit_m = HEIGHT_LIMIT_M + slack_m + 3 * roughness_m + scatter * heights_m.std(axis=0)
    excess = np.maximum(tilt_rad / limit_rad, np.abs(height_m) / limit_m)
    row = int(excess.argmin())
    found = (
        f"the floor is seen {np.degrees(tilt_rad[row]):.1f} degrees and {abs(height_m[row]) * 100:.1f} cm from where "
        f"the robot stands (limits {np.degrees(limit_rad[row]):.1f} and {limit_m[row] * 100:.1f})"
    )
    if excess[row] <= 1:
        return FloorCheck("ok", found, float(tilt_rad[row]), float(height_m[row]))
    remedy = "tighten the holder and run `hazardctl calibrate`, or start on a level floor"
    return FloorCheck("bumped", f"the camera has moved: {found}; {remedy}", float(tilt_rad[row]), float(height_m[row]))


def _block_points_m(depth_m: NDArray[np.float32], intrinsics: Intrinsics) -> Floats:
    """A point for each block of the image, at its median depth, which noise and holes hardly move."""
    rows, columns = (
        ((np.arange(blocks * _SAMPLES) + 0.5) * side / (blocks * _SAMPLES)).astype(int).reshape(blocks, _SAMPLES)
        for blocks, side in zip(_BLOCKS, depth_m.shape, strict=True)
    )
    samples_m = depth_m[rows[:, None, :, None], columns[None, :, None, :]].reshape(*_BLOCKS, -1)
    counts = (samples_m > 0).sum(axis=2, keepdims=True)
    medians_m = np.take_along_axis(np.sort(np.where(samples_m > 0, samples_m, np.inf)), counts // 2, axis=2)
    right, down = (columns.mean(1) - intrinsics.cx) / intrinsics.fx, (rows.mean(1) - intrinsics.cy) / intrinsics.fy
    rays = np.dstack([*np.meshgrid(right, down), np.ones(_BLOCKS)])
    whole = counts[..., 0] > 0.7 * _SAMPLES**2
    return np.asarray(rays[whole] * medians_m[whole])


def _floor_points_m(points_m: Floats, up: Floats, height_m: float) -> Floats:
    """Those near the plane that most of them lie on, of the planes that could be the floor."""
    if len(points_m) < _MIN_BLOCKS:
        return points_m
    first, second, third = np.moveaxis(points_m[(_TRIPLES * len(points_m)).astype(int)], 1, 0)
    normals = np.cross(second - first, third - first)
    normals *= np.sign(normals @ up)[:, None] / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    distances_m = -(normals * first).sum(axis=1)
    off_m = np.abs(normals @ points_m.T + distances_m[:, None])
    could_be = (normals @ up > np.cos(_MAX_TILT_RAD)) & (np.abs(distances_m - height_m) < _MAX_HEIGHT_M)
    support = could_be * (off_m < _ON_PLANE_M).sum(axis=1)
    best = support.argmax()
    return np.asarray(points_m[(off_m[best] < _ROUGH_M) & (support[best] >= _MIN_BLOCKS)])
