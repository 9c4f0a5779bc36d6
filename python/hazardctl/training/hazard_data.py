"""Renders the hazard model's training set, in shards that a later run can pick up."""

from __future__ import annotations

import contextlib
import functools
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl.perception.dinov2 import Dinov2
from hazardctl.sim.appearance import FIRST_TRAINING_SEED
from hazardctl.sim.course import KINDS, Course, ground_under_m, make_ground, make_hazard
from hazardctl.sim.terrain import DROP_M, Sizes, walkway
from hazardctl.training.floor_photos import FloorPhotos, load_photos
from hazardctl.training.hazard_views import GROUND, UNLABELLED, Rig, View
from hazardctl.training.painted_views import painted_views
from hazardctl.whole_files import replacing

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
_PAINTED_WEIGHTS = {"phone": 4.0, "puddle": 1.5, "spill": 1.2, "cable": 3.0, "oddment": 1.0, "litter": 2.0}
_FAR_WEIGHT = 0.3
_SCALES = (0.0, 0.0, 0.5, 1.0, 1.0, 1.0, 1.5)
_PHOTO_SHARE = 0.25
_SEEDS_PER_RUN = 1_000_000

Samples = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class TrainingSet:
    """`scenes` rendered courses and as many painted floors, `VIEWS_PER_SCENE` views of each, kept in `folder`."""

    folder: Path
    scenes: int
    seed: int
    photos: FloorPhotos

    def render(self, workers: int) -> Iterator[float]:
        """Make whichever shards are missing, yielding the share of the set that each adds."""
        self.folder.mkdir(parents=True, exist_ok=True)
        missing = [shard for shard in self.shards() if not shard.path.exists()]
        yield 1 - sum(len(shard.seeds) for shard in missing) / (2 * self.scenes)
        if not missing:
            return
        Dinov2()  # Fetch the weights once, before the workers all try to.
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), cv2.setNumThreads, (1,))
        try:
            for scenes in (map if workers == 1 else pool.map)(_Shard.write, missing):
                yield scenes / (2 * self.scenes)
        finally:
            pool.shutdown(cancel_futures=True)

    def load(self) -> Samples:
        """Read the whole set: `rgb`, `features`, `hazard` (0 or 1) and each pixel's `weight` in tenths."""
        samples: Samples = {}
        start = 0
        for shard in self.shards():
            with np.load(shard.path) as arrays:
                for name, array in arrays.items():
                    if name not in samples:
                        samples[name] = np.empty((2 * self.scenes * VIEWS_PER_SCENE, *array.shape[1:]), array.dtype)
                    samples[name][start : start + len(array)] = array
            start += len(array)
        return samples

    def shards(self) -> list[_Shard]:
        """The courses' shards, then the painted floors'."""
        first = FIRST_TRAINING_SEED + self.seed * _SEEDS_PER_RUN
        end = first + self.scenes
        spans = [range(start, min(start + SCENES_PER_SHARD, end)) for start in range(first, end, SCENES_PER_SHARD)]
        return [
            _Shard(self.folder / f"{kind}-{span[0]}-{span[-1]}-{self.photos.tag()}.npz", span, self.photos, sample)
            for kind, sample in (("courses", _course_samples), ("painted", _painted_samples))
            for span in spans
        ]


@dataclass(frozen=True)
class _Shard:
    path: Path
    seeds: range
    photos: FloorPhotos
    sample: Callable[[int, tuple[Path, ...]], Iterator[Samples]]

    def write(self) -> int:
        samples = [sample for seed in self.seeds for sample in self.sample(seed, self.photos.training)]
        arrays: dict[str, Any] = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
        with replacing(self.path) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)
        return len(self.seeds)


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


def training_views(seed: int, photos: tuple[Path, ...] = ()) -> Iterator[tuple[View, Course]]:
    """Views of one course from wherever a robot could stand, in every direction."""
    rng = np.random.default_rng(seed)
    course = training_course(seed, rng)
    side_m, turned_share = (0.25, 0.15) if course.terrain in ("stakes", "stonebridge") else (1.0, 0.5)
    photo = photos[rng.integers(len(photos))] if photos and rng.random() < _PHOTO_SHARE else None
    with contextlib.closing(Rig(course, float(rng.choice(_SCALES)), rng, photo)) as rig:
        for _ in range(VIEWS_PER_SCENE):
            position_m = (rng.uniform(0.0, 7.5), rng.uniform(-side_m, side_m), rng.uniform(0.62, 0.82))
            yaw_rad = rng.uniform(-np.pi, np.pi) if rng.random() < turned_share else rng.normal(0, 0.15)
            yield rig.view(position_m, (rng.normal(0, 0.06), rng.normal(0, 0.08), yaw_rad)), course


@functools.cache
def _backbone() -> Dinov2:
    return Dinov2()


def _course_samples(seed: int, photos: tuple[Path, ...]) -> Iterator[Samples]:
    rng = np.random.default_rng([seed, 1])
    for view, course in training_views(seed, photos):
        rgb = view.rgb
        # A real lens, and a moving one, gives softer edges than the renderer.
        if rng.random() < 0.15:
            blurred = cv2.GaussianBlur(rgb, (5, 5), sigmaX=rng.uniform(0.3, 0.9), sigmaY=rng.uniform(0.3, 0.9))
            rgb = np.asarray(blurred, np.uint8)
        weights = np.array([_PIXEL_WEIGHTS[hazard.kind] for hazard in course.hazards] + [0.0, 0.0])
        weights[[GROUND, UNLABELLED]] = 1.0, 0.0
        nearness = np.where(view.range_m < NEAR_RANGE_M, 1.0, _FAR_WEIGHT)
        yield _sample(rgb, view.hazard >= 0, weights[view.hazard] * nearness)


def _painted_samples(seed: int, photos: tuple[Path, ...]) -> Iterator[Samples]:
    for picture in painted_views(seed, load_photos(photos), VIEWS_PER_SCENE):
        weights = np.array([_PAINTED_WEIGHTS[kind] for kind in picture.kinds] + [1.0])  # The last is ground's.
        yield _sample(picture.rgb, picture.hazard >= 0, weights[picture.hazard])


def _sample(rgb: NDArray[np.uint8], hazard: NDArray[np.bool_], weight: NDArray[np.float64]) -> Samples:
    features = _backbone()(rgb).astype(np.float16)
    return {"rgb": rgb, "features": features, "hazard": hazard, "weight": np.rint(weight * 10).astype(np.uint8)}
