"""A way round hazards, as a change of command. It stands in for what PPO needs a billion samples to discover.

It reads only the teacher's own semantic map and command, so the semantic branch can learn it exactly.
"""

import math
from functools import cache

import torch
from torch import Tensor

from hazardctl.training.paper.network import scan_places_m

_DIRECTIONS = 40
_REACH_M = (0.23, 0.2)  # Of the feet, ahead of the torso and beside it, with a margin.
_SOFTNESS_M = 0.035
_NEAREST_M, _FURTHEST_M = 0.12, 0.9  # Of travel, over which a hazard's weight falls to nothing.
_RISK_COST, _TEMPERATURE = 6.0, 0.12
_MAX_LEFT_MPS, _MAX_TURN_RADPS = 0.25, 0.8
_TURN_PER_RAD = 1.0
_MOVING_MPS = 0.05


def steering(commands: Tensor, maps: Tensor) -> Tensor:
    """What to add to each command. It is zero where no hazard is near, and for a robot that is told to stay."""
    angles_rad, sweeps = (part.to(maps.device) for part in _sweeps())
    hazards = maps.chunk(2, dim=1)[1]
    risks, near = hazards.new_zeros(len(hazards), _DIRECTIONS), hazards.any(dim=1)
    risks[near] = (hazards[near, None] * sweeps).amax(dim=2)
    speeds_mps = commands[:, :2].norm(dim=1, keepdim=True)
    off_rad = torch.remainder(angles_rad - torch.atan2(commands[:, 1:2], commands[:, :1]) + math.pi, math.tau) - math.pi
    free, wary = ((-(off_rad**2 + cost * risks) / _TEMPERATURE).softmax(dim=1) for cost in (0, _RISK_COST))

    # A mean of directions, so that the robot slows down while it cannot choose a side.
    steered_mps = commands[:, :2] + speeds_mps * ((wary - free) @ torch.stack([angles_rad.cos(), angles_rad.sin()], 1))
    steered_mps /= (steered_mps[:, 1:].abs() / _MAX_LEFT_MPS).clamp(min=1)
    turn_radps = commands[:, 2:] + _TURN_PER_RAD * ((wary - free) * off_rad).sum(dim=1, keepdim=True)
    steered = torch.cat([steered_mps, turn_radps.clamp(-_MAX_TURN_RADPS, _MAX_TURN_RADPS)], dim=1)
    return (steered - commands) * (speeds_mps > _MOVING_MPS)


@cache
def _sweeps() -> tuple[Tensor, Tensor]:
    """The directions of travel, and for each how much a hazard in each cell is in the feet's way."""
    angles_rad = torch.arange(_DIRECTIONS) * math.tau / _DIRECTIONS
    travel_m = torch.linspace(_NEAREST_M, _FURTHEST_M, 24)
    torsos_m = travel_m[:, None, None] * torch.stack([angles_rad.cos(), angles_rad.sin()], 1)
    outside_m = (scan_places_m().flatten(0, 1) - torsos_m[:, :, None]).abs() - torch.tensor(_REACH_M)
    overlap = torch.sigmoid(-outside_m / _SOFTNESS_M).prod(dim=-1)
    urgency = (_FURTHEST_M - travel_m) / (_FURTHEST_M - _NEAREST_M)
    return angles_rad, (overlap * urgency[:, None, None]).amax(dim=0)
