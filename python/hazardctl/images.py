"""Encodes grey and RGB images. OpenCV itself takes blue first."""

import cv2
import numpy as np
from numpy.typing import NDArray


def encode_png(pixels: NDArray[np.uint8]) -> bytes:
    """Without loss."""
    return _encode(".png", pixels)


def encode_jpeg(pixels: NDArray[np.uint8], quality: int) -> bytes:
    """`quality` is from 0 to 100."""
    return _encode(".jpg", pixels, cv2.IMWRITE_JPEG_QUALITY, quality)


def _encode(suffix: str, pixels: NDArray[np.uint8], *options: int) -> bytes:
    blue_first = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    return cv2.imencode(suffix, blue_first, options)[1].tobytes()
