"""Distils the frozen teacher into students with DAgger: the paper's section 3.2.3."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hazardctl import _core
from hazardctl.perception.dinov2 import Dinov2
from hazardctl.policies.sighted import TOKEN_SIZE, SightedDescription
from hazardctl.training.paper.filming import STEPS_PER_FRAME, Cameras, unpacked
from hazardctl.training.paper.interface import COMMAND, PROPRIO_SIZE
from hazardctl.training.paper.network import Teacher, quickly
from hazardctl.training.paper.run import Run
from hazardctl.training.paper.student_network import PIXELS_PER_TOKEN, Student
from hazardctl.training.paper.supervised import Examples, Fitter, falling
from hazardctl.training.paper.world import Surroundings, Tally, World

TEACHER_ITERATIONS, HANDOVER_ITERATIONS = 200, 800

_BLANK_SHARE = 0.3  # Of the frames in which the robot is told to stand: it must balance before any image has come.
_HAZARD_WEIGHT = 4.0  # Hazards cover few pixels.


def teacher_share(iteration: int) -> float:
    """The chance that the teacher is in control, in the iteration of this number from 0."""
    return float(np.interp(iteration, (TEACHER_ITERATIONS - 1, TEACHER_ITERATIONS - 1 + HANDOVER_ITERATIONS), (1, 0)))


def distillation_loss(student_actions: Tensor, teacher_actions: Tensor) -> Tensor:
    """Equation 4, for actions as (states, 29)."""
    return ((student_actions - teacher_actions).square().sum(-1) / student_actions.shape[-1]).mean()


@dataclass(frozen=True)
class Distillation:
    """The size of a run."""

    iterations: int
    surroundings: Surroundings
    scale: float
    frames: int
    """That each robot takes in an iteration."""
    updates: int
    batch: int
    """Frames, each with the five states that used it."""
    capacity: int
    branch_rate: float
    mlp_rate: float
    auxiliary: float = 0.0
    """The weight of two further losses, for a small budget: the teacher's map features, and which pixels are hazard."""

    @property
    def horizon(self) -> int:
        """Steps in an iteration."""
        return self.frames * STEPS_PER_FRAME


class _Pupil(nn.Module):
    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student, self.colour = student, "rgb" in student.branches
        self.spotter = nn.ModuleDict({"last": nn.Linear(TOKEN_SIZE * len(student.branches), PIXELS_PER_TOKEN)})


class Distiller:
    """The students drive equal shares of the robots, and all learn from the same frames, labels and batches."""

    def __init__(
        self,
        settings: Distillation,
        teacher: Teacher,
        interface: SightedDescription,
        students: Mapping[str, Student],
        run: Run,
    ) -> None:
        self._settings, self._teacher, self._interface, self._run = settings, teacher, interface, run
        self._pupils = {kind: _Pupil(student).to(run.device) for kind, student in students.items()}
        slow = {"student.mlp.": settings.mlp_rate / settings.branch_rate}
        self._fitters = {kind: Fitter(pupil, run, slow) for kind, pupil in self._pupils.items()}
        self._robots = {kind: slice(index, None, len(students)) for index, kind in enumerate(students)}
        self._backbone = Dinov2() if "student" in students else None
        self._examples = Examples(settings.capacity)
        self._cameras: Cameras | None = None

    def enter(self, rng: np.random.Generator) -> None:
        """Draw new robots and courses."""
        self.close()
        settings, run = self._settings, self._run
        self._world = World(self._interface, settings.surroundings, settings.scale, rng, run.threads, run.device)
        self._cameras = Cameras(self._world, settings.scale, rng, self._backbone)
        self._tallies = {kind: Tally() for kind in self._pupils}

    def iterate(self, progress: float) -> dict[str, float]:
        """Collect and learn. Gives the curves' new points."""
        settings, share = self._settings, teacher_share(self._run.iteration)
        for _ in range(settings.frames):
            self._collect(share)
        curves = {"teacher_share": share}
        rate = falling(settings.branch_rate, progress)
        for _ in range(settings.updates):
            batch = self._examples.draw(settings.batch, self._run.device)
            standing = ~batch["proprio"][..., COMMAND].flatten(1).any(1)
            batch["shown"] = ~standing | (torch.rand_like(standing, dtype=torch.float32) > _BLANK_SHARE)
            for kind, fitter in self._fitters.items():
                with quickly(self._run.device):
                    losses = self._losses(self._pupils[kind], batch)
                fitter.step(sum(losses.values(), torch.zeros(())), rate)
                for name, loss in losses.items():
                    curves[f"{kind}/{name}"] = curves.get(f"{kind}/{name}", 0) + float(loss.detach()) / settings.updates
        for kind, tally in self._tallies.items():
            curves |= tally.curves(f"{kind}/")
        return curves

    def state(self) -> dict[str, Any]:
        """For a checkpoint, beside the students."""
        return {
            kind: {"spotter": pupil.spotter.state_dict(), **self._fitters[kind].state()}
            for kind, pupil in self._pupils.items()
        }

    def restore(self, state: dict[str, Any]) -> None:
        """From one."""
        for kind, pupil in self._pupils.items():
            pupil.spotter.load_state_dict(state[kind]["spotter"])
            self._fitters[kind].restore(state[kind])

    def close(self) -> None:
        """Free the renderers."""
        if self._cameras:
            self._cameras.close()

    @torch.no_grad()
    def _collect(self, share: float) -> None:
        """One frame for each robot, and the steps for which it is held."""
        assert self._cameras
        world, device, frames = self._world, self._run.device, self._cameras.frames()
        by_teacher = torch.rand(len(world.robots.endings), 1, device=device) < share
        tokens, steps, unbroken = {}, [], np.ones(len(by_teacher), bool)
        with quickly(device):
            for kind, pupil in self._pupils.items() if share < 1 else ():
                own = {name: values[self._robots[kind]].to(device) for name, values in frames.items()}
                tokens[kind] = torch.stack(pupil.student.tokens(*unpacked(own, pupil.colour)), 1)
            for _ in range(STEPS_PER_FRAME):
                proprio = world.proprio()
                latent = self._teacher.latent(proprio, world.maps())
                labels = self._teacher.mlp(latent)
                steps.append((latent, labels))
                actions = labels.clone()
                for kind, sight in tokens.items():
                    actions[self._robots[kind]] = self._pupils[kind].student(proprio[self._robots[kind]], sight)
                world.act(torch.where(by_teacher, labels, actions))
                self._cameras.follow()
                unbroken &= world.robots.endings == int(_core.Ending.NONE)
                for kind, tally in self._tallies.items():
                    tally.add(world, self._robots[kind])
        latent, labels = (torch.stack(values, 1) for values in zip(*steps, strict=True))
        elevation, proprio, semantic = latent.split([TOKEN_SIZE, PROPRIO_SIZE, TOKEN_SIZE], -1)
        fields = {"proprio": proprio, "labels": labels, "wanted": torch.cat([elevation, semantic], -1), **frames}
        self._examples.add(**{name: values.cpu()[unbroken] for name, values in fields.items()})

    def _losses(self, pupil: _Pupil, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        student, proprio = pupil.student, batch["proprio"]
        tokens = student.tokens(*unpacked(batch, pupil.colour))
        features = student.features(proprio, [own * batch["shown"][:, None, None] for own in tokens])
        losses = {"distillation_loss": distillation_loss(student.act(proprio, features), batch["labels"])}
        if weight := self._settings.auxiliary:
            errors = nn.functional.smooth_l1_loss(features, batch["wanted"], reduction="none", beta=0.5)
            cover = nn.functional.pixel_unshuffle(batch["hazard"][:, None].float(), 2).flatten(2).transpose(1, 2)
            logits, rare = pupil.spotter["last"](torch.cat(tokens, -1)).float(), cover.new_tensor(_HAZARD_WEIGHT)
            losses["elevation_loss"] = weight * errors[..., :TOKEN_SIZE].mean()
            losses["semantic_loss"] = weight * errors[..., TOKEN_SIZE:].sum(-1).mean() / 3
            losses["pixel_loss"] = weight * nn.functional.binary_cross_entropy_with_logits(
                logits, cover, pos_weight=rare
            )
        return losses
