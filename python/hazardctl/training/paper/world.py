"""Robots under one of the paper's policies, on the benchmark's kinds of course."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hazardctl import _core
from hazardctl.policies.description import VelocityDescription
from hazardctl.policies.sighted import SightedDescription
from hazardctl.sim.appearance import FIRST_TRAINING_SEED
from hazardctl.sim.course import make_course
from hazardctl.sim.true_floor import floor_grid, ground_heights_m, hazard_tops_m, true_grid
from hazardctl.training.footstep_floors import corridor
from hazardctl.training.robot_batch import RobotBatch

_OPEN_TERRAINS = ("empty", "flat", "uneven")


@dataclass(frozen=True)
class Surroundings:
    """What a world is drawn from."""

    terrains: Mapping[str, float]
    """The share of each."""
    robots: int
    courses: int
    levels: tuple[int, ...] = (1, 2, 3)
    hazards: bool = True
    roaming: float = 1.0
    """The share of open courses on which robots get random velocities too, and not only the route."""
    tick_s: float = 0.005
    all_joints: bool = True
    """Otherwise the twelve arm joints that walking does not need are frozen."""


class World(RobotBatch):
    """Each robot has a perturbation scale of up to `scale`, and a fifth have none."""

    def __init__(
        self,
        interface: SightedDescription,
        surroundings: Surroundings,
        scale: float,
        rng: np.random.Generator,
        threads: int,
        device: torch.device,
        expert: bool = False,
    ) -> None:
        self._device = device
        terrains = rng.choice(list(surroundings.terrains), surroundings.courses, p=list(surroundings.terrains.values()))
        self.courses = [
            make_course(
                str(terrain), int(rng.choice(surroundings.levels)), int(rng.integers(FIRST_TRAINING_SEED, 2**31))
            )
            for terrain in terrains
        ]
        floors = []
        for course in self.courses:
            bare = floor_grid(hazard_tops_m([]), ground_heights_m(course.blocks))  # All that an expert is shown.
            roamable = course.terrain in _OPEN_TERRAINS and rng.random() < surroundings.roaming
            floors.append(
                corridor(true_grid(course) if surroundings.hazards else bare, bare, course.blocks, roamable, rng)
            )
        super().__init__(
            scale * np.clip(rng.uniform(-0.25, 1, surroundings.robots), 0, None),
            surroundings.tick_s,
            floors,
            rng,
            threads,
            velocity=VelocityDescription.spec(interface),  # Without sight, which the learner adds.
            expert=expert,
            all_joints=surroundings.all_joints,
            hard_pushes=False,
        )

    def proprio(self) -> Tensor:
        """The 96 inputs of each robot."""
        return torch.tensor(self.robots.observations, device=self._device)

    def maps(self) -> Tensor:
        """The teacher's maps round each robot."""
        return torch.as_tensor(self.robots.scan_maps(), device=self._device)

    def commands(self) -> Tensor:
        """Forward, left and turning."""
        return torch.tensor(self.robots.commands, dtype=torch.float32, device=self._device)

    def act(self, actions: Tensor) -> None:
        """Run one policy step."""
        self.step(actions.detach().float().cpu().numpy())


class Tally:
    """How often robots fail, and how far they get."""

    def __init__(self) -> None:
        self._endings = np.zeros(len(_core.Ending.__members__))
        self._speed_mps = 0.0

    def add(self, world: World, robots: slice | np.ndarray = slice(None)) -> None:
        """Count the last step of these robots."""
        self._endings += np.bincount(world.robots.endings[robots], minlength=len(self._endings))
        self._speed_mps += float(world.truth().base_velocity[robots, 0].sum())

    def curves(self, prefix: str = "") -> dict[str, float]:
        """Rates since it was made."""
        steps = max(self._endings.sum(), 1)
        per_minute = self._endings / (steps * _core.POLICY_PERIOD_S / 60)
        failures = (_core.Ending.FALL, _core.Ending.HAZARD, _core.Ending.OUT_OF_CORRIDOR)
        rates = {f"{prefix}{ending.name.lower()}_per_min": float(per_minute[int(ending)]) for ending in failures}
        return rates | {f"{prefix}speed_along_mps": float(self._speed_mps / steps)}
