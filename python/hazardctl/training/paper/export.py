"""Writes the paper's networks as policy files."""

import base64
import copy
from pathlib import Path

import torch
from torch import Tensor, nn

from hazardctl.errors import InputError
from hazardctl.perception.student_sight import IMAGE_SHAPE
from hazardctl.policies.description import METADATA_KEY
from hazardctl.policies.sighted import ENCODER_KEY, SIGHT_SIZES, TOKEN_GRID, SightedDescription
from hazardctl.training.onnx_export import traced_onnx
from hazardctl.training.paper.interface import PROPRIO_SIZE
from hazardctl.training.paper.network import Teacher
from hazardctl.training.paper.student_network import Student
from hazardctl.whole_files import write_whole

_WARNING = (
    "This is a research baseline: it has no planner, and may tread on hazards or fall. "
    "Keep the robot on its hoist's slack rope."
)


class _OneInput(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, observation: Tensor) -> Tensor:
        return torch.as_tensor(self.network(observation[:, :PROPRIO_SIZE], observation[:, PROPRIO_SIZE:]))


class _Cnns(nn.Module):
    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student = student

    def forward(self, *images: Tensor) -> Tensor:
        return torch.cat(self.student.tokens(*images), 1).flatten(1)


def export_teacher(teacher: Teacher, description: SightedDescription, path: Path) -> None:
    """Its one input is proprioception, then the two maps."""
    _write(teacher, description, {}, path)


def export_student(student: Student, description: SightedDescription, path: Path) -> None:
    """The file's own network is the part that runs in the tick. The CNNs travel in its metadata."""
    shapes = {"points": (*IMAGE_SHAPE, 4)}
    if "rgb" in student.branches:
        shapes |= {"colour": (*IMAGE_SHAPE, 3), "features": (*TOKEN_GRID, student.projection.in_features)}
    images = {name: torch.zeros(1, *shape) for name, shape in shapes.items()}
    encoder = traced_onnx(_Cnns(copy.deepcopy(student).cpu()), images, "sight", {})
    _write(
        student,
        description.model_copy(update={"notes": [_WARNING]}),
        {ENCODER_KEY: base64.b64encode(encoder).decode()},
        path,
    )


def _write(network: nn.Module, description: SightedDescription, metadata: dict[str, str], path: Path) -> None:
    example = {"observation": torch.zeros(1, PROPRIO_SIZE + SIGHT_SIZES[description.kind])}
    metadata = {METADATA_KEY: description.model_dump_json(), **metadata}
    content = traced_onnx(_OneInput(copy.deepcopy(network).cpu()), example, "action", metadata)
    try:
        write_whole(path, content)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}; make room for it, and run the same command again"
        ) from None
