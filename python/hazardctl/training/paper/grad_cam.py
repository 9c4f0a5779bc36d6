"""Grad-CAM (Selvaraju and others, 2017): which parts of a student's images drive one leg. The paper's Figure 6."""

from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor

from hazardctl.errors import InputError
from hazardctl.perception.dinov2 import Dinov2
from hazardctl.policies.sighted import TOKEN_GRID, SightedDescription
from hazardctl.sim.course import make_course
from hazardctl.training.paper.filming import STEPS_PER_FRAME, Cameras, unpacked
from hazardctl.training.paper.run import read_checkpoint
from hazardctl.training.paper.student import students_of
from hazardctl.training.paper.student_network import Student
from hazardctl.training.paper.teacher import teacher_of
from hazardctl.training.paper.world import Surroundings, World

_FRAMES_APART = 15


class Moment(NamedTuple):
    """A frame, and each branch's map over it."""

    time_s: float
    images: dict[str, NDArray[np.generic]]
    maps: dict[str, Tensor]


def leg_actions(interface: SightedDescription, leg: str) -> list[int]:
    """Which outputs drive the left or the right leg."""
    parts = tuple(f"{leg}_{part}" for part in ("hip", "knee", "ankle"))
    return [index for index, joint in enumerate(interface.action_joints) if joint.startswith(parts)]


def grad_cam(student: Student, proprio: Tensor, images: list[Tensor], actions: list[int]) -> dict[str, Tensor]:
    """What makes these actions large in one state: a map from 0 to 1 over each branch's last convolution."""
    tokens = [own.detach().requires_grad_() for own in student.tokens(*images)]
    size = student(proprio, torch.stack(tokens, 1))[0, actions].norm()
    maps = {}
    for name, own, gradient in zip(student.branches, tokens, torch.autograd.grad(size, tokens), strict=True):
        heat = (own.detach() * gradient.mean(1, keepdim=True)).sum(-1).relu().reshape(TOKEN_GRID)
        maps[name] = heat / heat.max().clamp(min=1e-20)
    return maps


def watch(checkpoint: Path, kind: str, leg: str, terrain: str, level: int, seed: int, moments: int) -> list[Moment]:
    """Let the student walk a course, and explain a frame every 1.5 s."""
    make_course(terrain, level, seed)  # Refuses a terrain that does not exist.
    state = read_checkpoint(checkpoint, "student")
    students, interface = students_of(state, checkpoint), teacher_of(state, checkpoint)[1]
    if kind not in students:
        raise InputError(f"{checkpoint} holds only the {' and '.join(students)}; give that --kind")
    student, rng, found = students[kind], np.random.default_rng(seed), list[Moment]()
    world = World(interface, Surroundings({terrain: 1}, 1, 1, (level,), roaming=0), 0, rng, 1, torch.device("cpu"))
    with closing(Cameras(world, 0, rng, Dinov2() if kind == "student" else None)) as cameras:
        for frame in range(1, moments * _FRAMES_APART + 1):
            images = unpacked(cameras.frames(), kind == "student")
            if frame % _FRAMES_APART == 0:
                maps = grad_cam(student, world.proprio(), images, leg_actions(interface, leg))
                found.append(Moment(world.time_s, cameras.latest, maps))
            with torch.no_grad():
                sight = torch.stack(student.tokens(*images), 1)
                for _ in range(STEPS_PER_FRAME):
                    world.act(student(world.proprio(), sight))
                    cameras.follow()
    return found


def as_png(moments: list[Moment], leg: str) -> bytes:
    """A row for each moment: each branch's image, and the map laid over it."""
    columns = 2 * len(moments[0].maps)
    figure = Figure(figsize=(2.6 * columns, 0.4 + 1.55 * len(moments)), dpi=100, layout="constrained")
    for row, moment in zip(figure.subplots(len(moments), columns, squeeze=False), moments, strict=True):
        for plain, laid, (name, heat) in zip(row[::2], row[1::2], moment.maps.items(), strict=True):
            for axes in (plain, laid):
                extent = axes.imshow(moment.images[name], cmap="gray_r", vmin=0.3, vmax=2.5).get_extent()
                axes.set(xticks=[], yticks=[])
            laid.imshow(heat, cmap="inferno", vmin=0, vmax=1, alpha=0.6, extent=extent, interpolation="bilinear")
            if moment is moments[0]:
                plain.set_title("Depth" if name == "depth" else "RGB", fontsize="medium")
                laid.set_title(f"Grad-CAM, {leg} leg", fontsize="medium")
        row[0].set_ylabel(f"{moment.time_s:.1f} s")
    image = BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()
