"""Renders the hazard model's training set, in shards that a later run can pick up."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl.perception.dinov2 import Dinov2
from hazardctl.sim.appearance import FIRST_TRAINING_SEED
from hazardctl.sim.course import KINDS, Course, ground_under_m, make_ground, make_hazard
from hazardctl.sim.terrain import DROP_M, Sizes, walkway
from hazardctl.training.hazard_views import GROUND, UNLABELLED, Rig, View

SCENES_PER_SHARD = 20
VIEWS_PER_SCENE = 12
NEAR_RANGE_M = 1.6

_TERRAIN_SHARES = {"flat": 0.18, "uneven": 0.48, "stairs": 0.11, "stakes": 0.12, "stonebridge": 0.11}
_LEVELS = (0.5, 3.5)
_MOST_PITS = 10
# Stains are hardest, and solids also show in depth, so stains get most of the examples.
_KIND_SHARES = {"crate": 0.08, "box": 0.10, "bottle": 0.15, "phone": 0.17, "stain": 0.50}
# Small and faint hazards would otherwise count for little beside the floor and the crates.
_PIXEL_WEIGHTS = {"crate": 0.7, "box": 1.0, "bottle": 2.0, "phone": 2.5, "stain": 2.5}
_FAR_WEIGHT = 0.3
_SCALES = (0.0, 0.0, 0.5, 1.0, 1.0, 1.0, 1.5)
_SEEDS_PER_RUN = 1_000_000

Samples = dict[str, NDArray[Any]]


def render_shards(folder: Path, scenes: int, seed: int, workers: int) -> Iterator[int]:
    """Render whichever shards are missing from a folder, yielding each shard's number of scenes when it is there."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = _shards(folder, scenes, seed)
    missing = {path: seeds for path, seeds in shards.items() if not path.exists()}
    yield scenes - sum(map(len, missing.values()))
    if not missing:
        return
    Dinov2()  # Fetch the weights once, before the workers all try to.
    if workers == 1:
        yield from map(_write_shard, missing, missing.values())
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), cv2.setNumThreads, (1,))
    try:
        yield from pool.map(_write_shard, missing, missing.values())
    finally:
        pool.shutdown(cancel_futures=True)


def load_shards(folder: Path, scenes: int, seed: int) -> Samples:
    """Read the whole set: `rgb`, `features`, `hazard` (0 or 1) and each pixel's `weight` in tenths."""
    samples: Samples = {}
    for index, path in enumerate(_shards(folder, scenes, seed)):
        start = index * SCENES_PER_SHARD * VIEWS_PER_SCENE
        with np.load(path) as shard:
            for name, array in shard.items():
                if name not in samples:
                    samples[name] = np.empty((scenes * VIEWS_PER_SCENE, *array.shape[1:]), array.dtype)
                samples[name][start : start + len(array)] = array
    return samples


def training_course(seed: int, rng: np.random.Generator) -> Course:
    """Any terrain, with more pits and hazards than the benchmark's. Hazards lie wherever the ground can carry them."""
    terrain = str(rng.choice(list(_TERRAIN_SHARES), p=list(_TERRAIN_SHARES.values())))
    sizes = replace(Sizes.at(rng.uniform(*_LEVELS)), pits=int(rng.integers(_MOST_PITS + 1)))
    blocks, _ = make_ground(terrain, sizes, [], rng)
    hazards = []
    for kind in rng.choice(KINDS, rng.integers(35, 125), p=[_KIND_SHARES[kind] for kind in KINDS]):
        hazard = make_hazard(str(kind), (rng.uniform(0.0, 9.0), rng.uniform(-2.0, 2.0)), rng)
        under_m = ground_under_m(walkway(blocks), hazard)
        if under_m.min() > max(under_m.max() - 2 * sizes.bump_m, -DROP_M):
            hazards.append(replace(hazard, base_m=float(under_m.max())))
    return Course(terrain, 3, seed, tuple(hazards), blocks)


def training_views(seed: int) -> Iterator[tuple[View, Course]]:
    """Views of one course from wherever a robot could stand, in every direction."""
    rng = np.random.default_rng(seed)
    course = training_course(seed, rng)
    side_m, turned_share = (0.25, 0.15) if course.terrain in ("stakes", "stonebridge") else (1.0, 0.5)
    with contextlib.closing(Rig(course, float(rng.choice(_SCALES)), rng)) as rig:
        for _ in range(VIEWS_PER_SCENE):
            position_m = (rng.uniform(0.0, 7.5), rng.uniform(-side_m, side_m), rng.uniform(0.62, 0.82))
            yaw_rad = rng.uniform(-np.pi, np.pi) if rng.random() < turned_share else rng.normal(0, 0.15)
            yield rig.view(position_m, (rng.normal(0, 0.06), rng.normal(0, 0.08), yaw_rad)), course


def _shards(folder: Path, scenes: int, seed: int) -> dict[Path, range]:
    first = FIRST_TRAINING_SEED + seed * _SEEDS_PER_RUN
    starts = range(first, first + scenes, SCENES_PER_SHARD)
    spans = [range(start, min(start + SCENES_PER_SHARD, first + scenes)) for start in starts]
    return {folder / f"scenes-{span.start}-{span.stop - 1}.npz": span for span in spans}


@functools.cache
def _backbone() -> Dinov2:
    return Dinov2()


def _write_shard(path: Path, seeds: range) -> int:
    rng = np.random.default_rng([seeds.start, 1])
    samples = [_sample(view, course, rng) for seed in seeds for view, course in training_views(seed)]
    arrays: dict[str, Any] = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        np.savez(file, **arrays)
    draft.replace(path)
    return len(seeds)


def _sample(view: View, course: Course, rng: np.random.Generator) -> Samples:
    rgb = view.rgb
    # A real lens, and a moving one, gives softer edges than the renderer.
    if rng.random() < 0.15:
        blurred = cv2.GaussianBlur(rgb, (5, 5), sigmaX=rng.uniform(0.3, 0.9), sigmaY=rng.uniform(0.3, 0.9))
        rgb = np.asarray(blurred, np.uint8)
    weights = np.array([_PIXEL_WEIGHTS[hazard.kind] for hazard in course.hazards] + [0.0, 0.0])
    weights[[GROUND, UNLABELLED]] = 1.0, 0.0
    weight = weights[view.hazard] * np.where(view.range_m < NEAR_RANGE_M, 1.0, _FAR_WEIGHT)
    return {
        "rgb": rgb,
        "features": _backbone()(rgb).astype(np.float16),
        "hazard": view.hazard >= 0,
        "weight": np.rint(weight * 10).astype(np.uint8),
    }
