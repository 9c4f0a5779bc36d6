"""Trains the footstep policy: seeded, and resumable from its run folder."""

import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tensordict import TensorDict

from hazardctl import _core
from hazardctl.errors import InputError
from hazardctl.model_files import shipped_model
from hazardctl.runtime.policy_file import Description
from hazardctl.training.footstep_env import FootstepEnv
from hazardctl.training.footstep_export import export_policy
from hazardctl.training.footstep_floors import KINDS
from hazardctl.training.footstep_robot import TargetRobot
from hazardctl.training.learner import Learner
from hazardctl.training.step_over import clearance_reward, descent_penalty
from hazardctl.whole_files import replacing

_CHECKPOINT_VERSION = 2
_VERSION_1_SIZES = (141, 24)  # Of the observation and of the privileged one.
_HORIZON = 24
_UPDATES_PER_SAVE = 20
_UPDATES_PER_WORLD = 200  # Then new floors and new robots are drawn.
_COARSE_TICK_S, _FINE_TICK_S = 0.01, 0.005
_FINE_FROM_PROGRESS = 0.95
_ENDINGS = [name.lower() for name in _core.Ending.__members__]


@dataclass(frozen=True)
class FootstepSettings:
    """The size of a run. With a `target`, it fine-tunes the shipped policy, and `samples` are further ones."""

    samples: int
    seed: int
    threads: int
    robots: int = 1024
    floors: int = 200
    target: TargetRobot | None = None
    step_over: bool = False
    """Adds the paper's two rewards for stepping over hazards."""

    def progress(self, samples: int) -> float:
        """How far the recipe has got. Fine-tuning repeats its last stage, whose small strides keep what was learnt."""
        start = _FINE_FROM_PROGRESS if self.target else 0.0
        return start + (1 - start) * samples / self.samples


@dataclass
class _Tally:
    endings: NDArray[np.int64] = field(default_factory=lambda: np.zeros((len(KINDS), len(_ENDINGS)), np.int64))
    misses_m: list[float] = field(default_factory=list)
    reward: float = 0.0

    def add(self, env: FootstepEnv) -> None:
        robots = env.robots
        np.add.at(self.endings, (env.floor_kinds[robots.floor_indices], robots.endings), 1)
        self.misses_m += robots.landing_misses_m[robots.landing_misses_m >= 0].tolist()
        self.reward += float(robots.rewards.sum())

    def summary(self) -> dict[str, float]:
        steps = int(self.endings.sum())
        minutes = self.endings.sum(axis=1) * _core.POLICY_PERIOD_S / 60
        per_minute = self.endings.sum(axis=0) / minutes.sum()
        failures = self.endings[:, int(_core.Ending.FALL) :].sum(axis=1) / np.maximum(minutes, 1e-9)
        return {
            "reward": self.reward / steps,
            "median_miss_m": float(np.median(self.misses_m or [0.0])),
            **{f"{name}_per_min": float(rate) for name, rate in zip(_ENDINGS[2:], per_minute[2:], strict=True)},
            **{f"{kind}_failures_per_min": float(rate) for kind, rate in zip(KINDS, failures, strict=True)},
        }


def train_footstep(out: Path, run_dir: Path, settings: FootstepSettings, on_progress: Callable[[int], None]) -> None:
    """Train until `settings.samples` in all, going on from the run folder's checkpoint if it has one."""
    torch.set_num_threads(settings.threads)
    torch.set_flush_denormal(True)
    checkpoint = run_dir / "checkpoint.pt"
    torch.manual_seed(settings.seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    learner = Learner(_blank_observations(settings.robots), _core.ACTION_SIZE, _HORIZON, device)
    samples, inherited = _begin(learner, checkpoint, settings.target)
    run_dir.mkdir(parents=True, exist_ok=True)
    out.parent.mkdir(parents=True, exist_ok=True)
    on_progress(samples)

    while samples < settings.samples:
        env = _draw_world(settings, samples)
        tally = _Tally()
        for update in range(1, _UPDATES_PER_WORLD + 1):
            learner.update(_collect(env, learner, tally, settings.step_over), settings.progress(samples))
            samples += _HORIZON * settings.robots
            on_progress(samples)
            if update % _UPDATES_PER_SAVE == 0 or samples >= settings.samples:
                _save(learner, samples, inherited, settings.target, checkpoint, out)
                with (run_dir / "curves.jsonl").open("a") as curves:
                    noise = float(learner.actor.output_std.detach().mean())
                    print(json.dumps({"samples": samples, **tally.summary(), "noise": noise}), file=curves)
                tally = _Tally()
            if samples >= settings.samples:
                break
    _save(learner, samples, inherited, settings.target, checkpoint, out)


def _draw_world(settings: FootstepSettings, samples: int) -> FootstepEnv:
    rng = np.random.default_rng([settings.seed, samples])
    torch.manual_seed(int(rng.integers(2**31)))
    scales = np.clip(rng.uniform(-0.3, 1.75, settings.robots), 0, 1.5)
    tick_s = _FINE_TICK_S if settings.progress(samples) >= _FINE_FROM_PROGRESS else _COARSE_TICK_S
    robot_file = settings.target.file if settings.target else None
    return FootstepEnv(scales, tick_s, settings.floors, int(rng.integers(2**31)), settings.threads, robot_file)


def _blank_observations(robots: int) -> TensorDict:
    sizes = {"policy": _core.OBSERVATION_SIZE, "privileged": _core.PRIVILEGED_SIZE}
    return TensorDict({name: torch.zeros(robots, size) for name, size in sizes.items()}, [robots])


def _observe(robots: _core.TraineeBatch, device: str) -> TensorDict:
    groups = {"policy": torch.tensor(robots.observations), "privileged": torch.tensor(robots.privileged)}
    return TensorDict(groups, [len(robots.rewards)], device=device)


@torch.no_grad()
def _collect(env: FootstepEnv, learner: Learner, tally: _Tally, step_over: bool) -> TensorDict:
    device = learner.device
    observations = _observe(env.robots, device)
    for _ in range(_HORIZON):
        env.step(learner.ppo.act(observations).cpu().numpy())
        observations, endings = _observe(env.robots, device), torch.tensor(env.robots.endings, device=device)
        ended = endings != int(_core.Ending.NONE)
        rewards = env.robots.rewards
        if step_over:
            feet, moving = env.feet(), np.ones(len(rewards))  # This gait swings a foot only when it has a reason to.
            rewards = rewards + clearance_reward(feet, moving) - descent_penalty(feet, moving)
        learner.record(
            observations,
            torch.tensor(rewards, dtype=torch.float32, device=device),
            ended,
            ended & (endings < int(_core.Ending.FALL)),
        )
        tally.add(env)
    return observations


def _save(
    learner: Learner, samples: int, inherited: int, target: TargetRobot | None, checkpoint: Path, out: Path
) -> None:
    state = {"format_version": _CHECKPOINT_VERSION, "samples": inherited + samples, **learner.ppo.save()}
    if target:
        state["fine_tuning"] = {"file": str(target.file), "fingerprint": target.fingerprint, "from_samples": inherited}
    with replacing(checkpoint) as draft:
        torch.save(state, draft)
    layers = [layer for layer in learner.actor.mlp if isinstance(layer, torch.nn.Linear)]
    mode_machines = list(target.mode_machines) if target else None
    export_policy(layers, Description.of(_core.FootstepSpec(), inherited + samples, mode_machines), out)


def _begin(learner: Learner, checkpoint: Path, target: TargetRobot | None) -> tuple[int, int]:
    """Load what the run goes on from. Gives the run's own samples, and those that it took over from the shipped one."""
    if not checkpoint.exists():
        return 0, _restore(learner, shipped_model("footstep.pt"), "install hazardctl again")[0] if target else 0
    samples, tuning = _restore(learner, checkpoint, "move it away or use another --run-dir")
    if tuning.get("fingerprint") != (target.fingerprint if target else None):
        built_in = "the built-in robot"
        theirs = f"{tuning['file']} (robot {tuning['fingerprint']})" if tuning else built_in
        ours = f"{target.file} (robot {target.fingerprint})" if target else built_in
        remedy = "give that --model as it was" if tuning else "leave out --model"
        raise InputError(
            f"the run in {checkpoint.parent} trains {theirs}, not {ours}; {remedy}, or use another --run-dir"
        )
    inherited = tuning.get("from_samples", 0)
    return samples - inherited, inherited


def _add_inputs(state: dict[str, Any]) -> None:
    """Upgrade format 1: terms that it lacks get no weight, so its networks answer as they did."""
    observed, privileged = _VERSION_1_SIZES

    def widened(weights: torch.Tensor) -> torch.Tensor:
        parts = [torch.nn.functional.pad(weights[:, :observed], (0, _core.OBSERVATION_SIZE - observed))]
        if weights.shape[1] > observed:
            parts.append(torch.nn.functional.pad(weights[:, observed:], (0, _core.PRIVILEGED_SIZE - privileged)))
        return torch.cat(parts, dim=1)

    for tensors in (
        state["actor_state_dict"],
        state["critic_state_dict"],
        *state["optimizer_state_dict"]["state"].values(),
    ):
        for name, tensor in tensors.items():
            if tensor.ndim == 2 and tensor.shape[1] in (observed, observed + privileged):
                tensors[name] = widened(tensor)


def _restore(learner: Learner, checkpoint: Path, remedy: str) -> tuple[int, dict[str, Any]]:
    """Gives the samples in all, and what the checkpoint is being fine-tuned for, if anything."""
    try:
        state = torch.load(checkpoint, map_location="cpu")
        if state["format_version"] == 1:
            _add_inputs(state)
        elif state["format_version"] != _CHECKPOINT_VERSION:
            raise InputError(
                f"{checkpoint} has format {state['format_version']}, not {_CHECKPOINT_VERSION}; upgrade hazardctl"
            )
        learner.ppo.load(state, None, strict=True)
    except (RuntimeError, KeyError, EOFError, OSError, pickle.UnpicklingError):
        raise InputError(f"{checkpoint} is not a whole footstep checkpoint; {remedy}") from None
    return int(state["samples"]), state.get("fine_tuning", {})
