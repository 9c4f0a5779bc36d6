"""The sizes of the paper's curriculum: as published, for a GPU, and as the shipped policies had it, for one core."""

from dataclasses import replace
from typing import TypeVar

from hazardctl.training.paper.distillation import Distillation
from hazardctl.training.paper.imitation import Imitation
from hazardctl.training.paper.reinforcement import Guided, Reinforcement
from hazardctl.training.paper.world import Surroundings

Stage = Imitation | Reinforcement
_Sized = TypeVar("_Sized", bound=Stage | Distillation)

_SUITE = {"uneven": 0.4, "stairs": 0.2, "stakes": 0.2, "stonebridge": 0.2}
_LARGE = Surroundings(_SUITE, robots=4096, courses=400)
_BARE = replace(_LARGE, hazards=False)

_LEVEL = Surroundings({"empty": 0.6, "uneven": 0.4}, 256, 32, (1, 1, 2), False, tick_s=0.01, all_joints=False)
_STEPS = replace(_LEVEL, terrains={"flat": 0.25, "uneven": 0.25, "stairs": 0.5}, robots=128, hazards=True)
_LITTERED = replace(_STEPS, terrains={"flat": 0.5, "uneven": 0.3, "stairs": 0.2}, robots=256, roaming=0.4)

TEACHER: dict[str, tuple[Stage, ...]] = {
    "paper": (
        Imitation("warm_start", 2000, _BARE, 0.5, True, 24, 8192, 0.01, 4_000_000, (0.3, 2)),
        Reinforcement("hazards", 10_000, _LARGE, (0, 0), warm_up=50),
        Reinforcement("perturbations", 10_000, _LARGE, (0, 1)),
    ),
    "small": (
        Imitation("gait", 450, _LEVEL, 1, False, 10, 1536, 0.015, 500_000, (0.3, 2)),
        Imitation("warm_start", 400, _STEPS, 0.8, True, 16, 256, 0.005, 500_000, (0.8, 2)),
        Reinforcement("hazards", 140, _LITTERED, (0.3, 0.3), 0.1, 25, 24, 2, 4, 0, Guided(3e-5, 0.01, 24)),
        Reinforcement("perturbations", 60, _LITTERED, (0.3, 1), 0.1, 0, 24, 2, 4, 0, Guided(2e-5, 0.002, 8)),
    ),
}

_FILMED = replace(
    _LITTERED,
    terrains={"flat": 0.65, "uneven": 0.25, "stairs": 0.1},
    robots=16,
    courses=12,
    levels=(1, 2, 3),
    roaming=0.25,
)

STUDENT = {
    "paper": Distillation(3000, replace(_LARGE, robots=512, courses=64), 1, 5, 16, 512, 200_000, 0.003, 0.001),
    "small": Distillation(1000, _FILMED, 0.7, 2, 5, 64, 32_000, 0.008, 0.0003, auxiliary=1),
}


def with_robots(stage: _Sized, robots: int | None) -> _Sized:
    """The same with this many robots, and no more courses than that."""
    if robots is None:
        return stage
    courses = min(stage.surroundings.courses, robots)
    return replace(stage, surroundings=replace(stage.surroundings, robots=robots, courses=courses))  # type: ignore[return-value]
