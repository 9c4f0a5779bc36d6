"""The warm start: DAgger from the footstep policy, which sees the true ground and plans its steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hazardctl import _core
from hazardctl.model_files import shipped_model
from hazardctl.policies.sighted import SightedDescription
from hazardctl.training.paper.interface import ACTION_SCALE_RAD
from hazardctl.training.paper.network import Teacher, quickly
from hazardctl.training.paper.run import Run, load_tensors
from hazardctl.training.paper.supervised import Examples, Fitter, falling
from hazardctl.training.paper.world import Surroundings, Tally, World

_WATCHED_SHARE = 1 / 16  # These robots walk alone, to show how the pupil does, and are not learnt from.
_MAX_NOISE = 0.2
_HUBER = 0.2


@dataclass(frozen=True)
class Imitation:
    """A stage of the curriculum."""

    name: str
    iterations: int
    surroundings: Surroundings
    scale: float
    sees: bool
    """Whether the elevation branch takes part. The gait is learnt many times faster without it."""
    updates: int
    batch: int
    rate: float
    capacity: int
    leash: tuple[float, float]
    """How far the pupil's action may stray from the expert's, as the stage begins and ends."""
    horizon: int = 16


class Imitator:
    """The expert steps by a clock that the pupil cannot see, and its labels mean nothing once the two are out of step.
    So the pupil's action is pulled to within a leash of the expert's, which keeps them together."""

    def __init__(self, stage: Imitation, teacher: Teacher, interface: SightedDescription, run: Run) -> None:
        self._stage, self._teacher, self._interface, self._run = stage, teacher, interface, run
        self._expert, self._fitter = _footstep_actor().to(run.device), Fitter(teacher, run)
        self._examples, self._branches = Examples(stage.capacity), int(stage.sees)
        self._watched = int(stage.surroundings.robots * _WATCHED_SHARE)

    def enter(self, rng: np.random.Generator, progress: float) -> None:
        """Draw new robots and courses."""
        stage, run = self._stage, self._run
        self._world = World(self._interface, stage.surroundings, stage.scale, rng, run.threads, run.device, expert=True)
        self._slack, self._noise = torch.rand(2, stage.surroundings.robots, 1, device=run.device)
        self._noise[: self._watched] = 0
        self._alone, self._leashed = Tally(), Tally()

    def iterate(self, progress: float) -> dict[str, float]:
        """Collect and learn. Gives the curves' new points."""
        stage = self._stage
        leash = (0.3 + 0.7 * self._slack) * float(np.interp(progress, (0, 0.5), stage.leash))
        leash[: self._watched] = torch.inf
        for _ in range(stage.horizon):
            self._collect(leash)
        losses = [self._fitter.step(self._loss(), falling(stage.rate, progress)) for _ in range(stage.updates)]
        return {"loss": float(np.mean(losses))} | self._alone.curves("alone_") | self._leashed.curves()

    def state(self) -> dict[str, Any]:
        """For a checkpoint."""
        return self._fitter.state()

    def restore(self, state: dict[str, Any]) -> None:
        """From one."""
        self._fitter.restore(state)

    @torch.no_grad()
    def _collect(self, leash: Tensor) -> None:
        world, device, learnt = self._world, self._run.device, slice(self._watched, None)
        answers = self._expert(torch.tensor(world.robots.expert_observations, device=device))
        offsets_rad = world.robots.expert_targets_rad(answers.cpu().numpy()) - world.spec.default_pose_rad
        labels = torch.tensor(offsets_rad / ACTION_SCALE_RAD, dtype=torch.float32, device=device)
        proprio = world.proprio()
        maps = world.maps() if self._branches else proprio[:, :0]
        with quickly(device):
            stray = self._teacher(proprio, maps, self._branches) - labels
        stray *= (leash / stray.norm(dim=1, keepdim=True).clamp(min=1e-6)).clamp(max=1)
        world.act(labels + stray + _MAX_NOISE * self._noise**2 * torch.randn_like(labels))
        self._examples.add(proprio=proprio[learnt], maps=maps[learnt].half(), labels=labels[learnt])
        self._alone.add(world, slice(self._watched))
        self._leashed.add(world, learnt)

    def _loss(self) -> Tensor:
        batch = self._examples.draw(self._stage.batch, self._run.device)
        with quickly(self._run.device):
            actions = self._teacher(batch["proprio"], batch["maps"], self._branches)
        return nn.functional.smooth_l1_loss(actions, batch["labels"], beta=_HUBER)


def _footstep_actor() -> nn.Module:
    state = load_tensors(shipped_model("footstep.pt"), "the shipped checkpoint, by installing hazardctl again")
    tensors = [tensor for name, tensor in state["actor_state_dict"].items() if name.startswith("mlp.")]
    layers: list[nn.Module] = []
    for weight, bias in zip(tensors[::2], tensors[1::2], strict=True):
        layers += [nn.Linear(*weight.shape[::-1]), nn.ELU()]
        layers[-2].load_state_dict({"weight": weight, "bias": bias})
    assert len(tensors[-1]) == _core.ACTION_SIZE
    return nn.Sequential(*layers[:-1])
