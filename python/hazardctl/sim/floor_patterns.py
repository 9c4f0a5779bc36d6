"""Procedural floor coverings, each a square tile about 3 m wide.

A pattern returns its tone: the logarithm of brightness relative to the floor's colour.
"""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl.sim.appearance import Look
from hazardctl.sim.noise import TILE_PX, Field, fractal, log_uniform, smooth, white

Rng = np.random.Generator

_AXIS = (np.arange(TILE_PX, dtype=np.float32) + 0.5) / TILE_PX


def draw_tile(look: Look, rng: Rng) -> NDArray[np.uint8]:
    """Draw an RGB tile of a pattern, with its wear."""
    tone = _PATTERNS[look.style](rng) + _wear(rng)
    tone -= np.median(tone[::4, ::4])
    colour = look.colour(rng, rng.uniform(0.22, 0.85))
    # Real materials change hue with tone, and drift in hue across the floor.
    response = 1 + rng.normal(0, 0.18, 3)
    drift = smooth(rng, *[2 ** int(rng.integers(3, 8))] * 2)
    drift_strength = rng.normal(0, log_uniform(rng, 0.003, 0.04), 3)
    channels = [
        cv2.convertScaleAbs(cv2.exp(cv2.addWeighted(tone, gain, drift, strength, 0)), alpha=255 * level)
        for level, gain, strength in zip(colour, response, drift_strength, strict=True)
    ]
    return np.asarray(cv2.merge(channels), np.uint8)


def _courses(rows: int, columns: int, offsets: NDArray[np.float64]) -> tuple[NDArray[np.int32], Field]:
    """Lay rectangles in rows, each row shifted by its offset. Returns each pixel's piece and distance to a joint."""
    row, down = np.divmod(_AXIS * rows, 1)
    row = row.astype(np.int32)
    column, along = np.divmod(_AXIS * columns + offsets.astype(np.float32)[:, None], 1)
    piece = (np.arange(rows)[:, None] * columns + column.astype(np.int32) % columns).astype(np.int32)
    to_side_px = np.minimum(down, 1 - down) * (TILE_PX / rows)
    to_end_px = np.minimum(along, 1 - along) * (TILE_PX / columns)
    return piece[row], np.minimum(to_side_px[:, None], to_end_px[row])


def _per_piece(rng: Rng, piece: NDArray[np.int32], spread: float) -> Field:
    return np.asarray(rng.normal(0, spread, piece.max() + 1), np.float32).take(piece)


def _cut_up(rng: Rng, surface: Field, piece: NDArray[np.int32]) -> Field:
    """Give each piece its own part of a surface, so that grain stops at the joints."""
    shifts = rng.integers(surface.size, size=piece.max() + 1)[piece]
    return np.asarray(surface.take(np.arange(surface.size).reshape(surface.shape) + shifts, mode="wrap"))


def _joints(rng: Rng, tone: Field, to_joint_px: Field, widest_px: float) -> Field:
    cover = np.clip(log_uniform(rng, 0.5, widest_px) / 2 + 0.5 - to_joint_px, 0, 1)
    joint_tone = rng.uniform(-1.1, -0.1) if rng.random() < 0.72 else rng.uniform(0.1, 0.6)
    bevel = np.exp(-to_joint_px / rng.uniform(1, 4)) * rng.uniform(-0.2, 0.03)
    return np.asarray(tone + cover * (joint_tone - tone) + bevel, np.float32)


def _wood(rng: Rng) -> Field:
    rings = np.sin(smooth(rng, 2 ** int(rng.integers(4, 7)), 8) * rng.uniform(3, 12))
    streaks = smooth(rng, 256, 2 ** int(rng.integers(3, 6))) + smooth(rng, 64, 8) * rng.uniform(0, 1.2)
    knots = _dots(rng, int(rng.integers(0, 60)), 1, 4, -0.5, 0.25)
    return np.asarray(rings * log_uniform(rng, 0.01, 0.12) + streaks * log_uniform(rng, 0.02, 0.13) + knots)


def _stone(rng: Rng) -> Field:
    return fractal(rng, 2 ** int(rng.integers(3, 6)), rng.uniform(0.65, 1.15)) * log_uniform(rng, 0.008, 0.12)


def _dots(rng: Rng, count: int, smallest_px: float, largest_px: float, mean: float, spread: float) -> Field:
    tone = np.zeros((TILE_PX, TILE_PX), np.float32)
    centres = rng.integers(TILE_PX, size=(count, 2)).tolist()
    radii = np.rint(rng.uniform(smallest_px, largest_px, (count, 1)) * rng.uniform(0.5, 1.2, (count, 2)))
    for centre, axes, angle, level in zip(
        centres, radii.astype(int).tolist(), rng.uniform(0, 180, count), rng.normal(mean, spread, count), strict=True
    ):
        cv2.ellipse(tone, centre, axes, angle, 0, 360, level, -1)
    return np.asarray(cv2.GaussianBlur(tone, (3, 3), 0.6), np.float32)


def _planks(rng: Rng) -> Field:
    rows = int(rng.integers(10, 45))
    piece, to_joint_px = _courses(rows, int(rng.integers(1, 8)), rng.random(rows))
    tone = _cut_up(rng, _wood(rng), piece) + _per_piece(rng, piece, log_uniform(rng, 0.03, 0.2))
    return _joints(rng, tone, to_joint_px, 1.6)


def _parquet(rng: Rng) -> Field:
    blocks = 2 * int(rng.integers(3, 8))
    rows = blocks * int(rng.integers(2, 6))
    piece, to_joint_px = _courses(rows, blocks, np.zeros(rows))
    tone = _cut_up(rng, _wood(rng), piece) + _per_piece(rng, piece, log_uniform(rng, 0.04, 0.2))
    tone = _joints(rng, tone, to_joint_px, 1.2)
    block = (_AXIS * blocks).astype(int)
    return np.where((block[:, None] + block) % 2 == 0, tone, tone.T + rng.uniform(-0.2, 0.2))


def _tiles(rng: Rng) -> Field:
    count = round(log_uniform(rng, 3, 50))
    piece, to_joint_px = _courses(count, count, np.zeros(count))
    tone = _cut_up(rng, _stone(rng), piece) + _per_piece(rng, piece, log_uniform(rng, 0.01, 0.16))
    return _joints(rng, tone, to_joint_px, 3.0)


def _bricks(rng: Rng) -> Field:
    rows = 2 * round(log_uniform(rng, 3, 32))
    offsets = np.arange(rows) % 2 * rng.choice([0.0, 0.33, 0.5])
    piece, to_joint_px = _courses(rows, max(round(rows / rng.uniform(1.5, 5)), 1), offsets)
    tone = _stone(rng) + _per_piece(rng, piece, log_uniform(rng, 0.02, 0.22))
    return _joints(rng, tone, np.abs(to_joint_px + smooth(rng, 128, 128) * rng.uniform(0, 0.5)), 3.5)


def _chequers(rng: Rng) -> Field:
    count = 2 * round(log_uniform(rng, 3, 16))
    piece, to_joint_px = _courses(count, count, np.zeros(count))
    dark = (piece // count + piece % count) % 2 == 0
    tone = (_stone(rng) - dark * np.float32(log_uniform(rng, 0.12, 1.3))).astype(np.float32)
    return _joints(rng, tone, to_joint_px, 1.5) if rng.random() < 0.6 else tone


def _flagstones(rng: Rng) -> Field:
    count = round(log_uniform(rng, 6, 36))
    cells = np.stack(np.meshgrid(np.arange(count), np.arange(count)), axis=-1).reshape(-1, 2)
    centres = ((cells + 0.5 + rng.uniform(-0.45, 0.45, cells.shape)) * TILE_PX / count).astype(int)
    gaps = np.ones((TILE_PX, TILE_PX), np.uint8)
    gaps[centres[:, 0], centres[:, 1]] = 0
    _, labels = cv2.distanceTransformWithLabels(gaps, cv2.DIST_L2, 5)
    piece = np.asarray(labels, np.int32)
    inside = (piece == np.roll(piece, 1, axis=0)) & (piece == np.roll(piece, 1, axis=1))
    to_joint_px = np.asarray(cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 3), np.float32)
    tone = _stone(rng) + _per_piece(rng, piece, log_uniform(rng, 0.02, 0.14))
    return _joints(rng, tone, to_joint_px * 0.7, 4.0)


def _concrete(rng: Rng) -> Field:
    tone = fractal(rng, 2 ** int(rng.integers(2, 5)), rng.uniform(0.6, 1.0)) * log_uniform(rng, 0.01, 0.13)
    if rng.random() < 0.5:
        return tone
    rows = int(rng.integers(1, 8))
    return _joints(rng, tone, _courses(rows, int(rng.integers(1, 3)), np.zeros(rows))[1], 4.0)


def _terrazzo(rng: Rng) -> Field:
    size_px = rng.uniform(1.2, 4.5)
    return _stone(rng) * 0.5 + _dots(rng, int(log_uniform(rng, 1500, 9000) / size_px), 0.5, size_px, -0.1, 0.4)


def _carpet(rng: Rng) -> Field:
    pile = smooth(rng, 2 ** int(rng.integers(7, 10)), 2 ** int(rng.integers(7, 10))) * log_uniform(rng, 0.04, 0.25)
    repeats = 2 ** int(rng.integers(3, 7))
    motif = white(rng, 4, 4)
    motif = np.block([[motif, motif[:, ::-1]], [motif[::-1], motif[::-1, ::-1]]])
    weave = cv2.resize(np.tile(motif > 0, (repeats, repeats)).astype(np.float32), pile.shape, interpolation=0)
    return np.asarray(pile + _stone(rng) * 0.5 + weave * rng.choice([0.0, rng.uniform(0.08, 0.5)]), np.float32)


def _marble(rng: Rng) -> Field:
    folds = fractal(rng, 2 ** int(rng.integers(2, 5)), rng.uniform(0.45, 0.65))
    veins = np.exp(-np.abs(np.sin(folds * rng.uniform(1, 3))) * rng.uniform(3, 12))
    veins *= np.clip(smooth(rng, 16, 16) * 0.5 + 0.7, 0, 1.5)
    return np.asarray(veins * rng.uniform(-0.5, 0.35) + _stone(rng), np.float32)


def _gravel(rng: Rng) -> Field:
    count = 2 ** int(rng.integers(6, 9))
    pebbles = np.tanh(smooth(rng, count, count) * rng.uniform(0.5, 3))
    relief = pebbles - np.roll(pebbles, (1, 1), axis=(0, 1))
    rough = fractal(rng, 8, rng.uniform(0.85, 1.25)) * log_uniform(rng, 0.05, 0.25)
    return np.asarray(pebbles * rng.uniform(0.02, 0.2) + relief * rng.uniform(0, 0.2) + rough, np.float32)


def _rubber(rng: Rng) -> Field:
    wave = np.sin(2 * np.pi * round(log_uniform(rng, 12, 150)) * _AXIS)
    across = wave[:, None] if rng.random() < 0.5 else np.ones((TILE_PX, 1), np.float32)
    studs = np.tanh((wave * across - rng.uniform(0, 0.5)) * 4)
    relief = studs - np.roll(studs, 1, axis=1)
    return np.asarray(studs * log_uniform(rng, 0.01, 0.2) + relief * rng.uniform(0, 0.15) + _stone(rng), np.float32)


def _wear(rng: Rng) -> Field:
    """Cracks, scuffs, specks and grime, any of which any floor may have."""
    tone = np.zeros((TILE_PX, TILE_PX), np.float32)
    for _ in range(rng.choice([0, 0, 6, 30])):
        heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, rng.uniform(0.05, 0.5), rng.integers(3, 40)))
        path = rng.uniform(0, TILE_PX, 2) + np.cumsum(4 * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        cv2.polylines(tone, [path.astype(np.int32)], False, rng.uniform(-0.7, 0.3), int(rng.choice([1, 1, 1, 2])))
    tone = np.asarray(cv2.GaussianBlur(tone, (3, 3), 0.7), np.float32)
    if rng.random() < 0.4:
        tone += _dots(rng, int(log_uniform(rng, 20, 400)), 0.5, rng.uniform(1, 4), -0.15, 0.3)
    if rng.random() < 0.4:
        grime = fractal(rng, 2 ** int(rng.integers(2, 5)), rng.uniform(0.65, 0.9))
        tone += np.clip(grime - 0.3, 0, 2) * np.float32(rng.uniform(-0.14, 0.08))
    return tone


_PATTERNS: dict[str, Callable[[Rng], Field]] = {
    "planks": _planks,
    "tiles": _tiles,
    "concrete": _concrete,
    "carpet": _carpet,
    "bricks": _bricks,
    "parquet": _parquet,
    "terrazzo": _terrazzo,
    "marble": _marble,
    "chequers": _chequers,
    "flagstones": _flagstones,
    "gravel": _gravel,
    "rubber": _rubber,
}
FLOOR_STYLES = tuple(_PATTERNS)
