"""The paper's two terms for stepping over hazards: its equations 5 and 6."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_EPSILON_M = 0.03
_DELTA_M, _K_S_PER_M = 0.02, 4.0
_D_M, _V_S_MPS = 0.20, 1.0
_LIVE_COMMAND = 0.1
_CONTACT_M = 0.008  # A sole this near the ground rests on it.


class Feet(NamedTuple):
    """The soles in the world, each field as (robots, feet). A hazard's top is NaN where there is none."""

    x_m: Floats
    y_m: Floats
    z_m: Floats
    x_mps: Floats
    y_mps: Floats
    z_mps: Floats
    lowest_m: Floats
    ground_m: Floats
    hazard_top_m: Floats
    """The highest under the footprint."""
    probe_top_m: Floats
    """The highest under the footprint moved 0, 0.08 and 0.16 m forward."""
    stumbles: Floats

    @property
    def swinging(self) -> NDArray[np.bool_]:
        """Off the ground."""
        return self.lowest_m - self.ground_m > _CONTACT_M

    @property
    def speed_mps(self) -> Floats:
        """Level."""
        return np.hypot(self.x_mps, self.y_mps)


def clearance_reward(feet: Feet, command_norm: Floats) -> Floats:
    """Equation 5, for each robot."""
    height = np.clip(_clearance_m(feet, feet.probe_top_m) / _DELTA_M, 0, 1)
    return _gated_mean(np.tanh(_K_S_PER_M * feet.speed_mps) * height, feet, feet.probe_top_m, command_norm)


def descent_penalty(feet: Feet, command_norm: Floats) -> Floats:
    """Equation 6, for each robot."""
    clearance_m = _clearance_m(feet, feet.hazard_top_m)
    nearness = np.where(clearance_m > 0, np.clip(1 - clearance_m / _D_M, 0, 1), 0.0)
    sinking = np.tanh(np.maximum(-feet.z_mps, 0) / _V_S_MPS)
    return _gated_mean(nearness * sinking, feet, feet.hazard_top_m, command_norm)


def _clearance_m(feet: Feet, top_m: Floats) -> Floats:
    return feet.lowest_m - (top_m + _EPSILON_M)


def _gated_mean(terms: Floats, feet: Feet, top_m: Floats, command_norm: Floats) -> Floats:
    active = (command_norm[:, None] > _LIVE_COMMAND) & feet.swinging & ~np.isnan(top_m)
    return np.asarray(np.where(active, terms, 0).mean(axis=1))
