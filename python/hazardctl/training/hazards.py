"""Trains the hazard model's head on randomised renders."""

from __future__ import annotations

import json
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn
from torch import Tensor
from torch.nn import functional

from hazardctl.errors import InputError
from hazardctl.perception.hazard_model import HazardModel
from hazardctl.training.hazard_data import Samples, load_shards, render_shards
from hazardctl.training.hazard_head import HazardHead, export_head
from hazardctl.training.hazard_scores import Scores, score_model
from hazardctl.training.muon import Muon

BATCH = 8
SCORED_SCALES = (0.0, 1.0)

_KERNEL_RATE = 0.01
_OTHER_RATE = 0.004
_WARM_UP_STEPS = 50
_CHECKPOINT_STEPS = 250


@dataclass(frozen=True)
class _Recipe:
    """Everything that decides the result; a run resumes only with the same."""

    scenes: int
    steps: int
    seed: int


def train_hazards(
    out: Path,
    run_dir: Path,
    scenes: int = 1000,
    steps: int = 8000,
    seed: int = 0,
    workers: int = 2,
    scored_courses: int = 40,
) -> list[Scores]:
    """Render `scenes` floors, train on them, write the head to `out`, and score it on held-out appearances.

    Renders and checkpoints stay in `run_dir`; the same call again carries on from them. `workers` processes render.
    """
    limits = (("scenes", scenes, 1), ("steps", steps, 1), ("seed", seed, 0), ("workers", workers, 1))
    for name, value, least in (*limits, ("scored_courses", scored_courses, 0)):
        if value < least:
            raise InputError(f"{name} is {value}; give {least} or more")
    if out.is_dir():
        raise InputError(f"{out} is a folder; give a file name such as {out / 'hazards.onnx'}")
    try:
        run_dir.mkdir(parents=True, exist_ok=True)
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make folder {error.filename}: {error.strerror}; choose another") from error
    trainer = _Trainer(_Recipe(scenes, steps, seed), run_dir / "checkpoint.pt")

    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("Rendering", total=scenes)
        for rendered in render_shards(run_dir / "views", scenes, seed, workers):
            progress.advance(task, rendered)
        trainer.run(load_shards(run_dir / "views", scenes, seed), progress, run_dir / "loss.jsonl")
        export_head(trainer.head, out)
        scales = progress.track(SCORED_SCALES, description="Scoring") if scored_courses else ()
        scores = [score_model(HazardModel(out), scale, scored_courses) for scale in scales]
    (run_dir / "scores.json").write_text(json.dumps([asdict(score) for score in scores], indent=2))
    return scores


class _Trainer:
    def __init__(self, recipe: _Recipe, checkpoint: Path) -> None:
        self._recipe = recipe
        self._checkpoint = checkpoint
        self._step = 0
        torch.manual_seed(recipe.seed)
        self.head = HazardHead().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        kernels = [weight for weight in self.head.parameters() if weight.ndim == 4 and len(weight) > 1]
        others = [weight for weight in self.head.parameters() if weight.ndim != 4 or len(weight) == 1]
        self._optimisers = (Muon(kernels, _KERNEL_RATE, weight_decay=0.03), torch.optim.Adam(others, _OTHER_RATE))
        if checkpoint.exists():
            self._resume()

    def run(self, samples: Samples, progress: Progress, log: Path) -> None:
        task = progress.add_task("Training", total=self._recipe.steps, completed=self._step)
        losses = []
        # Layers this small gain little from more threads, and one thread sums in the same order on any machine.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            while self._step < self._recipe.steps:
                losses.append(self._update(*_batch(samples, self._step, self._recipe.seed)))
                progress.update(task, completed=self._step, description=f"Training, loss {np.mean(losses):.4f}")
                if self._step % _CHECKPOINT_STEPS == 0 or self._step == self._recipe.steps:
                    self._save()
                    with log.open("a") as file:
                        print(json.dumps({"step": self._step, "loss": float(np.mean(losses))}), file=file)
                    losses.clear()
        finally:
            torch.set_num_threads(threads)

    def _update(self, rgb: Tensor, features: Tensor, hazard: Tensor, weight: Tensor) -> float:
        share = min((self._step + 1) / _WARM_UP_STEPS, 1.0, 1.5 * (1 - self._step / self._recipe.steps))
        loss = functional.binary_cross_entropy_with_logits(self.head(rgb, features), hazard, weight)
        self.head.zero_grad()
        torch.autograd.backward(loss)
        for optimiser, rate in zip(self._optimisers, (_KERNEL_RATE, _OTHER_RATE), strict=True):
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
        self._step += 1
        return loss.item()

    def _save(self) -> None:
        state = {
            "recipe": asdict(self._recipe),
            "step": self._step,
            "head": self.head.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
        }
        draft = self._checkpoint.with_suffix(".draft")
        torch.save(state, draft)
        draft.replace(self._checkpoint)

    def _resume(self) -> None:
        try:
            state = torch.load(self._checkpoint, weights_only=True)
            self.head.load_state_dict(state["head"])
            for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
                optimiser.load_state_dict(saved)
            self._step, recipe = state["step"], state["recipe"]
        except (OSError, EOFError, KeyError, RuntimeError, ValueError, pickle.UnpicklingError) as error:
            raise InputError(f"checkpoint {self._checkpoint} is damaged; delete it to train afresh") from error
        if recipe != asdict(self._recipe):
            raise InputError(
                f"{self._checkpoint} belongs to a run with {recipe}, not {asdict(self._recipe)}; "
                "use those settings, or delete it to train afresh"
            )


def _batch(samples: Samples, step: int, seed: int) -> list[Tensor]:
    """The batch for a step. It depends on nothing else, so a resumed run gives the same model."""
    count = len(samples["rgb"])
    epoch, first = divmod(step * BATCH, count)
    chosen = np.random.default_rng([seed, epoch]).permutation(count).take(range(first, first + BATCH), mode="wrap")
    arrays = [samples[name][chosen] for name in ("rgb", "features", "hazard", "weight")]
    rgb, features, hazard, weight = map(torch.from_numpy, arrays)
    batch = [rgb, features.float(), hazard.float(), weight / 10]
    # Mirrored features are not quite the mirrored image's, which also keeps the head from learning them by heart.
    mirrored = torch.from_numpy((chosen + epoch) % 2 == 1)
    for tensor in batch:
        tensor[mirrored] = tensor[mirrored].flip(2)
    return batch
