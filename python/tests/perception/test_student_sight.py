import numpy as np
import pytest

from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.percept import working_lens
from hazardctl.perception.source import WAIST_OPTICS, Mount
from hazardctl.perception.student_sight import ImageEncoder, StudentCamera
from hazardctl.sim.camera_setup import d435i_optics
from hazardctl.transforms import rigid

WAIST = NOMINAL_MOUNTS["waist"]


def floor_points(optics, mount):
    pose = mount.parent_from_camera
    depth_m = (-0.6 - pose[2, 3]) / (working_lens(optics).rays() @ pose[2, :3])
    return StudentCamera(optics, mount, None)(None, depth_m.astype(np.float32)).points


def test_a_camera_that_is_turned_shows_the_floor_where_the_benchmarks_does():
    turned = Mount("pelvis", WAIST.parent_from_camera @ rigid((0.06, -0.05, 0.03), (0, 0, 0)))
    usual, other = floor_points(WAIST_OPTICS, WAIST), floor_points(d435i_optics(), turned)
    assert usual[..., 2] == pytest.approx(-0.6, abs=0.003)
    seen = other[..., 3] > 0.99
    assert 0.7 < seen.mean() < 1
    assert other[seen] == pytest.approx(usual[seen], abs=0.015)


def test_pixels_without_depth_are_marked_and_stay_finite():
    points = StudentCamera(WAIST_OPTICS, WAIST, None)(None, np.zeros((126, 224), np.float32)).points
    assert np.isfinite(points).all() and not points[..., 3].any()


@pytest.mark.parametrize(("model", "backbone"), [("", None), ("not base 64", None), ("AAAA", "other features")])
def test_an_encoder_that_cannot_be_used_is_refused(model, backbone):
    with pytest.raises(ValueError, match=backbone or "damaged"):
        ImageEncoder(model, backbone)
