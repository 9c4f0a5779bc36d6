"""What the file of one of the paper's policies says of itself: a velocity policy that also sees the floor."""

from __future__ import annotations

import math
from typing import Annotated, Literal

from pydantic import Field

from hazardctl import _core
from hazardctl.policies.description import VelocityDescription

Kind = Literal["teacher", "student", "elevation-only"]
STUDENTS: tuple[Kind, ...] = ("student", "elevation-only")
PAPER_POLICIES: tuple[Kind, ...] = ("teacher", *STUDENTS)

ENCODER_KEY = "hazardctl.image_encoder"
"""A student's metadata holds a second ONNX model here, in base 64. It turns images into the policy's sight."""

TOKEN_GRID = (9, 16)
TOKEN_SIZE = 64
_BRANCH_SIZE = math.prod(TOKEN_GRID) * TOKEN_SIZE
SIGHT_SIZES = {"teacher": 2 * math.prod(_core.SCAN_SHAPE), "student": 2 * _BRANCH_SIZE, "elevation-only": _BRANCH_SIZE}


class SightedDescription(VelocityDescription):
    """After its observation terms, the network takes the teacher's two maps or a student's image tokens."""

    kind: Kind  # type: ignore[assignment]
    source: None = None  # type: ignore[assignment]
    samples: Annotated[int, Field(ge=0)]
    backbone: str | None = None
    """Which DINOv2 features a student was trained on."""

    @property
    def input_size(self) -> int:
        """How many values the network takes."""
        return super().input_size + SIGHT_SIZES[self.kind]

    def spec(self) -> _core.VelocitySpec:
        """The settings as the core takes them."""
        spec = super().spec()
        spec.sight_size = SIGHT_SIZES[self.kind]
        return spec
