"""Pictures for the faces of crates, boxes and phones."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from hazardctl.sim.appearance import Look
from hazardctl.sim.noise import white

FACE_PX = 32
FACE_STYLES = {
    "crate": ("slatted", "lattice", "framed", "ribbed"),
    "box": ("taped", "labelled", "printed", "plain"),
    "phone": ("dark screen", "light back", "lit screen", "coloured back"),
}

Face = NDArray[np.float64]


def draw_face(kind: str, look: Look, rng: np.random.Generator) -> Face:
    """Draw a square RGB picture, with values from 0 to 1."""
    face = {"crate": _crate, "box": _box, "phone": _phone}[kind](look, rng)
    return np.asarray(np.clip(face * (1 + rng.uniform(0, 0.04) * white(rng, FACE_PX, FACE_PX))[..., None], 0, 1))


def _filled(colour: NDArray[np.float64]) -> Face:
    return np.tile(colour, (FACE_PX, FACE_PX, 1))


def _crate(look: Look, rng: np.random.Generator) -> Face:
    colour = look.colour(rng, rng.uniform(0.2, 0.9))
    face = _filled(colour)
    pitch = int(rng.integers(4, 9))
    gap = np.arange(FACE_PX) % pitch < rng.integers(1, 3)
    if look.style == "slatted":
        face *= rng.uniform(0.85, 1.1, FACE_PX)[np.arange(FACE_PX) // pitch, None, None]
        face[gap] *= rng.uniform(0.2, 0.6)
    elif look.style == "lattice":
        face[~gap[:, None] & ~gap] *= rng.uniform(0.2, 0.6)
    elif look.style == "ribbed":
        face[:, gap] *= rng.uniform(0.7, 0.9)
    else:
        face *= rng.uniform(0.65, 0.9)
        cv2.line(face, (0, 0), (FACE_PX, FACE_PX), colour.tolist(), 3)
    if look.style != "slatted":
        cv2.rectangle(face, (0, 0), (FACE_PX - 1, FACE_PX - 1), colour.tolist(), 4)
    return face


def _box(look: Look, rng: np.random.Generator) -> Face:
    face = _filled(look.colour(rng, rng.uniform(0.25, 0.95)))
    if look.style == "taped":
        face[13:19] *= rng.uniform(0.65, 1.3)
        face[16] *= 0.8
    elif look.style == "labelled":
        row, column = rng.integers(2, 16, 2)
        face[row : row + 10, column : column + 14] = 0.92
        face[row + 2 : row + 8 : 2, column + 2 : column + 12] = 0.3
    elif look.style == "printed":
        for _ in range(rng.integers(2, 6)):
            corners = rng.integers(FACE_PX, size=(2, 2)).tolist()
            cv2.rectangle(face, corners[0], corners[1], rng.random(3).tolist(), int(rng.choice([-1, 1])))
    return face


def _phone(look: Look, rng: np.random.Generator) -> Face:
    if look.style.endswith("screen"):
        face = _filled(look.colour(rng, rng.uniform(0.05, 0.8)))
        lit = look.style == "lit screen"
        face[2:-2, 1:-1] = look.colour(rng, rng.uniform(0.4, 1.0) if lit else rng.uniform(0.02, 0.16))
        for _ in range(rng.integers(12) if lit else 0):
            row, column = rng.integers(4, 24, 2)
            face[row : row + 5, column : column + 3] = rng.random(3)
        return face
    light = look.style == "light back"
    face = _filled(look.colour(rng, 1.0) ** 0.3 * rng.uniform(0.75, 0.98) if light else look.colour(rng, rng.random()))
    face[4 : rng.integers(10, 16), 2 : rng.integers(5, 9)] = rng.uniform(0.02, 0.25)
    return face
