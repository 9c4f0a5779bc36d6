"""The benchmark's corridor and its hazards, as plain geometry drawn from a seed."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from hazardctl.errors import InputError
from hazardctl.sim.terrain import BUILDERS, PIT_SIDE_M, SPAN_X_M, Blocks, Sizes, dig_pit, ground_height_m

LENGTH_M = 8.0
WIDTH_M = 2.0
HAZARD_SPAN_X_M = (1.2, 7.6)
TERRAINS = tuple(BUILDERS)
SUITE = ("uneven", "stairs", "stakes", "stonebridge")
HAZARDS_PER_LEVEL = {1: 8, 2: 12, 3: 16}

# Ranges of length, width and height, from the paper's Table 4.
SIZES_M = {
    "crate": ((0.25, 0.50), (0.30, 0.60), (0.06, 0.24)),
    "box": ((0.15, 0.35), (0.15, 0.35), (0.05, 0.18)),
    "bottle": ((0.24, 0.24), (0.071, 0.071), (0.071, 0.071)),
    "phone": ((0.163, 0.163), (0.079, 0.079), (0.014, 0.014)),
    "stain": ((0.10, 0.45), (0.09, 0.40), (0.0, 0.0)),
}
KINDS = tuple(SIZES_M)
VISIBILITY = {"crate": "visible", "box": "visible", "bottle": "ambiguous", "phone": "invisible", "stain": "invisible"}

_STAIN_VERTICES = 40
_GROUND_STREAM = 104


@dataclass(frozen=True)
class Hazard:
    """Something on the floor that a foot must not land on. Its length lies along its yaw."""

    kind: str
    centre_xy_m: tuple[float, float]
    yaw_rad: float
    length_m: float
    width_m: float
    height_m: float
    outline_xy_m: NDArray[np.float64] = field(compare=False, repr=False)
    """The footprint in the world frame: an (n, 2) counter-clockwise polygon, not convex for a stain."""
    base_m: float = 0.0
    """The highest ground under it, from which its height counts."""

    @property
    def top_m(self) -> float:
        """The height of its top in the world."""
        return self.base_m + self.height_m

    @property
    def solid(self) -> bool:
        """Whether the robot can collide with it."""
        return self.kind != "stain"


@dataclass(frozen=True)
class Course:
    """A corridor that runs along +x from x = 0, centred on y = 0."""

    LENGTH_M: ClassVar[float] = LENGTH_M
    WIDTH_M: ClassVar[float] = WIDTH_M

    terrain: str
    level: int
    seed: int
    hazards: tuple[Hazard, ...]
    blocks: Blocks = field(compare=False, repr=False)


def make_course(terrain: str, level: int, seed: int) -> Course:
    """Draw a course: one hazard in each equal stretch, centred anywhere across the corridor."""
    if terrain not in TERRAINS:
        raise InputError(f"unknown terrain {terrain!r}; choose from {', '.join(TERRAINS)}")
    if level not in HAZARDS_PER_LEVEL:
        raise InputError(f"level {level} does not exist; choose 1, 2 or 3")
    if seed < 0:
        raise InputError(f"seed {seed} is negative; give 0 or more")
    count = HAZARDS_PER_LEVEL[level] if terrain in ("flat", "uneven") else 0
    rng = np.random.default_rng([seed, level])
    edges_x_m = np.linspace(*HAZARD_SPAN_X_M, count + 1)
    hazards = []
    for index in range(count):
        centre_xy_m = (rng.uniform(edges_x_m[index], edges_x_m[index + 1]), rng.uniform(-WIDTH_M / 2, WIDTH_M / 2))
        hazards.append(make_hazard(KINDS[rng.integers(len(KINDS))], centre_xy_m, rng))
    ground_rng = np.random.default_rng([seed, level, _GROUND_STREAM])
    blocks, settled = make_ground(terrain, Sizes.at(level), hazards, ground_rng)
    return Course(terrain, level, seed, settled, blocks)


def make_ground(
    terrain: str, sizes: Sizes, hazards: list[Hazard], rng: np.random.Generator
) -> tuple[Blocks, tuple[Hazard, ...]]:
    """The terrain's blocks, and the hazards set down on them. Pits keep clear of the hazards and of each other."""
    blocks = BUILDERS[terrain](sizes, rng)
    taken_m = [(hazard.outline_xy_m.min(axis=0), hazard.outline_xy_m.max(axis=0)) for hazard in hazards]
    while terrain == "uneven" and len(taken_m) < len(hazards) + sizes.pits:
        half_m = rng.uniform(*PIT_SIDE_M) / 2
        centre_m = rng.uniform(
            (SPAN_X_M[0] + half_m, half_m - WIDTH_M / 2), (SPAN_X_M[1] - half_m, WIDTH_M / 2 - half_m)
        )
        if not any(((centre_m + half_m > low) & (centre_m - half_m < high)).all() for low, high in taken_m):
            blocks = dig_pit(blocks, centre_m, 2 * half_m)
            taken_m.append((centre_m - half_m, centre_m + half_m))

    return blocks, tuple(replace(hazard, base_m=float(ground_under_m(blocks, hazard).max())) for hazard in hazards)


def ground_under_m(blocks: Blocks, hazard: Hazard) -> NDArray[np.float64]:
    """The ground's height round a hazard's rim and under its centre."""
    rim_m = np.linspace(hazard.outline_xy_m, np.roll(hazard.outline_xy_m, 1, axis=0), 12 if hazard.solid else 1)
    return ground_height_m(blocks, np.vstack([*rim_m, hazard.centre_xy_m]))


def make_hazard(kind: str, centre_xy_m: tuple[float, float], rng: np.random.Generator) -> Hazard:
    """Draw the size, yaw and outline of one hazard."""
    length_m, width_m, height_m = (rng.uniform(*limits) for limits in SIZES_M[kind])
    yaw_rad = rng.uniform(-np.pi, np.pi)
    unit = _blob(rng) if kind == "stain" else np.array([[0.5, 0.5], [-0.5, 0.5], [-0.5, -0.5], [0.5, -0.5]])
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    outline_xy_m = (unit * (length_m, width_m)) @ np.array([[cos, sin], [-sin, cos]]) + centre_xy_m
    outline_xy_m.setflags(write=False)
    return Hazard(kind, centre_xy_m, yaw_rad, length_m, width_m, height_m, outline_xy_m)


def _blob(rng: np.random.Generator) -> NDArray[np.float64]:
    """A lobed polygon that just fills the unit square round the origin."""
    angles = np.linspace(0.0, 2 * np.pi, _STAIN_VERTICES, endpoint=False)
    orders = np.arange(2, 8)
    amplitudes = rng.uniform(0.0, 0.5, len(orders)) / orders
    phases = rng.uniform(0.0, 2 * np.pi, len(orders))
    radii = np.exp(np.cos(np.outer(angles, orders) + phases) @ amplitudes)
    points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    low, high = points.min(axis=0), points.max(axis=0)
    return np.asarray((points - (low + high) / 2) / (high - low))
