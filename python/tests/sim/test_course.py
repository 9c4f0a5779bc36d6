from collections import Counter

import numpy as np
import pytest

from hazardctl.errors import InputError
from hazardctl.sim.course import KINDS, SIZES_M, make_course


@pytest.mark.parametrize(("level", "count"), [(1, 8), (2, 12), (3, 16)])
def test_one_hazard_falls_in_each_stretch(level, count):
    for seed in range(1_000_000, 1_000_020):
        centres = np.array([hazard.centre_xy_m for hazard in make_course("flat", level, seed).hazards])
        assert np.floor((centres[:, 0] - 1.2) / (6.4 / count)).tolist() == list(range(count))
        assert np.abs(centres[:, 1]).max() <= 1.0


def test_kinds_are_equally_likely_and_outlines_have_their_sizes():
    hazards = [hazard for seed in range(100) for hazard in make_course("flat", 3, 1_000_000 + seed).hazards]
    counts = Counter(hazard.kind for hazard in hazards)
    assert all(counts[kind] / len(hazards) == pytest.approx(0.2, abs=0.03) for kind in KINDS)
    for hazard in hazards:
        sizes = (hazard.length_m, hazard.width_m, hazard.height_m)
        assert all(low <= size <= high for size, (low, high) in zip(sizes, SIZES_M[hazard.kind], strict=True))
        cos, sin = np.cos(hazard.yaw_rad), np.sin(hazard.yaw_rad)
        local = (hazard.outline_xy_m - hazard.centre_xy_m) @ np.array([[cos, -sin], [sin, cos]])
        np.testing.assert_allclose(np.ptp(local, axis=0), sizes[:2])
        assert hazard.solid == (hazard.height_m > 0)


def test_a_seed_fixes_the_course():
    assert make_course("flat", 2, 1_000_000) == make_course("flat", 2, 1_000_000)
    assert make_course("flat", 2, 1_000_000).hazards != make_course("flat", 2, 1_000_001).hazards
    assert make_course("empty", 2, 1_000_000).hazards == ()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("lava", 1, 0), "flat, uneven, stairs"), (("flat", 4, 0), "1, 2 or 3"), (("flat", 1, -1), "-1")],
)
def test_bad_settings_name_the_choices(arguments, message):
    with pytest.raises(InputError, match=message):
        make_course(*arguments)
