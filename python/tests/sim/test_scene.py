from dataclasses import replace

import cv2
import mujoco
import numpy as np
import pytest

from hazardctl.errors import InputError
from hazardctl.sim import floor
from hazardctl.sim.appearance import LUMA, PALETTES, Look, draw_lighting, draw_scaled, looks
from hazardctl.sim.course import make_course, make_hazard
from hazardctl.sim.floor_patterns import FLOOR_STYLES, draw_tile
from hazardctl.sim.hazard_faces import FACE_STYLES
from hazardctl.sim.scene import BOTTLE_STYLES, add_course
from hazardctl.sim.terrain import ground_height_m

SEED = 1_000_000


@pytest.mark.parametrize("styles", [FLOOR_STYLES, floor.STAIN_STYLES, BOTTLE_STYLES, *FACE_STYLES.values()])
def test_a_quarter_of_appearances_is_held_out(styles):
    held_out, trained = set(looks(styles, 0)), set(looks(styles, 2_000_000))
    assert held_out == set(looks(styles, 1_999_999))
    assert not held_out & trained
    assert len(trained) == 3 * len(held_out) == 3 * len(styles) * len(PALETTES) // 4


def test_ranges_scale_about_their_middle():
    rng = np.random.default_rng(0)
    assert draw_scaled(rng, 450, 1250, 0) == 850
    draws = [draw_scaled(rng, 450, 1250, 1.5) for _ in range(1000)]
    assert 250 <= min(draws) < 270
    assert 1430 < max(draws) <= 1450
    with pytest.raises(InputError, match="scale -1"):
        draw_scaled(rng, 0, 1, -1)


@pytest.mark.parametrize("style", FLOOR_STYLES)
def test_every_covering_has_a_pattern(style):
    tile = draw_tile(Look(style, "beige"), np.random.default_rng(0))
    assert 1 < tile[..., 0].std() < 90


@pytest.mark.parametrize("visuals", [True, False])
def test_only_the_floor_and_solid_hazards_collide(visuals):
    course = make_course("flat", 3, SEED)
    spec = mujoco.MjSpec()
    add_course(spec, course, 1.0, visuals=visuals)
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    solids = {f"hazard_{index}": hazard for index, hazard in enumerate(course.hazards) if hazard.solid}
    colliding = np.flatnonzero(model.geom_contype | model.geom_conaffinity)
    assert {model.geom(geom).name for geom in colliding} == {"ground_floor", *solids}
    for name, hazard in solids.items():
        half_sizes_m = np.array([hazard.length_m, hazard.width_m, hazard.height_m]) / 2
        np.testing.assert_allclose(data.geom(name).xpos, [*hazard.centre_xy_m, half_sizes_m[2]], atol=1e-9)
        axis = 2 if hazard.kind == "bottle" else 0
        along = data.geom(name).xmat.reshape(3, 3)[:, axis]
        assert abs(along @ [np.cos(hazard.yaw_rad), np.sin(hazard.yaw_rad), 0]) == pytest.approx(1)
        np.testing.assert_allclose(np.sort(model.geom_aabb[model.geom(name).id, 3:]), np.sort(half_sizes_m))


def compiled(course):
    spec = mujoco.MjSpec()
    add_course(spec, course, 0.0, visuals=False)
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, data


def ray_m(world, start_m, up):
    return mujoco.mj_ray(*world, np.array(start_m), np.array([0.0, 0.0, up]), None, True, -1, None)


@pytest.mark.parametrize("terrain", ["uneven", "stairs", "stakes", "stonebridge"])
def test_what_collides_has_the_grounds_height(terrain):
    course = replace(make_course(terrain, 3, SEED), hazards=())
    world, points_m = compiled(course), np.random.default_rng(0).uniform((0, -1), (8, 1), (500, 2))
    heights_m = [2 - ray_m(world, [*point_m, 2.0], -1) for point_m in points_m]
    np.testing.assert_allclose(heights_m, ground_height_m(course.blocks, points_m), atol=1e-9)


def test_solids_on_bumps_keep_their_tops_and_do_not_float():
    course, over_lower_cells = make_course("uneven", 3, SEED), 0
    for hazard in (hazard for hazard in course.hazards if hazard.kind in ("crate", "box", "phone")):
        model, data = world = compiled(replace(course, hazards=(hazard,)))
        for corner_m in 0.99 * hazard.outline_xy_m + 0.01 * np.array(hazard.centre_xy_m):
            assert 2 - ray_m(world, [*corner_m, 2.0], -1) == pytest.approx(hazard.top_m)
            ground_m = float(ground_height_m(course.blocks, corner_m))
            parts = [geom for geom in range(model.ngeom) if model.geom(geom).name.startswith("hazard")]
            assert (data.geom_xpos[parts, 2] - model.geom_size[parts, 2]).min() <= ground_m + 1e-9
            over_lower_cells += ground_m < hazard.base_m - 0.01
    assert over_lower_cells > 3


def test_stains_change_brightness_by_15_to_40_percent_inside_their_outline_only():
    rng = np.random.default_rng(1)
    stains = tuple(make_hazard("stain", (0.6 * index, 0.0), rng) for index in range(16))
    course = replace(make_course("flat", 3, SEED), hazards=stains)
    lighting, photo = draw_lighting(rng, 0), np.full((8, 8, 3), (150, 130, 110), np.uint8)
    stained, clean = (
        floor.paint_floor(each, lighting, np.random.default_rng(2), photo) @ LUMA
        for each in (course, replace(course, hazards=()))
    )
    change = stained / clean - 1
    outside = np.ones(change.shape, bool)
    means = []
    for stain in stains:
        outline_px = np.rint(floor.texel_from_world(stain.outline_xy_m) * 16).astype(np.int32)
        mask = cv2.fillPoly(np.zeros(change.shape, np.uint8), [outline_px], 1, shift=4)
        means.append(change[cv2.erode(mask, np.ones((3, 3))) > 0].mean())
        outside &= cv2.dilate(mask, np.ones((3, 3))) == 0
    assert all(0.14 < abs(mean) < 0.41 for mean in means)
    assert min(means) < 0 < max(means)
    assert not change[outside].any()


@pytest.mark.parametrize("shape", [(1, 1), (5, 900, 3), (64, 48, 4)])
def test_any_image_can_be_the_floor(tmp_path, shape):
    cv2.imwrite(str(tmp_path / "floor.png"), np.full(shape, 200, np.uint8))
    spec = mujoco.MjSpec()
    add_course(spec, make_course("empty", 1, SEED), 0.0, tmp_path / "floor.png")
    assert np.median(spec.compile().tex_data) == pytest.approx(200, abs=12)


@pytest.mark.parametrize("damage", ["missing", "empty", "text", "cut.jpg", "cut.png"])
def test_a_bad_floor_texture_gets_one_line(tmp_path, capfd, damage):
    path = tmp_path / damage
    if path.suffix:
        picture = np.random.default_rng(0).integers(255, size=(64, 64, 3), dtype=np.uint8)
        encoded = cv2.imencode(path.suffix, picture)[1].tobytes()
        path.write_bytes(encoded[: len(encoded) // 2])
    elif damage != "missing":
        path.write_text("" if damage == "empty" else "not a picture")
    with pytest.raises(InputError, match=f"floor texture .*{damage}"):
        add_course(mujoco.MjSpec(), make_course("flat", 1, SEED), 0.0, path)
    assert capfd.readouterr().err == ""
