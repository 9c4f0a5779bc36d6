"""Opens ONNX models for perception: one thread that never spins, so that the control loop keeps its core."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from hazardctl.accelerator import toolkit, trial
from hazardctl.accelerator.trial import Backend, Tensors
from hazardctl.errors import HazardctlError

# ONNX Runtime reads this as it loads; its API for the same switch can come too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

Session: TypeAlias = onnxruntime.InferenceSession

_backend: Backend = "cpu"


class Runs(Protocol):
    """What is left of a session once it may be on the GPU."""

    def run(self, names: Sequence[str] | None, feeds: Tensors, /) -> Sequence[Any]: ...


def use_backend(backend: Backend) -> None:
    """For the networks that this process opens from now on. Until then it is the CPU, so that benchmarks repeat."""
    global _backend
    _backend = backend


def open_session(model: Path | bytes) -> Session:
    """Load a model. Raises `ValueError` if the file is not one that ONNX Runtime can run."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    try:
        return Session(model if isinstance(model, bytes) else str(model), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ValueError(str(error)) from error


def accelerate(
    session: Session,
    name: str,
    model: Callable[[], Path],
    samples: Callable[[], Sequence[Tensors]],
    tolerance: float,
    *,
    outliers: float = 0.0,
    half: bool = False,
    quantised: bool = False,
) -> Runs:
    """`session`, or an engine built from `model` that has won its trial. `trial.Network` explains the figures.

    If `session` is `quantised`, `model` is its float original, and the engine must agree with that.
    """
    if _backend == "cpu":
        return session
    try:
        tensorrt, path = toolkit.perception_toolkit(), model()
        exact = _runner(open_session(path)) if quantised else None
        network = trial.Network(name, path, _runner(session), samples(), tolerance, outliers, half, exact)
        engine = trial.sound_engine(network, tensorrt, trial.engine_runner)
        choice = trial.race(network, engine, _backend)
    except (RuntimeError, ValueError, HazardctlError) as error:
        choice = trial.without_tensorrt(name, _backend, str(error))
    trial.tell(choice.words)
    return _EngineSession(name, engine.run, _output_names(session)) if choice.engine_file else session


class _EngineSession:
    def __init__(self, name: str, run: trial.Runner, output_names: list[str]) -> None:
        self._name, self._run, self._output_names = name, run, output_names

    def run(self, names: Sequence[str] | None, feeds: Tensors, /) -> Sequence[Any]:
        try:
            outputs = self._run(feeds)
        except RuntimeError as error:
            raise HazardctlError(f"{self._name} stopped: {error}; start again, if need be with --backend cpu") from None
        return [outputs[name] for name in names or self._output_names]


def _runner(session: Session) -> trial.Runner:
    names = _output_names(session)
    return lambda feeds: dict(zip(names, session.run(names, feeds), strict=True))


def _output_names(session: Session) -> list[str]:
    return [output.name for output in session.get_outputs()]
