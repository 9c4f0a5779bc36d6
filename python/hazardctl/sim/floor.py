"""Paints the whole floor as one image: covering, patches, stains and shadows.

Painting costs nothing per frame, whereas OpenGL's shadows double the time of a software render.
"""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl.errors import InputError
from hazardctl.sim.appearance import LUMA, Lighting, draw_look
from hazardctl.sim.course import Course, Hazard
from hazardctl.sim.floor_patterns import FLOOR_STYLES, draw_tile
from hazardctl.sim.noise import TILE_PX, Field, white

Image = NDArray[np.uint8]

CENTRE_XY_M = (4.5, 0.0)
SIZE_XY_M = (14.0, 7.0)
SIZE_XY_PX = (2048, 1024)
TEXEL_M = SIZE_XY_M[0] / SIZE_XY_PX[0]
PHOTO_SPAN_M = 2.0
STAIN_STYLES = ("water", "oil", "dried", "pale")
STAIN_CONTRAST = (0.15, 0.40)
BARE_PATCH_PX = 256
"""A square this large in the image's first corner lies behind the start, where no stain is."""

_SHADE_ZOOM = 2
_SHADE_UNITY = 170
_OUTLINE_ZOOM = 4


def load_photo(path: Path) -> Image:
    """Read a floor photograph as RGB, resized so that its longer side covers `PHOTO_SPAN_M`."""
    try:
        encoded = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read floor texture {path}: {error.strerror}; give an image file") from error
    if (photo := _decode_photo(encoded)) is None:
        raise InputError(f"floor texture {path} is damaged or not an image; give a JPEG or PNG file")
    return photo.copy()


@lru_cache(maxsize=1)  # Each episode asks again, and a phone's photo takes a second.
def _decode_photo(encoded: bytes) -> Image | None:
    # A decoder's complaints would come on top of our own line. Older OpenCV keeps this switch at the top level.
    logging: Any = getattr(cv2.utils, "logging", cv2)
    previous_level = logging.setLogLevel(0)
    try:
        bgr = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        bgr = None
    finally:
        logging.setLogLevel(previous_level)
    if bgr is None:
        return None
    zoom = PHOTO_SPAN_M / TEXEL_M / max(bgr.shape[:2])
    size_px = (max(round(bgr.shape[1] * zoom), 1), max(round(bgr.shape[0] * zoom), 1))
    return np.asarray(cv2.cvtColor(cv2.resize(bgr, size_px, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB), np.uint8)


def texel_from_world(xy_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (column, row) of world points in the floor's image, which shows +x to the right and +y up."""
    return np.asarray((xy_m - CENTRE_XY_M) * (1 / TEXEL_M, -1 / TEXEL_M) + (np.array(SIZE_XY_PX) - 1) / 2)


def paint_floor(course: Course, lighting: Lighting, rng: np.random.Generator, photo: Image | None = None) -> Image:
    """Paint a course's floor. A photograph replaces the procedural covering and its patches."""
    covering_rng, stain_rng, shade_rng = rng.spawn(3)
    if photo is None:
        tile = draw_tile(draw_look(FLOOR_STYLES, course.seed, covering_rng), covering_rng)
        floor = _lay(tile, covering_rng.uniform(2.6, 4.2) / TILE_PX, cv2.BORDER_WRAP, lighting, covering_rng)
        _paint_patches(floor, covering_rng)
    else:
        # Mirroring hides the seams of a photograph that was not made to repeat.
        floor = _lay(photo, TEXEL_M, cv2.BORDER_REFLECT, lighting, covering_rng)
    for hazard in course.hazards:
        if not hazard.solid:
            _paint_stain(floor, hazard, course.seed, stain_rng)
    shade = cv2.cvtColor(cv2.resize(_shade(course, lighting, shade_rng), SIZE_XY_PX), cv2.COLOR_GRAY2RGB)
    return np.asarray(cv2.multiply(floor, shade, scale=1 / _SHADE_UNITY), np.uint8)


def _lay(tile: Image, tile_texel_m: float, border: int, lighting: Lighting, rng: np.random.Generator) -> Image:
    """Cover the floor with a tile, usually square to the corridor."""
    angle_deg = 90.0 * rng.integers(4) if rng.random() < 0.6 else rng.uniform(0, 360)
    zoom = tile_texel_m / TEXEL_M
    # Warping is several times faster inside the source than across its border, so the tile is repeated first.
    reach_px = int(np.hypot(*SIZE_XY_PX) / 2 / zoom) + 2
    tile = np.asarray(cv2.convertScaleAbs(tile, alpha=lighting.ground_factor), np.uint8)
    sheet = cv2.copyMakeBorder(tile, reach_px, reach_px, reach_px, reach_px, border)
    centre_px = reach_px + rng.random(2) * tile.shape[1::-1]
    floor_from_sheet = cv2.getRotationMatrix2D(tuple(centre_px), angle_deg, zoom)
    floor_from_sheet[:, 2] += np.array(SIZE_XY_PX) / 2 - centre_px
    return np.asarray(cv2.warpAffine(sheet, floor_from_sheet, SIZE_XY_PX), np.uint8)


def _paint_patches(floor: Image, rng: np.random.Generator) -> None:
    """Harmless rectangular repairs and strips of paint."""
    for _ in range(rng.choice([0, 15, 45])):
        size_m = rng.uniform(0.25, 1.0, 2) if rng.random() < 0.8 else np.array([rng.uniform(0.03, 0.1), 3.0])
        yaw_deg = 90.0 * rng.integers(2) if rng.random() < 0.7 else rng.uniform(0, 180)
        corners = cv2.boxPoints((tuple(rng.random(2) * SIZE_XY_PX), tuple(size_m / TEXEL_M), yaw_deg))
        window, cover = _cover(corners.astype(np.float64), zoom=1)
        change = rng.choice([-1, 1]) * rng.uniform(0.05, 0.22) + rng.normal(0, 0.02, 3)
        floor[window] = np.clip(floor[window] * (1 + cover[..., None] * change.astype(np.float32)), 0, 255)


def _paint_stain(floor: Image, stain: Hazard, seed: int, rng: np.random.Generator) -> None:
    look = draw_look(STAIN_STYLES, seed, rng)
    window, cover = _cover(texel_from_world(stain.outline_xy_m), _OUTLINE_ZOOM)
    under = floor[window].astype(np.float32)
    contrast = np.full(cover.shape, rng.uniform(*STAIN_CONTRAST), np.float32)
    if look.style in ("oil", "pale"):
        contrast += 0.04 * cv2.resize(white(rng, 5, 5), cover.shape[::-1], interpolation=cv2.INTER_CUBIC)
    elif look.style == "dried":
        contrast += 0.3 * (1 - cv2.GaussianBlur(cover, (0, 0), 2.0))
    contrast = np.clip(contrast, *STAIN_CONTRAST)
    # A floor that is nearly white cannot get brighter by the stated amount.
    brightens = look.style == "pale" and np.percentile(under.max(axis=-1), 80) * (1 + contrast.mean()) < 235
    hue = look.colour(rng, 1.0) ** (0.3 if look.style == "oil" else 0.08)
    tinted = under * hue
    tinted *= (under @ LUMA).mean() / max((tinted @ LUMA).mean(), 1e-6)
    stained = tinted * (1 + contrast if brightens else 1 - contrast)[..., None]
    floor[window] = np.clip(np.rint(under + cover[..., None] * (stained - under)), 0, 255)


def _cover(polygon_px: NDArray[np.float64], zoom: int) -> tuple[tuple[slice, slice], Field]:
    """The part of the floor's image round a polygon, and the share of each texel there that the polygon covers."""
    low = np.clip(np.floor(polygon_px.min(axis=0)).astype(int) - 4, 0, np.array(SIZE_XY_PX) - 1)
    high = np.clip(np.ceil(polygon_px.max(axis=0)).astype(int) + 5, low + 1, SIZE_XY_PX)
    columns, rows = high - low
    mask = np.zeros((rows * zoom, columns * zoom), np.uint8)
    fixed_point = np.rint(((polygon_px - low + 0.5) * zoom - 0.5) * 16).astype(np.int32)
    cv2.fillPoly(mask, [fixed_point], 255, cv2.LINE_AA if zoom == 1 else cv2.LINE_8, shift=4)
    cover = cv2.resize(mask, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32) / np.float32(255)
    return (slice(low[1], high[1]), slice(low[0], high[0])), cover


def _shade(course: Course, lighting: Lighting, rng: np.random.Generator) -> Image:
    """Uneven light, and the shadows of hazards and of furniture out of view; `_SHADE_UNITY` changes nothing."""
    size_px = np.array(SIZE_XY_PX) // _SHADE_ZOOM
    texel_m = TEXEL_M * _SHADE_ZOOM
    far = np.zeros(size_px[::-1], np.uint8)
    for _ in range(rng.choice([0, 8, 20])):
        centre_px, yaw_deg = tuple(rng.random(2) * size_px), rng.uniform(0, 180)
        if rng.random() < 0.7:
            box = (centre_px, (rng.uniform(1.0, 4.0) / texel_m, rng.uniform(0.05, 0.9) / texel_m), yaw_deg)
            cv2.fillConvexPoly(far, cv2.boxPoints(box).astype(np.int32), 255, cv2.LINE_AA)
        else:
            cv2.ellipse(far, (centre_px, tuple(rng.uniform(0.5, 1.3, 2) / texel_m), yaw_deg), 255, -1, cv2.LINE_AA)
    near = np.zeros_like(far)
    for hazard in course.hazards:
        if hazard.solid:
            cast_m = -hazard.height_m * lighting.towards_sun[:2] / lighting.towards_sun[2]
            points_px = texel_from_world(np.vstack([hazard.outline_xy_m, hazard.outline_xy_m + cast_m]))
            hull = cv2.convexHull((((points_px + 0.5) / _SHADE_ZOOM - 0.5) * 16).astype(np.int32))
            cv2.fillConvexPoly(near, hull, 100 if hazard.kind == "bottle" else 255, shift=4)
    shadow = cv2.max(cv2.GaussianBlur(far, (0, 0), rng.uniform(0.015, 0.06) / texel_m), cv2.blur(near, (3, 3)))
    pools = 1 + rng.uniform(0.01, 0.08) * white(rng, 8, 16)
    light = cv2.resize(pools * _SHADE_UNITY, tuple(size_px), interpolation=cv2.INTER_CUBIC)
    return np.asarray(cv2.convertScaleAbs(light * (1 - shadow * np.float32((1 - lighting.shadow_factor) / 255))))
