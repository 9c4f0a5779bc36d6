"""What the teacher's and the students' runs share: a folder, seeds, curves, and the other processes of `torchrun`."""

import os
import pickle
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed
from torch.utils.tensorboard import SummaryWriter

from hazardctl.errors import InputError
from hazardctl.whole_files import replacing

_VERSION = 1
_SAVE_EVERY_S = 60.0


class Run:
    """Only the first process reads and writes the folder, so machines need no shared disk."""

    def __init__(self, folder: Path, seed: int, threads: int, device: torch.device) -> None:
        self.folder, self.seed, self.threads, self.device = folder, seed, threads, device
        self.rank, self.processes = (distributed.get_rank(), distributed.get_world_size()) if _joined() else (0, 1)
        self.checkpoint = folder / "checkpoint.pt"
        self.iteration = self.samples = 0
        self._earlier_cpu_s, self._saved_s = -time.process_time(), time.monotonic()
        self._curves: SummaryWriter | None = None

    def resume(self, kind: str, preset: str) -> dict[str, Any] | None:
        """The state that the folder holds, if it has one."""
        state = self.from_first(lambda: read_checkpoint(self.checkpoint, kind) if self.checkpoint.exists() else None)
        if state is None:
            return None
        if state["preset"] != preset:
            raise InputError(
                f"the run in {self.folder} has the preset {state['preset']}, not {preset}; "
                f"give --preset {state['preset']}, or use another --run-dir"
            )
        self.iteration, self.samples = state["iteration"], state["samples"]
        self._earlier_cpu_s += state["cpu_s"] / self.processes
        return dict(state)

    def from_first(self, read: Any) -> Any:
        """What `read()` gives in the first process. If it refuses its input, all processes do."""
        result: list[Any] = [None]
        if self.rank == 0:
            try:
                result[0] = read()
            except InputError as error:
                result[0] = error
        if self.processes > 1:
            distributed.broadcast_object_list(result)
        if isinstance(result[0], InputError):
            raise result[0]
        return result[0]

    def reseed(self) -> np.random.Generator:
        """Draws from here on depend only on the seed, the process and the iteration."""
        rng = np.random.default_rng([self.seed, self.rank, self.iteration])
        torch.manual_seed(int(rng.integers(2**31)))
        return rng

    def share_gradients(self, parameters: Iterable[torch.Tensor]) -> None:
        """Average them over the processes."""
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        if self.processes > 1:
            flat = torch.cat([gradient.flatten() for gradient in gradients])
            distributed.all_reduce(flat)
            for gradient, total in zip(gradients, flat.split([part.numel() for part in gradients]), strict=True):
                gradient.copy_(total.view(gradient.shape) / self.processes)

    def advance(self, samples: int, curves: Mapping[str, float]) -> None:
        """End an iteration in which each process took this many samples."""
        self.iteration += 1
        self.samples += samples * self.processes
        if self.rank == 0:
            # A resumed run hides what was drawn after its checkpoint.
            self._curves = self._curves or SummaryWriter(str(self.folder), purge_step=self.iteration, flush_secs=20)
            for name, value in {**curves, "run/samples": self.samples}.items():
                self._curves.add_scalar(name, value, self.iteration)

    def should_save(self, last: bool) -> bool:
        """About once a minute, and at the `last` iteration."""
        return self.rank == 0 and (last or time.monotonic() - self._saved_s > _SAVE_EVERY_S)

    def save(self, kind: str, preset: str, state: Mapping[str, Any]) -> None:
        """Write the checkpoint."""
        cpu_s = (self._earlier_cpu_s + time.process_time()) * self.processes
        heading = {"format_version": _VERSION, "kind": kind, "preset": preset}
        with replacing(self.checkpoint) as draft:
            torch.save(
                {**heading, "iteration": self.iteration, "samples": self.samples, "cpu_s": cpu_s, **state}, draft
            )
        self._saved_s = time.monotonic()

    def close(self) -> None:
        """Flush the curves."""
        if self._curves:
            self._curves.close()


@contextmanager
def open_run(folder: Path, seed: int, threads: int) -> Iterator[Run]:
    """Under `torchrun`, this joins the other processes. Networks made next start alike in all of them."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    run = Run(folder, seed, threads, device)
    try:
        run.from_first(lambda: _make_folder(folder))
        yield run
    finally:
        run.close()
        if _joined():
            distributed.destroy_process_group()


def load_tensors(path: Path, what: str) -> dict[str, Any]:
    """A file of torch's, read without running any code that it holds."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or 'it is cut short'}; give {what}") from None
    except (RuntimeError, EOFError, ValueError, LookupError, pickle.UnpicklingError):
        state = None
    if not isinstance(state, dict):
        raise InputError(f"{path} is damaged, or is no checkpoint; give {what}")
    return state


def read_checkpoint(path: Path, kind: str) -> dict[str, Any]:
    """One that `hazardctl train KIND` wrote."""
    what = f"a checkpoint of `hazardctl train {kind}`, or another --run-dir"
    state = load_tensors(path, what)
    if state.get("kind") != kind:
        raise InputError(f"{path} is not a {kind}'s checkpoint; give {what}")
    if state.get("format_version") != _VERSION:
        raise InputError(f"{path} has format {state.get('format_version')}, not {_VERSION}; upgrade hazardctl")
    return state


@contextmanager
def whole_checkpoint(path: Path) -> Iterator[None]:
    """Put this round the loading of its parts."""
    try:
        yield
    except (RuntimeError, LookupError, ValueError, TypeError):
        raise InputError(f"{path} is not a whole checkpoint; move it away, or use another --run-dir") from None


def _joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}; give another --run-dir") from None
