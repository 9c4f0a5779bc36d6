"""From a camera's own images to the floor map."""

import time
from contextlib import closing
from dataclasses import replace

import cv2
import mujoco
import numpy as np
import pytest

from hazardctl import _core
from hazardctl.perception.hazard_model import HazardModel
from hazardctl.perception.mounts import NOMINAL_MOUNTS, pelvis_from_camera
from hazardctl.perception.percept import Perceiver, new_floor_map
from hazardctl.perception.robot_clock import RobotClock
from hazardctl.perception.source import Capture
from hazardctl.sim.camera_setup import CameraSetup, d435i_optics
from hazardctl.sim.robot import Scenario
from hazardctl.sim.two_lenses import OffsetColourCamera
from hazardctl.transforms import rigid

Surface = _core.Surface
NATIVE = d435i_optics(848, 480)
WIDE_APART = replace(
    NATIVE,
    colour=NATIVE.colour.resized(640, 400),
    colour_distortion=(-0.2, 0.05, 0.002, -0.002, 0.0),
    colour_from_depth=rigid((0.01, -0.02, 0.03), (-0.059, 0.002, 0.0)),
)
STANDING_RAD = _core.FootstepSpec().default_pose_rad


def finds_red(rgb):
    return (rgb[..., 0] > 200).astype(np.float32)


def standing_map(optics, mount, q_rad=STANDING_RAD, xy_m=(0.0, 0.0)):
    floor_map = new_floor_map(optics, mount)
    for time_s in (0.0, 1.9):
        floor_map.add_pose(_core.BodyPose(time_s, (*xy_m, _core.PELVIS_HEIGHT_M), np.eye(3), q_rad))
    return floor_map


def surface_at(floor_map, point_m):
    floor = floor_map.snapshot(_core.Goal.stand())
    cell = np.rint(floor.grid_in_odom.to_local(point_m) / _core.CELL_M).astype(int)
    return Surface(floor.grid.surface[tuple(cell)])


def photograph(optics, mount, centre_m, half_size_m, q_rad=STANDING_RAD, hole=False):
    """A level floor with one red rectangle on it."""
    world_from_depth = rigid(shift_m=(0, 0, _core.PELVIS_HEIGHT_M)) @ pelvis_from_camera(mount, q_rad)

    def look(pose, rays):
        rays = rays @ pose[:3, :3].T
        depth_m = -pose[2, 3] / rays[..., 2]
        return depth_m, (np.abs(pose[:2, 3] + rays[..., :2] * depth_m[..., None] - centre_m) < half_size_m).all(axis=2)

    depth_m, on_it = look(world_from_depth, optics.depth.rays())
    rays = optics.colour.rays()
    if any(optics.colour_distortion):
        straight = cv2.undistortPoints(rays[..., :2].reshape(-1, 1, 2), np.eye(3), np.array(optics.colour_distortion))
        rays[..., :2] = straight.reshape(*rays.shape[:2], 2)
    red = look(world_from_depth @ np.linalg.inv(optics.colour_from_depth), rays)[1]
    rgb = np.where(red[..., None], np.uint8((255, 0, 0)), np.uint8(128))
    return Capture(0.1, rgb, np.where(on_it & hole, 0, depth_m).astype(np.float32))


@pytest.mark.parametrize("hole", [False, True], ids=["with_depth", "over_a_hole"])
@pytest.mark.parametrize(("optics", "place"), [(NATIVE, "head"), (WIDE_APART, "waist")], ids=["d435i", "distorted"])
def test_what_colour_finds_lands_where_it_lies(optics, place, hole):
    mount, centre_m, q_rad = NOMINAL_MOUNTS[place], np.array([1.0, 0.4]), STANDING_RAD.copy()
    q_rad[12:15] = 0.3, -0.05, 0.1
    floor_map = standing_map(optics, mount, q_rad)
    assert Perceiver(finds_red, optics)(photograph(optics, mount, centre_m, 0.1, q_rad, hole)).fuse_into(floor_map)
    for direction in np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]):
        assert surface_at(floor_map, centre_m + 0.075 * direction) == Surface.HAZARD
        assert floor_map.at(centre_m + 0.125 * direction).hazard < 0.3


def test_floor_that_only_depth_sees_is_safe_only_to_those_who_asked_for_no_colour():
    mount, beside_m, beyond_m, ahead_m = NOMINAL_MOUNTS["waist"], (0.9, 0.85), (1.95, 0.0), (1.2, 0.0)
    capture = photograph(NATIVE, mount, (9, 9), 0.1)
    colourless = replace(capture, rgb=None), replace(NATIVE, colour=None)
    for model, (images, optics), expected in (
        (finds_red, (capture, NATIVE), [Surface.UNSEEN, Surface.UNSEEN, Surface.SAFE]),
        (finds_red, colourless, [Surface.UNSEEN] * 3),
        (None, colourless, [Surface.SAFE] * 3),
    ):
        floor_map = standing_map(optics, mount)
        assert Perceiver(model, optics)(images).fuse_into(floor_map)
        assert [surface_at(floor_map, point_m) for point_m in (beside_m, beyond_m, ahead_m)] == expected


def test_a_far_black_phone_that_colour_misses_is_not_paved_over():
    mount, floor_map = NOMINAL_MOUNTS["waist"], standing_map(NATIVE, NOMINAL_MOUNTS["waist"])
    capture = photograph(NATIVE, mount, (1.5, 0), (0.035, 0.075), hole=True)
    assert Perceiver(None, NATIVE)(capture).fuse_into(floor_map)
    assert [surface_at(floor_map, (x_m, 0)) for x_m in (1.4, 1.5, 1.6)] == [Surface.SAFE, Surface.UNSEEN, Surface.SAFE]


def test_what_is_hidden_from_the_colour_lens_is_not_judged():
    optics = replace(NATIVE, colour_from_depth=rigid(shift_m=(0.059, 0, 0)))
    depth_m = np.full((480, 848), 2.0, np.float32)
    depth_m[:, 380:470] = 0.4
    row = Perceiver(finds_red, optics)(Capture(0.0, np.zeros((480, 848, 3), np.uint8), depth_m)).hazard[63]
    # The post spans columns 100 to 124, and its parallax against the wall is 14 columns.
    assert np.isnan(row[126:137]).all()
    assert np.isfinite(row[60:123]).all() and np.isfinite(row[140:170]).all()


def test_a_d435i_at_its_own_size_finds_phones_at_one_and_a_half_metres_within_the_time_allowed():
    model, mount, found, frames_s = HazardModel(), NOMINAL_MOUNTS["waist"], [], []
    scenarios = (Scenario(seed=seed, camera=CameraSetup("d435i")) for seed in range(1_000_000, 1_000_100))
    phones = ((each, hazard) for each in scenarios for hazard in each.course().hazards[:1] if hazard.kind == "phone")
    for (scenario, phone), _ in zip(phones, range(3), strict=False):
        world = scenario.model(visuals=True)
        data, phone_m = mujoco.MjData(world), np.array([1.5, 0.0])
        data.qpos[:] = *(np.array(phone.centre_xy_m) - phone_m), _core.PELVIS_HEIGHT_M, 1, 0, 0, 0, *STANDING_RAD
        mujoco.mj_forward(world, data)
        with closing(OffsetColourCamera(world, scenario.seed, 1.0, NATIVE)) as camera:
            frame = camera.capture(data, 0.0)
        floor_map, perceive = standing_map(NATIVE, mount), Perceiver(model, NATIVE)
        began_s = time.process_time()
        for count in range(1, 5):
            assert perceive(Capture(0.1 * count, frame.rgb, frame.depth_m)).fuse_into(floor_map)
        frames_s.append((time.process_time() - began_s) / 4)
        found.append(surface_at(floor_map, phone_m) == Surface.HAZARD)
    assert found == [True] * 3
    assert min(frames_s) < 0.04


def test_the_robots_clock_is_found_through_delay_drift_and_a_restart():
    clock, rng = RobotClock(), np.random.default_rng(0)
    assert clock.robot_time_s(5.0) == -np.inf
    for lead_s in (7000.0, -400.0):
        for now_s in np.arange(500, 560, 0.01) + (lead_s < 0) * 60:
            robot_s = now_s * (1 - 1e-4) + lead_s
            clock.observe(robot_s, now_s + rng.exponential(0.005))
        assert clock.robot_time_s(now_s - 0.1) == pytest.approx(robot_s - 0.1, abs=5e-4)
