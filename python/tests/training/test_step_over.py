"""The paper's equations 5 and 6, against values worked out by hand."""

import numpy as np
import pytest

from hazardctl import _core
from hazardctl.sim.true_floor import GRID_SHAPE, floor_grid
from hazardctl.training.robot_batch import RobotBatch
from hazardctl.training.step_over import Feet, clearance_reward, descent_penalty

TANH_1, TANH_2, TANH_HALF = 0.761594156, 0.964027580, 0.462117157
PLANTED = dict.fromkeys(Feet._fields, 0.0) | {"hazard_top_m": np.nan, "probe_top_m": np.nan}
# Over a hazard 0.07 m tall, so the boundary lies at 0.10 m.
SWINGING = PLANTED | {"lowest_m": 0.11, "x_mps": 0.3, "y_mps": 0.4, "z_mps": -1.0}
SWINGING |= {"hazard_top_m": 0.07, "probe_top_m": 0.07}


def term(equation, command=0.5, other=PLANTED, **changes):
    foot = SWINGING | changes
    feet = Feet(**{name: np.array([[foot[name], other[name]]]) for name in Feet._fields})
    return equation(feet, np.array([command]))[0]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, TANH_2 * 0.5 / 2),
        ({"other": SWINGING}, TANH_2 * 0.5),
        ({"lowest_m": 0.09}, 0),
        ({"lowest_m": 0.10}, 0),
        ({"lowest_m": 0.12}, TANH_2 / 2),
        ({"lowest_m": 0.50}, TANH_2 / 2),
        ({"x_mps": 0.25, "y_mps": 0}, TANH_1 * 0.5 / 2),
        ({"x_mps": 0, "y_mps": 0}, 0),
        ({"command": 0.1}, 0),
        ({"command": 0.1001}, TANH_2 * 0.5 / 2),
        ({"ground_m": 0.11}, 0),
        ({"hazard_top_m": np.nan}, TANH_2 * 0.5 / 2),
        ({"probe_top_m": 0.075}, TANH_2 * 0.25 / 2),
        ({"hazard_top_m": np.nan, "probe_top_m": np.nan}, 0),
    ],
)
def test_equation_5(changes, expected):
    assert term(clearance_reward, **changes) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 0.95 * TANH_1 / 2),
        ({"other": SWINGING}, 0.95 * TANH_1),
        ({"lowest_m": 0.03, "hazard_top_m": 0.0}, 0),
        ({"lowest_m": 0.03 + 1e-10, "hazard_top_m": 0.0}, TANH_1 / 2),
        ({"lowest_m": 0.09}, 0),
        ({"lowest_m": 0.20, "z_mps": -0.5}, 0.5 * TANH_HALF / 2),
        ({"lowest_m": 0.30}, 0),
        ({"lowest_m": 0.40}, 0),
        ({"z_mps": 0}, 0),
        ({"z_mps": 1}, 0),
        ({"command": 0.1}, 0),
        ({"ground_m": 0.11}, 0),
        ({"hazard_top_m": np.nan}, 0),
        ({"probe_top_m": 0.2}, 0.95 * TANH_1 / 2),
    ],
)
def test_equation_6(changes, expected):
    assert term(descent_penalty, **changes) == pytest.approx(expected, abs=1e-8)


def test_the_probes_reach_16_cm_past_the_toe_and_the_footprint_does_not():
    tops_m = np.full(GRID_SHAPE, np.nan, np.float32)
    tops_m[160:164] = 0.05
    near_edge_m, far_edge_m = 159.5 * _core.CELL_M, 163.5 * _core.CELL_M
    grid, route = floor_grid(tops_m), _core.Route((2.5, 1.4), (5.5, 1.4), 2, 0.5)
    floor = _core.TrainingFloor(grid, grid, [((0, 0, -1), (9, 3, 0))], route, False)
    feet = RobotBatch(np.zeros(256), 0.01, [floor], np.random.default_rng(0), 1).feet()
    gap_m = near_edge_m - (feet.x_m + 0.103)
    probed, beyond = (gap_m > 0) & (gap_m < 0.15), (gap_m > 0.17) | (feet.x_m > far_edge_m)
    assert probed.sum() > 3 and beyond.sum() > 3
    assert feet.probe_top_m[probed] == pytest.approx(0.05)
    assert np.isnan(feet.probe_top_m[beyond]).all() and np.isnan(feet.hazard_top_m).all()
    assert not feet.swinging.all(axis=1).any()
