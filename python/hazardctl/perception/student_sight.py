"""What the paper's students see. It is worked out once a frame, outside the tick, from any camera at the waist."""

import base64
import binascii
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl.errors import InputError
from hazardctl.perception.camera import WAIST_INTRINSICS, Intrinsics
from hazardctl.perception.dinov2 import BACKBONE_ID, Dinov2
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.onnx_session import open_session
from hazardctl.perception.percept import working_lens
from hazardctl.perception.source import Mount, Optics

IMAGE_SHAPE = (18, 32)
FEATURE_LIMIT = 7.9

_NOMINAL = NOMINAL_MOUNTS["waist"]
_MAX_SHIFT_M, _MAX_TURN_DEG = 0.08, 15
_MAX_DEPTH_M = 3.0
_USUAL_FLOOR_M = -0.74  # From the pelvis.


class Images(NamedTuple):
    """A student's inputs, each as (rows, columns, channels). The elevation-only student has only the first."""

    points: NDArray[np.float32]
    """Where each pixel lies in the pelvis's frame, and the share of it that has depth."""
    colour: NDArray[np.float32] | None = None
    """Logarithms, less their mean over the image."""
    features: NDArray[np.float32] | None = None
    """DINOv2's, with each patch's scaled to unit size."""


class StudentCamera:
    """Turns a camera's images, at the working size, to the benchmark camera's lens and direction."""

    def __init__(self, optics: Optics, mount: Mount, backbone: Dinov2 | None) -> None:
        _check_mount(mount)
        lens, pose = working_lens(optics), mount.parent_from_camera
        rays = WAIST_INTRINSICS.rays() @ (pose[:3, :3].T @ _NOMINAL.parent_from_camera[:3, :3]).T
        self._backbone, self._depth_px = backbone, _pixels(rays, lens)
        colour_lens = (optics.colour or optics.depth).resized(lens.width, lens.height)
        self._colour_px = _pixels(rays @ optics.colour_from_depth[:3, :3].T, colour_lens)
        self._origin_m, self._rays = pose[:3, 3], _shrunk(rays / rays[..., 2:]) @ pose[:3, :3].T
        self._floor_depth_m = (_USUAL_FLOOR_M - self._origin_m[2]) / np.minimum(self._rays[..., 2], -0.1)

    def __call__(self, rgb: NDArray[np.uint8] | None, depth_m: NDArray[np.float32]) -> Images:
        depth_m = np.minimum(cv2.remap(depth_m, self._depth_px, None, cv2.INTER_NEAREST), _MAX_DEPTH_M)
        seen = _shrunk((depth_m > 0).astype(np.float32))
        mean_m = np.where(seen > 0, _shrunk(depth_m) / np.maximum(seen, 1e-6), self._floor_depth_m)
        points = np.dstack([self._origin_m + self._rays * mean_m[..., None], seen]).astype(np.float32)
        if self._backbone is None:
            return Images(points)
        if rgb is None:
            raise InputError("the student needs colour, and the camera gives none; use --policy elevation-only")
        turned = cv2.remap(rgb, self._colour_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        colour, features = np.log(_shrunk(turned.astype(np.float32)) + 10), self._backbone(np.asarray(turned, np.uint8))
        features = (features - features.mean(-1, keepdims=True)) / (features.std(-1, keepdims=True) + 1e-6)
        return Images(points, colour - colour.mean((0, 1)), features.clip(-FEATURE_LIMIT, FEATURE_LIMIT))


class ImageEncoder:
    """The part of a student that runs once a frame: DINOv2 and the two CNNs."""

    def __init__(self, model_base64: str, backbone_id: str | None) -> None:
        """Raises ValueError if the model cannot be used."""
        if backbone_id not in (None, BACKBONE_ID):
            raise ValueError(f"it was trained on the features {backbone_id!r:.60}, and this release has {BACKBONE_ID}")
        try:
            self._session = open_session(base64.b64decode(model_base64, validate=True))
        except (binascii.Error, ValueError):
            raise ValueError("its image encoder is missing or damaged") from None
        self.backbone = Dinov2() if backbone_id else None

    def __call__(self, images: Images) -> NDArray[np.float16]:
        """The policy's sight. Half precision keeps recordings small."""
        feeds = {name: image[None] for name, image in images._asdict().items() if image is not None}
        return np.asarray(self._session.run(None, feeds)[0], np.float16).ravel()


def _check_mount(mount: Mount) -> None:
    off = np.linalg.inv(_NOMINAL.parent_from_camera) @ mount.parent_from_camera
    shift_m, turn_deg = np.linalg.norm(off[:3, 3]), np.degrees(np.linalg.norm(cv2.Rodrigues(off[:3, :3])[0]))
    if mount.parent_link != _NOMINAL.parent_link or shift_m > _MAX_SHIFT_M or turn_deg > _MAX_TURN_DEG:
        raise InputError(
            f"the camera is on {mount.parent_link}, and a student needs it within {100 * _MAX_SHIFT_M:g} cm and "
            f"{_MAX_TURN_DEG} degrees of the waist holder's pose; move it there, or use the footstep policy"
        )


def _pixels(rays: NDArray[np.floating], lens: Intrinsics) -> NDArray[np.float32]:
    return np.asarray(rays[..., :2] / rays[..., 2:] * (lens.fx, lens.fy) + (lens.cx, lens.cy), np.float32)


def _shrunk(image: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.asarray(cv2.resize(image, IMAGE_SHAPE[::-1], interpolation=cv2.INTER_AREA), np.float32)
