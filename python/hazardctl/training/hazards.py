"""Trains the hazard model's head on randomised renders."""

from __future__ import annotations

import hashlib
import json
import math
import pickle
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hazardctl.errors import InputError
from hazardctl.perception.hazard_model import HazardModel
from hazardctl.training.floor_photos import FloorPhotos
from hazardctl.training.hazard_data import Samples, TrainingSet
from hazardctl.training.hazard_head import HazardHead, export_head
from hazardctl.training.hazard_scores import Scores, score_model, score_painted
from hazardctl.training.hazard_start import Layer, adopt, read_convolutions
from hazardctl.training.muon import Muon
from hazardctl.whole_files import replacing

BATCH = 8
SCORED_SCALES = (0.0, 1.0)
# Terrains without hazards only show false alarms, for which fewer courses do.
SCORED_SHARES = {"flat": 1.0, "uneven": 0.5, "stairs": 0.2, "stakes": 0.2, "stonebridge": 0.2}

_CHECKPOINT_VERSION = 1
_KERNEL_RATE = 0.01
_OTHER_RATE = 0.004
_WARM_UP_STEPS = 50
_CHECKPOINT_STEPS = 250
_TUNING_RATE_SHARE = 0.6
_ADOPTION_BATCHES = 8
# Roughly what each takes, against an update, so that progress moves evenly in time.
_SCENE_COST, _COURSE_COST = 16, 8


@dataclass(frozen=True)
class _Recipe:
    """Everything that decides the result; a run resumes only with the same."""

    scenes: int
    steps: int
    seed: int
    start_sha256: str | None
    photos: str


def train_hazards(
    out: Path,
    run_dir: Path,
    scenes: int = 1000,
    steps: int = 8000,
    seed: int = 0,
    workers: int = 2,
    scored_courses: int = 40,
    start_from: Path | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
    floor_photos: Path | None = None,
) -> list[Scores]:
    """Render `scenes` courses, train on them, write the head to `out`, and score it on held-out appearances.

    Renders and checkpoints stay in `run_dir`; the same call again carries on from them. `workers` processes render.
    `start_from` is a model to fine-tune. `on_progress` is given the share of the work that is done.
    `floor_photos` is a folder of pictures of clean floors, to lay beside the procedural ones.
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
    start = None if start_from is None else read_convolutions(start_from)
    start_sha256 = None if start_from is None else hashlib.sha256(start_from.read_bytes()).hexdigest()
    views = TrainingSet(run_dir / "views", scenes, seed, FloorPhotos.in_folder(floor_photos))
    trainer = _Trainer(_Recipe(scenes, steps, seed, start_sha256, views.photos.tag()), start, run_dir / "checkpoint.pt")
    scored = [
        (terrain, scale, math.ceil(share * scored_courses))
        for terrain, share in SCORED_SHARES.items()
        for scale in SCORED_SCALES
        if scored_courses
    ]
    total = _SCENE_COST * scenes + steps + _COURSE_COST * sum(courses for *_, courses in scored)

    done = 0
    for share in views.render(workers):
        done += round(_SCENE_COST * scenes * share)
        on_progress(done / total)
    for step in trainer.run(views.load(), run_dir / "loss.jsonl"):
        on_progress((done + step) / total)
    done += steps
    export_head(trainer.head, out)
    scores = []
    for terrain, scale, courses in scored:
        scores.append(score_model(HazardModel(out), terrain, scale, courses))
        done += _COURSE_COST * courses
        on_progress(done / total)
    if scored_courses:
        scores.append(score_painted(HazardModel(out), views.photos.held_out, 2 * scored_courses))
    (run_dir / "scores.json").write_text(json.dumps([asdict(score) for score in scores], indent=2))
    return scores


class _Trainer:
    def __init__(self, recipe: _Recipe, start: list[Layer] | None, checkpoint: Path) -> None:
        self._recipe = recipe
        self._start = start
        self._checkpoint = checkpoint
        self._step = 0
        torch.manual_seed(recipe.seed)
        self.head = HazardHead().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        kernels = [weight for weight in self.head.parameters() if weight.ndim == 4 and len(weight) > 1]
        others = [weight for weight in self.head.parameters() if weight.ndim != 4 or len(weight) == 1]
        self._optimisers = (Muon(kernels, _KERNEL_RATE, weight_decay=0.03), torch.optim.Adam(others, _OTHER_RATE))
        if checkpoint.exists():
            self._resume()

    def run(self, samples: Samples, log: Path) -> Iterator[int]:
        """Train to the end, yielding the number of steps done after each."""
        losses = []
        # Layers this small gain little from more threads, and one thread always sums in the same order.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            if self._start and self._step == 0:
                batches = [_batch(samples, step, self._recipe.seed)[:2] for step in range(_ADOPTION_BATCHES)]
                adopt(self.head, self._start, *map(torch.cat, zip(*batches, strict=True)))
            while self._step < self._recipe.steps:
                losses.append(self._update(*_batch(samples, self._step, self._recipe.seed)))
                if self._step % _CHECKPOINT_STEPS == 0 or self._step == self._recipe.steps:
                    self._save()
                    with log.open("a") as file:
                        print(json.dumps({"step": self._step, "loss": float(np.mean(losses))}), file=file)
                    losses.clear()
                yield self._step
        finally:
            torch.set_num_threads(threads)

    def _update(self, rgb: Tensor, features: Tensor, hazard: Tensor, weight: Tensor) -> float:
        share = min((self._step + 1) / _WARM_UP_STEPS, 1.0, 1.5 * (1 - self._step / self._recipe.steps))
        share *= _TUNING_RATE_SHARE if self._start else 1.0
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):  # Elsewhere it is emulated, slowly.
            logits = self.head(rgb, features)
        loss = functional.binary_cross_entropy_with_logits(logits.float(), hazard, weight)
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
        with replacing(self._checkpoint) as draft:
            torch.save({"format_version": _CHECKPOINT_VERSION, **state}, draft)

    def _resume(self) -> None:
        try:
            state = torch.load(self._checkpoint, weights_only=True)
            if (version := state.get("format_version", 1)) != _CHECKPOINT_VERSION:
                raise InputError(
                    f"{self._checkpoint} has format {version}, not {_CHECKPOINT_VERSION}; upgrade hazardctl"
                )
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
