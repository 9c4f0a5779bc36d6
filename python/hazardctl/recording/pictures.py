"""How the floor map, footholds and hazards look, in the report, the live page and videos alike."""

from base64 import b64encode
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hazardctl import _core
from hazardctl.images import encode_jpeg
from hazardctl.recording.contents import Picture

Image = NDArray[np.uint8]

SURFACES = {
    "unseen": (58, 61, 68),
    "safe": (214, 218, 212),
    "doubtful": (240, 200, 110),
    "hazard": (226, 76, 60),
    "drop": (60, 24, 96),
}
HEIGHTS = {"higher": (150, 110, 60), "lower": (70, 150, 170), "over 10 cm": (140, 36, 30)}
STEPS = {"this step": (20, 150, 70), "next step": (40, 110, 220), "taken": (130, 134, 140)}

TALL_M = 0.1
_CORNERS_M = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) * _core.SOLE_HALF_SIZE_M
_TINTS = 100
_TINT = np.linspace(-1, 1, 2 * _TINTS + 1)[:, None]
# Each surface by its value, then what is tall, then safe ground from a metre down to a metre up.
_PALETTE = np.array(
    [
        *(SURFACES[_core.Surface(value).name.lower()] for value in range(len(SURFACES))),
        HEIGHTS["over 10 cm"],
        *((1 - abs(_TINT)) * SURFACES["safe"] + abs(_TINT) * np.where(_TINT > 0, HEIGHTS["higher"], HEIGHTS["lower"])),
    ]
).astype(np.uint8)


def colour_cells(surface: Image, ground_m: NDArray[Any], top_m: NDArray[Any]) -> Image:
    """One RGB pixel a cell."""
    # The root lets one scale show both a bump of a centimetre and a flight of stairs.
    tint = np.copysign(np.sqrt(np.fmin(abs(ground_m), 1)), ground_m)
    colours = np.where(surface == int(_core.Surface.SAFE), len(SURFACES) + 1.5 + _TINTS * (1 + tint), surface)
    colours[(surface == int(_core.Surface.HAZARD)) & (top_m - ground_m > TALL_M)] = len(SURFACES)
    return _PALETTE.take(colours.astype(np.intp), axis=0)


def outline_hazards(rgb: Image, hazard: NDArray[np.bool_], size_px: tuple[int, int]) -> Image:
    """The image at this width and height, with a line round each hazard."""
    image = np.asarray(cv2.resize(rgb, size_px), np.uint8)
    outlines = cv2.findContours(cv2.resize(hazard.astype(np.uint8), size_px), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(image, outlines[0], -1, SURFACES["hazard"], 2)
    return image


def camera_url(image: Picture, hazard: Picture | None) -> str:
    """A recorded image at twice its size, outlined by the mask if that is of the same frame."""
    rgb = image.pixels()
    mask = hazard.pixels() > 127 if hazard and hazard.t_s == image.t_s else np.zeros((1, 1), bool)
    return data_url("jpeg", encode_jpeg(outline_hazards(rgb, mask, (2 * rgb.shape[1], 2 * rgb.shape[0])), 70))


def data_url(kind: str, content: bytes) -> str:
    """An image file, for a page that holds it."""
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def sole_corners_m(position_m: ArrayLike, yaw_rad: float) -> NDArray[np.float64]:
    """Its four corners, in the frame that the position is in."""
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return _CORNERS_M @ ((cos, sin), (-sin, cos)) + np.asarray(position_m, float)
