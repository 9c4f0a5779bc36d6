"""Rigid transforms as 4x4 matrices. `a_from_b` takes a point in frame b to frame a."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# The optical frame has x right, y down and z forward; a link has x forward, y left and z up.
_LINK_FROM_OPTICAL = np.array([[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]])


def from_parts(rotation: ArrayLike, shift_m: ArrayLike = (0, 0, 0)) -> Floats:
    """From a 3x3 matrix and a translation."""
    transform = np.eye(4)
    transform[:3, :3], transform[:3, 3] = rotation, shift_m
    return transform


def rigid(turn_rad: ArrayLike = (0, 0, 0), shift_m: ArrayLike = (0, 0, 0)) -> Floats:
    """From a rotation vector and a translation."""
    x, y, z = np.asarray(turn_rad, float)
    angle_rad = max(math.hypot(x, y, z), 1e-12)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) / angle_rad
    return from_parts(np.eye(3) + (math.sin(angle_rad) * cross + (1 - math.cos(angle_rad)) * cross @ cross), shift_m)


def turn_of(transform: Floats) -> Floats:
    """The rotation vector of a turn by less than half a circle."""
    skew = (transform - transform.T)[(2, 0, 1), (1, 2, 0)] / 2
    return np.asarray(skew / np.sinc(gap(transform, np.eye(4))[1] / np.pi))


def apply(transform: Floats, points_m: Floats) -> Floats:
    """Points as (n, 3). A stack of transforms gives a stack of them."""
    return np.asarray(points_m @ np.swapaxes(transform[..., :3, :3], -1, -2) + transform[..., None, :3, 3])


def gap(first: Floats, second: Floats) -> tuple[float, float]:
    """How far apart two poses are, in metres and in radians."""
    chord = np.linalg.norm(first[:3, :3] - second[:3, :3]) / math.sqrt(8)
    return float(np.linalg.norm(first[:3, 3] - second[:3, 3])), 2 * math.asin(min(chord, 1.0))


def camera_pose(position_m: ArrayLike, roll_pitch_yaw_rad: ArrayLike) -> Floats:
    """The optical frame of a camera placed as in a URDF: at zero angles it looks ahead, and pitch tilts it down."""
    roll, pitch, yaw = np.diag(np.asarray(roll_pitch_yaw_rad, float))
    pose = rigid(yaw, position_m) @ rigid(pitch) @ rigid(roll)
    pose[:3, :3] = pose[:3, :3] @ _LINK_FROM_OPTICAL
    return pose


def camera_angles_rad(pose: Floats) -> tuple[float, float, float]:
    """The roll, pitch and yaw that `camera_pose` takes."""
    rotation = pose[:3, :3] @ _LINK_FROM_OPTICAL.T
    yaw_rad = math.atan2(rotation[1, 0], rotation[0, 0])
    # Taking the yaw out first keeps this exact for a camera that looks straight down.
    rest = rigid((0, 0, -yaw_rad))[:3, :3] @ rotation
    return math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0]), yaw_rad
