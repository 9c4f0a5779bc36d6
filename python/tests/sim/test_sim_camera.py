import sys
from contextlib import closing
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from hazardctl.errors import HazardctlError
from hazardctl.perception.camera import WAIST_INTRINSICS, pelvis_from_camera
from hazardctl.sim.camera import SimCamera, add_camera, open_gl_context, world_from_camera
from hazardctl.sim.course import make_course
from hazardctl.sim.scene import add_course
from hazardctl.sim.terrain import dig_pit, ground_height_m

SEED = 1_000_000
PELVIS_HEIGHT_M = 0.73


def make_world(seed=SEED, scale=0.0, ball_distance_m=None, visuals=False, course=None):
    spec = mujoco.MjSpec()
    pelvis = spec.worldbody.add_body(name="pelvis", pos=[0, 0, PELVIS_HEIGHT_M])
    if ball_distance_m:
        pelvis.add_geom(size=[0.04, 0, 0], pos=(pelvis_from_camera() @ [0, 0, ball_distance_m, 1])[:3])
    add_course(spec, course or make_course("empty", 1, seed), scale, visuals=visuals)
    add_camera(spec, seed, scale)
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


def capture(model, data, scale=0.0, seed=SEED):
    with closing(SimCamera(model, seed, scale)) as camera:
        return camera.capture(data, 2.0)


def test_the_view_is_within_the_benchmarks_limits():
    assert np.degrees(2 * np.arctan(WAIST_INTRINSICS.width / 2 / WAIST_INTRINSICS.fx)) <= 87
    assert np.degrees(2 * np.arctan(WAIST_INTRINSICS.height / 2 / WAIST_INTRINSICS.fy)) <= 58


def test_clean_depth_lands_on_the_floor_by_the_nominal_mount():
    frame = capture(*make_world())
    points_m = WAIST_INTRINSICS.rays() * frame.depth_m[..., None]
    heights_m = points_m @ pelvis_from_camera()[2, :3] + pelvis_from_camera()[2, 3] + PELVIS_HEIGHT_M
    assert np.abs(heights_m).max() < 1e-3
    assert frame.capture_time_s == 2.0


@pytest.mark.parametrize("terrain", ["uneven", "stairs", "stakes", "stonebridge"])
def test_every_pixel_shows_a_top_or_a_wall_of_the_terrain(terrain):
    course = replace(make_course(terrain, 3, SEED), hazards=())
    model, data = make_world(visuals=True, course=course)
    x_m = course.blocks[0, 1] + 0.1
    model.body("pelvis").pos = [x_m, 0.02, PELVIS_HEIGHT_M + (course.blocks[1, 4] if terrain == "stairs" else 0)]
    mujoco.mj_forward(model, data)
    depth_m, pose = capture(model, data).depth_m, world_from_camera(data)
    points_m = (WAIST_INTRINSICS.rays() * depth_m[..., None])[::3, ::3].reshape(-1, 3) @ pose[:3, :3].T + pose[:3, 3]
    around_m = ground_height_m(
        course.blocks, points_m[:, :2] + 0.004 * np.array([[[1, 1]], [[1, -1]], [[-1, 1]], [[-1, -1]]])
    )
    assert depth_m.all()
    assert (around_m.min(axis=0) - 0.004 < points_m[:, 2]).all()
    assert (points_m[:, 2] < around_m.max(axis=0) + 0.004).all()
    assert np.ptp(points_m[:, 2]) > 0.03


def test_the_painted_floor_lies_on_blocks_as_it_does_on_a_plane():
    level = make_course("flat", 3, SEED)
    cut = replace(level, blocks=dig_pit(level.blocks, (-1.0, 0.2), 0.2))
    on_plane, on_blocks = (capture(*make_world(visuals=True, course=course)).rgb for course in (level, cut))
    assert np.abs(on_plane.astype(int) - on_blocks).mean() < 0.1 < on_plane.std(axis=(0, 1)).min()


def test_the_mount_error_fills_its_limits():
    poses = np.array([world_from_camera(make_world(SEED + index, 1.0)[1]) for index in range(40)])
    shifts_m = np.abs(poses[:, :3, 3] - pelvis_from_camera()[:3, 3] - [0, 0, PELVIS_HEIGHT_M])
    turns = pelvis_from_camera()[:3, :3].T @ poses[:, :3, :3]
    turns_deg = np.degrees(np.abs((turns - turns.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]] / 2))
    assert 0.004 < shifts_m.max() <= 0.005
    assert 3.5 < turns_deg.max() <= 4.0


def test_noise_has_the_stated_size_and_repeats():
    world = make_world(visuals=True)
    clean, noisy, again = capture(*world), capture(*world, scale=1.0), capture(*world, scale=1.0)
    seen = noisy.depth_m > 0
    assert 1 - seen.mean() == pytest.approx(0.02, abs=0.004)
    assert (noisy.depth_m - clean.depth_m)[seen].std() == pytest.approx(0.02, rel=0.05)
    gain = noisy.rgb.mean() / clean.rgb.mean()
    assert 0.65 <= gain <= 1.35
    assert (noisy.rgb - gain * clean.rgb).std() / 255 == pytest.approx(0.02, rel=0.1)
    assert 0 < abs(noisy.capture_time_s - 2.0) <= 0.005
    np.testing.assert_array_equal(noisy.rgb, again.rgb)
    np.testing.assert_array_equal(noisy.depth_m, again.depth_m)


@pytest.mark.parametrize(("distance_m", "depth_m"), [(0.4, 0.36), (0.15, 0.0)])
def test_the_robot_blocks_the_view_and_gives_no_depth_when_too_near(distance_m, depth_m):
    assert capture(*make_world(ball_distance_m=distance_m)).depth_m[63, 112] == pytest.approx(depth_m, abs=0.002)


def test_cameras_do_not_disturb_each_other():
    model, data = make_world(visuals=True)
    dropped = SimCamera(model, SEED, 0.0)
    with closing(SimCamera(model, SEED, 0.0)) as kept:
        before = kept.capture(data, 0.0)
        del dropped
        np.testing.assert_array_equal(kept.capture(data, 0.0).rgb, before.rgb)
    with pytest.raises(HazardctlError, match="closed"):
        kept.capture(data, 0.0)


def test_missing_egl_names_the_packages(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco.egl", None)
    with pytest.raises(HazardctlError, match="apt-get install libegl1"):
        open_gl_context(8, 8)
