"""The teacher's PPO stages: first among hazards, then under growing perturbations."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor, nn

from hazardctl import _core
from hazardctl.policies.sighted import SIGHT_SIZES, TOKEN_SIZE, SightedDescription
from hazardctl.training.paper.guide import steering
from hazardctl.training.paper.interface import ACTION_SIZE, COMMAND, PROPRIO_SIZE, command_scale
from hazardctl.training.paper.network import LATENT_SIZE, Mlp, Teacher, quickly
from hazardctl.training.paper.rewards import Rewards
from hazardctl.training.paper.run import Run
from hazardctl.training.paper.supervised import Examples, Fitter, falling
from hazardctl.training.paper.world import Surroundings, Tally, World

_CRITIC_RATE = 1e-3
_GUIDE_BATCH, _GUIDE_CAPACITY, _GUIDE_EVERY_STEPS = 128, 400_000, 3


@dataclass(frozen=True)
class Guided:
    """For a small budget. PPO moves only the MLPs, and pays for following `guide.steering`, which the semantic branch
    learns to give by regression."""

    actor_rate: float
    branch_rate: float
    branch_updates: int
    pull: float = 0.06
    """The share by which the actor returns to its warm start in each iteration. So few samples hold too few falls to
    learn from, and PPO left to itself trades balance for tracking."""


@dataclass(frozen=True)
class Reinforcement:
    """A stage of the curriculum. The defaults are AME's."""

    name: str
    iterations: int
    surroundings: Surroundings
    scales: tuple[float, float]
    """The perturbations' scale, as the stage begins and from two thirds of it on."""
    noise: float = 0.3
    """Of a new run's actions. AME's is 1, which would shake a warm start to pieces."""
    warm_up: int = 0
    """Iterations in which the actor stays as it is, while a new critic learns."""
    horizon: int = 24
    epochs: int = 5
    minibatches: int = 4
    entropy: float = 0.008
    guided: Guided | None = None


class _Model(MLPModel):  # type: ignore[misc]
    """rsl-rl's view of an MLP on the teacher's latent. Actor and critic share the branches, as in AME."""

    def __init__(self, blank: TensorDict, mlp: Mlp, teacher: Teacher | None, noise: float | None) -> None:
        spread = noise and {"class_name": "GaussianDistribution", "init_std": noise, "std_type": "log"}
        super().__init__(blank, {"own": ["velocity"]}, "own", mlp.last.out_features, [1], distribution_cfg=spread)
        self.mlp, self.teacher, self._privileged = mlp, teacher, noise is None

    def forward(self, obs: TensorDict, *args: Any, **kwargs: Any) -> Any:
        with quickly(obs["velocity"].device):
            return super().forward(obs, *args, **kwargs)

    def get_latent(self, obs: TensorDict, *_: Any) -> Tensor:
        latent = obs["latent"] if self.teacher is None else self.teacher.latent(obs["proprio"], obs["maps"])
        return torch.cat([latent, obs["velocity"]], -1) if self._privileged else latent


class Reinforcer:
    """PPO from rsl-rl."""

    def __init__(self, stage: Reinforcement, teacher: Teacher, interface: SightedDescription, run: Run) -> None:
        self._stage, self._teacher, self._interface, self._run = stage, teacher, interface, run
        robots, shared = stage.surroundings.robots, None if stage.guided else teacher
        sizes = {"latent": LATENT_SIZE} if stage.guided else {"proprio": PROPRIO_SIZE, "maps": SIGHT_SIZES["teacher"]}
        blank = TensorDict(
            {name: torch.zeros(robots, size) for name, size in (sizes | {"velocity": 3}).items()}, [robots]
        )
        actor, critic = (
            _Model(blank, teacher.mlp, shared, stage.noise),
            _Model(blank, Mlp(LATENT_SIZE + 3, 1), shared, None),
        )
        self._ppo = PPO(
            actor,
            critic,
            RolloutStorage("rl", robots, stage.horizon, blank, [ACTION_SIZE], str(run.device)),
            num_learning_epochs=stage.epochs,
            num_mini_batches=stage.minibatches,
            entropy_coef=stage.entropy,
            use_clipped_value_loss=not stage.guided,
            device=str(run.device),
            multi_gpu_cfg={"global_rank": run.rank, "world_size": run.processes} if run.processes > 1 else None,
        )
        self._ppo.optimizer = torch.optim.Adam(
            [{"params": actor.parameters()}, {"params": critic.mlp.parameters()}], fused=True
        )
        self._ppo.learning_rate = 1e-4  # The adaptive schedule raises it within a few updates, where it can.
        if run.processes > 1:
            self._ppo.broadcast_parameters()
        self._fitter, self._examples = Fitter(teacher.semantic, run), Examples(_GUIDE_CAPACITY)
        if stage.guided and not teacher.semantic.attention.out_proj.weight.any():
            _read_as_command(teacher.mlp.first)
        self._warm_start = copy.deepcopy(teacher.mlp)

    def enter(self, rng: np.random.Generator, progress: float) -> None:
        """Draw new robots and courses."""
        stage, run = self._stage, self._run
        self._scale = float(np.interp(progress, (0, 2 / 3), stage.scales))
        self._world = World(self._interface, stage.surroundings, self._scale, rng, run.threads, run.device)
        self._rewards, self._tally = Rewards(self._world, stage.scales[1] > stage.scales[0]), Tally()
        self._observe()

    def iterate(self, progress: float) -> dict[str, float]:
        """Collect and learn. Gives the curves' new points."""
        stage, ppo = self._stage, self._ppo
        with torch.no_grad():
            terms = [self._collect(step) for step in range(stage.horizon)]
            ppo.compute_returns(self._observations)
        warming = progress * stage.iterations < stage.warm_up
        ppo.schedule = "fixed" if stage.guided or warming else "adaptive"
        actor_rate = stage.guided.actor_rate * (1 - 0.8 * progress) if stage.guided else ppo.learning_rate
        for group, rate in zip(ppo.optimizer.param_groups, (0 if warming else actor_rate, _CRITIC_RATE), strict=True):
            group["lr"] = rate
        losses, _ = ppo.update()
        if guided := stage.guided:
            for weights, first in zip(self._teacher.mlp.parameters(), self._warm_start.parameters(), strict=True):
                weights.data.lerp_(first.data, guided.pull)
            rate = falling(guided.branch_rate, progress)
            losses["guide"] = np.mean(
                [self._fitter.step(self._guide_loss(), rate) for _ in range(guided.branch_updates)]
            )
        curves = {f"reward/{name}": float(np.mean([step[name] for step in terms])) for name in terms[0]}
        curves["reward"] = sum(curves.values())
        curves |= {f"{name}_loss": float(loss) for name, loss in losses.items()}
        return (
            curves | self._tally.curves() | {"scale": self._scale, "noise": float(ppo.actor.output_std.detach().mean())}
        )

    def state(self) -> dict[str, Any]:
        """For a checkpoint, and for the next stage."""
        ppo = self._ppo
        parts = {"critic": ppo.critic.mlp, "noise": ppo.actor.distribution, "optimizer": ppo.optimizer}
        parts["warm_start"] = self._warm_start
        return {name: part.state_dict() for name, part in parts.items()} | {
            "rate": ppo.learning_rate,
            "guide": self._fitter.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """From either."""
        ppo = self._ppo
        ppo.critic.mlp.load_state_dict(state["critic"])
        ppo.actor.distribution.load_state_dict(state["noise"])
        ppo.optimizer.load_state_dict(state["optimizer"])
        self._warm_start.load_state_dict(state["warm_start"])
        ppo.learning_rate = state["rate"]
        self._fitter.restore(state["guide"])

    @torch.no_grad()
    def _observe(self) -> None:
        world, device = self._world, self._run.device
        self._seen = {"proprio": world.proprio(), "maps": world.maps()}
        with quickly(device):
            groups = (
                {"latent": self._teacher.latent(self._seen["proprio"], self._seen["maps"])}
                if self._stage.guided
                else self._seen
            )
        velocity = torch.tensor(world.truth().heading_velocity_mps(), dtype=torch.float32, device=device)
        self._observations = TensorDict({**groups, "velocity": velocity}, [len(velocity)])

    def _collect(self, step: int) -> dict[str, float]:
        world, device = self._world, self._run.device
        commands, actions = world.commands(), self._ppo.act(self._observations)
        if self._stage.guided:
            change = steering(commands, self._seen["maps"])
            commands += change
            if step % _GUIDE_EVERY_STEPS == 0:
                self._examples.add(proprio=self._seen["proprio"], maps=self._seen["maps"].half(), change=change)
        world.act(actions)
        rewards, terms = self._rewards.pay(commands.cpu().numpy(), actions.cpu().numpy())
        self._tally.add(world)
        self._observe()
        endings = torch.tensor(world.robots.endings, device=device)
        ended = endings != int(_core.Ending.NONE)
        cut = {"time_outs": ended & (endings < int(_core.Ending.FALL))}
        self._ppo.process_env_step(self._observations, torch.tensor(rewards, device=device).float(), ended, cut)
        return terms

    def _guide_loss(self) -> Tensor:
        batch = self._examples.draw(_GUIDE_BATCH, self._run.device)
        with quickly(self._run.device):
            features = self._teacher.features(1, batch["proprio"], batch["maps"])
        return nn.functional.smooth_l1_loss(features[:, :3], batch["change"] * command_scale(self._interface), beta=0.3)


@torch.no_grad()
def _read_as_command(layer: nn.Linear) -> None:
    """The first three semantic features then add to the command. A new branch gives zeros, so nothing changes yet."""
    _, proprio, semantic = layer.weight.tensor_split([TOKEN_SIZE, LATENT_SIZE - TOKEN_SIZE], dim=1)
    semantic[:, :3] = proprio[:, COMMAND]
