"""Opens ONNX models for perception: one thread that never spins, so that the control loop keeps its core."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TypeAlias

# ONNX Runtime reads this as it loads; its API for the same switch can come too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

Session: TypeAlias = onnxruntime.InferenceSession


def open_session(path: Path) -> Session:
    """Load a model. Raises `ValueError` if the file is not one that ONNX Runtime can run."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    try:
        return Session(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise ValueError(str(error)) from error
