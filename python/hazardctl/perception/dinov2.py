"""Frozen DINOv2-S features. The weights are fetched and converted on first use, and cached."""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from hazardctl.errors import HazardctlError, InputError
from hazardctl.perception.camera import WAIST_INTRINSICS
from hazardctl.perception.onnx_session import Session, accelerate, open_session
from hazardctl.whole_files import write_whole

HUB_REPOSITORY = "facebook/dinov2-small"
WEIGHTS_FILE = "model.safetensors"
WEIGHTS_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
WEIGHTS_DIR_VARIABLE = "HAZARDCTL_DINOV2_DIR"
BLOCKS = 4
IMAGE_SHAPE = (WAIST_INTRINSICS.height, WAIST_INTRINSICS.width, 3)

# Names the features exactly: a head trained on other features must not be used. Change it with the graph.
BACKBONE_ID = f"dinov2-small-{BLOCKS}-blocks-{IMAGE_SHAPE[1]}x{IMAGE_SHAPE[0]}-int8-v1"


class Dinov2:
    """Turns a 224x126 RGB image into a (9, 16, 384) grid of features."""

    def __init__(self) -> None:
        self._session = accelerate(_open(quantise=True), "DINOv2", float_graph, _trial_images, 0.01, quantised=True)

    def __call__(self, rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
        return np.asarray(self._session.run(None, {"rgb": np.ascontiguousarray(rgb)})[0])


def cache_path(quantise: bool = True) -> Path:
    """Where the converted graph is kept. Copying this file prepares a machine that has no network."""
    name = BACKBONE_ID if quantise else BACKBONE_ID.replace("int8", "float")
    return platformdirs.user_cache_path("hazardctl") / f"{name}.onnx"


def float_graph() -> Path:
    """TensorRT cannot read the quantised graph, so its engine is built from this one."""
    _open(quantise=False)
    return cache_path(quantise=False)


def _open(quantise: bool) -> Session:
    path = cache_path(quantise)
    try:
        return open_session(path)
    except ValueError:
        _write_graph(path, quantise)
        return open_session(path)


def _trial_images() -> list[dict[str, NDArray[np.uint8]]]:
    """Blocks of colour, from fine to coarse."""
    noise = np.random.default_rng(0).integers(0, 256, IMAGE_SHAPE, np.uint8)
    return [{"rgb": noise[::size, ::size].repeat(size, 0).repeat(size, 1)} for size in (1, 7, 14)]


def _write_graph(path: Path, quantise: bool) -> None:
    # Only the first run pays for these imports.
    import safetensors.numpy

    from hazardctl.perception.dinov2_graph import build_graph

    graph = build_graph(safetensors.numpy.load(_read_weights()), *IMAGE_SHAPE[:2], BLOCKS, quantise)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Several processes may start at once; none may see half a file.
        write_whole(path, graph.SerializeToString())
    except OSError as error:
        raise HazardctlError(
            f"cannot write {path}: {error.strerror}; set XDG_CACHE_HOME to a writable folder"
        ) from error


def _read_weights() -> bytes:
    folder = os.environ.get(WEIGHTS_DIR_VARIABLE)
    path = Path(folder).expanduser() / WEIGHTS_FILE if folder else _download()
    remedy = f"put {WEIGHTS_FILE} from {HUB_REPOSITORY} in a folder and name it in {WEIGHTS_DIR_VARIABLE}"
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read DINOv2's weights {path}: {error.strerror}; {remedy}") from error
    if hashlib.sha256(content).hexdigest() != WEIGHTS_SHA256:
        raise InputError(f"{path} is damaged or holds other weights than DINOv2-S's; {remedy}")
    return content


def _download() -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    with contextlib.suppress(OSError):
        return Path(hf_hub_download(HUB_REPOSITORY, WEIGHTS_FILE, local_files_only=True))
    try:
        return Path(hf_hub_download(HUB_REPOSITORY, WEIGHTS_FILE))
    except Exception as error:  # The hub's client passes on its HTTP library's errors.
        raise InputError(
            f"cannot download {WEIGHTS_FILE} (88 MB) from {HUB_REPOSITORY} on Hugging Face ({type(error).__name__}); "
            f"connect once, or name a folder that holds it in {WEIGHTS_DIR_VARIABLE}"
        ) from error
