"""What the waist RGB-D camera delivers, and where it nominally sits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hazardctl.transforms import from_parts

MOUNT_BODY = "pelvis"
MOUNT_POSITION_M = (0.10, 0.0, -0.01)
MOUNT_PITCH_DOWN_RAD = float(np.radians(47.0))
MIN_DEPTH_M = 0.2


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera, in pixels. The centre of the top left pixel is (0, 0)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def rays(self) -> NDArray[np.float32]:
        """Each pixel's point at a depth of 1 m in the optical frame, as (height, width, 3)."""
        columns, rows = np.meshgrid(np.arange(self.width), np.arange(self.height))
        rays = np.stack([(columns - self.cx) / self.fx, (rows - self.cy) / self.fy, np.ones(rows.shape)], axis=-1)
        return rays.astype(np.float32)

    def resized(self, width: int, height: int) -> Intrinsics:
        """The same view in another number of pixels."""
        x, y = width / self.width, height / self.height
        return Intrinsics(width, height, self.fx * x, self.fy * y, (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5)


@dataclass(frozen=True)
class Frame:
    """A rendered frame: colour (height, width, 3), and depth along the optical axis or else 0."""

    capture_time_s: float
    rgb: NDArray[np.uint8]
    depth_m: NDArray[np.float32]


# 87.0 by 56.2 degrees, and a whole number of DINOv2's 14-pixel patches.
WAIST_INTRINSICS = Intrinsics(width=224, height=126, fx=118.1, fy=118.1, cx=111.5, cy=62.5)


def pelvis_from_camera() -> NDArray[np.float64]:
    """The nominal 4x4 transform from the optical frame (x right, y down, z forward) to the pelvis."""
    cos, sin = np.cos(MOUNT_PITCH_DOWN_RAD), np.sin(MOUNT_PITCH_DOWN_RAD)
    return from_parts([[0.0, -sin, cos], [-1.0, 0.0, 0.0], [0.0, -cos, -sin]], MOUNT_POSITION_M)
