"""One lens: a pinhole with OpenCV's distortion."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hazardctl.perception.camera import Intrinsics
from hazardctl.transforms import Floats


@dataclass(frozen=True)
class Projection:
    """`distortion` is k1, k2, p1, p2 and k3."""

    pinhole: Intrinsics
    distortion: tuple[float, ...] = (0.0,) * 5

    @classmethod
    def from_matrix(cls, size: tuple[int, int], matrix: ArrayLike, distortion: ArrayLike) -> "Projection":
        """From OpenCV's camera matrix, and up to five coefficients."""
        (fx, _, cx), (_, fy, cy), _ = np.reshape(matrix, (3, 3)).tolist()
        return cls(Intrinsics(*size, fx, fy, cx, cy), (*np.ravel(distortion).tolist(), *[0.0] * 5)[:5])

    @property
    def matrix(self) -> Floats:
        """OpenCV's camera matrix."""
        return np.array([[self.pinhole.fx, 0, self.pinhole.cx], [0, self.pinhole.fy, self.pinhole.cy], [0, 0, 1.0]])

    def pixels(self, points_m: Floats) -> Floats:
        """Of points in the optical frame, along the last axis. `cv2.projectPoints` would work out derivatives too."""
        (k1, k2, p1, p2, k3), pinhole = self.distortion, self.pinhole
        x, y = points_m[..., 0] / points_m[..., 2], points_m[..., 1] / points_m[..., 2]
        r2 = x * x + y * y
        gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x)
        return np.stack(
            [pinhole.fx * (x * gain + p2 * r2) + pinhole.cx, pinhole.fy * (y * gain + p1 * r2) + pinhole.cy], -1
        )
