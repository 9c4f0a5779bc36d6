"""Checks of a simulator's cameras, against where the controller believes that they are."""

import math

import numpy as np
from numpy.typing import NDArray

from hazardctl.perception.camera import WAIST_INTRINSICS, Intrinsics, pelvis_from_camera
from hazardctl.sim import flat_camera
from hazardctl.sim.conformance_rig import MARKS_XY_M, Deviation, Floats, Rig, rotation_of
from hazardctl.sim.shutter import Darkroom
from hazardctl.transforms import camera_pose as optical_pose
from hazardctl.transforms import from_parts

# The pelvis's position and rotation. The second view shows up a frame that comes late.
_WAIST_VIEWS = ((2.2, 0.1, 0.8, 1.0, 0.03, -0.02, -0.06), (3.0, -0.8, 0.9, 0.75, -0.04, 0.03, 0.66))
_HEAD_VIEWS = ((1.5, 0.2, 0.8, 1.0, 0.02, 0.1, -0.05), (3.2, 1.5, 0.8, 0.7, 0.08, 0.07, -0.7))
_HEAD_IN_PELVIS_M = (0.096, 0.0, 0.5)
_SHARE_OF_LIGHT = 0.45  # A mark's own colour has more than this in each of its pixels.
_DARKEST = 40


def depth_scale(rig: Rig) -> list[Deviation]:
    """Depth is in metres along the optical axis, in the middle of the image and at its edges."""
    deviations = []
    for view in _WAIST_VIEWS:
        camera = _pose(view) @ pelvis_from_camera()
        expected_m = -camera[2, 3] / (WAIST_INTRINSICS.rays() @ camera[2, :3])
        depth_m = rig.waist.develop(0.0, np.concatenate([view, rig.standing_rad])).depth_m
        errors = np.abs(depth_m / expected_m - 1)[expected_m < 2]
        # The knees may show at the bottom.
        deviations.append(Deviation("the floor's depth", 100 * float(np.percentile(errors, 90)), 1, "%"))
    return deviations


def camera_pose(rig: Rig) -> list[Deviation]:
    """The waist camera sees each mark on the floor where it must, and in its own colour."""
    return [
        deviation
        for view in _WAIST_VIEWS
        for deviation in _marks(rig, rig.waist, view, pelvis_from_camera(), WAIST_INTRINSICS)
    ]


def navigation_camera(rig: Rig) -> list[Deviation]:
    """So does the level camera on the head."""
    mount = optical_pose(_HEAD_IN_PELVIS_M, (0, 0, 0))
    return [
        deviation for view in _HEAD_VIEWS for deviation in _marks(rig, rig.head, view, mount, flat_camera.INTRINSICS)
    ]


def _pose(view: tuple[float, ...]) -> Floats:
    return from_parts(rotation_of(view[3:]), view[:3])


def _marks(rig: Rig, darkroom: Darkroom, view: tuple[float, ...], mount: Floats, lens: Intrinsics) -> list[Deviation]:
    rgb = np.asarray(darkroom.develop(0.0, np.concatenate([view, rig.standing_rad])).rgb, np.uint8)
    camera_from_world, deviations = np.linalg.inv(_pose(view) @ mount), []
    for channel, (colour, centre_m) in enumerate(MARKS_XY_M.items()):
        x_m, y_m, z_m, _ = camera_from_world @ (*centre_m, 0, 1)
        expected_px = lens.cx + lens.fx * x_m / z_m, lens.cy + lens.fy * y_m / z_m
        deviations.append(Deviation(f"the {colour} mark", math.dist(_centre_px(rgb, channel), expected_px), 1.5, "px"))
    return deviations


def _centre_px(rgb: NDArray[np.uint8], channel: int) -> tuple[float, float]:
    """No number, if the colour is nowhere."""
    own = rgb[..., channel]
    rows, columns = np.nonzero((own > _SHARE_OF_LIGHT * rgb.sum(axis=2)) & (own > _DARKEST))
    return (columns.mean(), rows.mean()) if len(rows) else (math.nan, math.nan)
