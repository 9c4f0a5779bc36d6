"""Footprints on the map that the robot made, seen from above."""

from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl.images import encode_png
from hazardctl.recording.contents import Map
from hazardctl.recording.pictures import HEIGHTS, STEPS, SURFACES, Image, colour_cells, data_url, sole_corners_m
from hazardctl.recording.report.charts import polyline, round_step
from hazardctl.recording.report.markup import Markup, legend, tag

_MAX_SIDE_PX, _FINEST_M = 1000, 0.0125
_MAX_SOLES, _MAX_PATH_POINTS, _MAX_PINS = 10_000, 4000, 100
_LANDED, _PLANNED = (30, 41, 59), STEPS["this step"]


def floor_legend() -> Markup:
    """For every floor on the page."""
    colours = SURFACES | HEIGHTS | {"footprint": _LANDED, "planned": _PLANNED}
    return legend({name: f"rgb{rgb}" for name, rgb in colours.items()})


def draw_floor(
    maps: Iterable[Map],
    path_m: NDArray[Any],
    soles: NDArray[Any],
    pins: Sequence[tuple[str, str, NDArray[Any]]],
    planned: NDArray[Any] | None = None,
    aspect: float = 2.4,
    margin_m: float = 1.5,
) -> Markup:
    """A later map covers an earlier one where it has seen. A pin is a label, a longer text and a place.

    The picture is `aspect` times as wide as it is high, or a little more.
    """
    low_m, high_m = np.nanmin(path_m, axis=0), np.nanmax(path_m, axis=0)
    size_m = high_m - low_m + 2 * max(margin_m, 0.2 * (high_m - low_m)[1])  # Room for the pins.
    size_m = np.maximum(size_m, (aspect * size_m[1], size_m[0] / aspect / 1.2))
    corner_m = (low_m + high_m - size_m) / 2
    picture = data_url("png", encode_png(_stitch(maps, corner_m, size_m)))
    (x_m, y_m), (width_m, height_m), em_m = corner_m.round(3), size_m.round(3), float(size_m[0]) / 32 / aspect
    world = [
        tag("image", href=picture, x=x_m, y=y_m, width=width_m, height=height_m, preserveAspectRatio="none"),
        tag("path", d=polyline(path_m[:: len(path_m) // _MAX_PATH_POINTS + 1], 2), cls="pelvis"),
        tag("path", d=_outlines(soles[:: len(soles) // _MAX_SOLES + 1]), fill=f"rgb{_LANDED}", cls="soles"),
        None if planned is None else tag("path", d=_outlines(planned), stroke=f"rgb{_PLANNED}", cls="planned"),
    ]
    bar_m, left_m, bottom_m = round_step(width_m, 12), x_m + em_m, -y_m - em_m
    labels = [
        tag("rect", x=left_m, y=bottom_m, width=bar_m, height=em_m / 5, fill="white"),
        tag("text", f"{bar_m:g} m", x=left_m + bar_m / 2, y=bottom_m - em_m / 3),
    ]
    labels += [_pin(*pin, em_m) for pin in pins[-_MAX_PINS:]]
    return tag(
        "svg",
        tag("g", *world, transform="scale(1 -1)"),
        tag("g", *labels, font_size=round(em_m, 3)),
        viewBox=f"{x_m} {-y_m - height_m:.3f} {width_m} {height_m}",
        cls="floor",
        role="img",
        aria_label="Footprints on the map",
    )


def _pin(label: str, text: str, place_m: NDArray[Any], em_m: float) -> Markup:
    """One with a label stands on a stalk, clear of the footprints that led to it."""
    shapes = [tag("circle", r=0.3)]
    if label:
        shapes += [tag("path", d="M0 0V-3"), tag("circle", r=0.8, cy=-3), tag("text", label, y=-2.65, font_size=1)]
    place = f"translate({place_m[0]:.2f} {-place_m[1]:.2f}) scale({em_m:.3f})"
    return tag("g", tag("title", text), *shapes, transform=place, cls="pin")


def _outlines(soles: NDArray[Any]) -> str:
    known = soles[np.isfinite(soles).all(axis=1)]
    corners_m = (sole_corners_m((x_m, y_m), yaw_rad) for x_m, y_m, _, yaw_rad in known.tolist())
    return "".join(("M" + "{:.3f} {:.3f} " * 4 + "z").format(*sole_m.flat) for sole_m in corners_m)


def _stitch(maps: Iterable[Map], corner_m: NDArray[Any], size_m: NDArray[Any]) -> Image:
    """Rows run along y, and columns along x."""
    size_px = np.ceil(size_m / max(_FINEST_M, size_m.max() / _MAX_SIDE_PX)).astype(int)
    pixel_m = size_m / size_px
    canvas = np.full((*size_px[::-1], 3), SURFACES["unseen"], np.uint8)
    for floor in maps:
        if not floor.surface.size or not np.isfinite([*floor.origin_m, floor.yaw_rad]).all():
            continue
        cos, sin = np.cos(floor.yaw_rad), np.sin(floor.yaw_rad)
        # OpenCV takes a cell's column first, which is its y.
        turn = np.array([(-sin, cos), (cos, sin)]) * floor.cell_m / pixel_m[:, None]
        shift = (floor.origin_m - corner_m) / pixel_m - 0.5
        corners = (np.array([(0, 0), (0, 1), (1, 0), (1, 1)]) * floor.surface.shape[::-1]) @ turn.T + shift
        first, last = (np.clip(edge, 0, size_px).astype(int) for edge in (corners.min(0), corners.max(0) + 1))
        if (last > first).all():
            cells = np.dstack([colour_cells(floor.surface, floor.ground_m, floor.top_m), floor.surface])
            placed = cv2.warpAffine(cells, np.c_[turn, shift - first], (last - first).tolist(), flags=cv2.INTER_NEAREST)
            np.copyto(canvas[first[1] : last[1], first[0] : last[0]], placed[..., :3], where=placed[..., 3:] != 0)
    return canvas
