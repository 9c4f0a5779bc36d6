"""Built engines, kept by model, precision, TensorRT version and GPU. An engine fits nothing else."""

import hashlib
import re
from pathlib import Path

import platformdirs

from hazardctl.accelerator.toolkit import Toolkit
from hazardctl.whole_files import write_whole

_HEADING = b"hazardctl engine 1\n"
_DIGEST_BYTES = hashlib.sha256().digest_size


def engine_path(model: bytes, half: bool, toolkit: Toolkit) -> Path:
    """Where this engine is, or will be."""
    place = re.sub(r"[^\w.]+", "-", f"tensorrt {toolkit.version} {toolkit.gpu}")
    name = f"{hashlib.sha256(model).hexdigest()}-fp{16 if half else 32}.engine"
    return platformdirs.user_cache_path("hazardctl") / "engines" / place / name


def read_plan(path: Path) -> bytes | None:
    """None if it is missing or damaged. TensorRT may crash on a damaged one, so each carries a checksum."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    plan = content[len(_HEADING) + _DIGEST_BYTES :]
    return plan if content.startswith(_HEADING + hashlib.sha256(plan).digest()) else None


def write_plan(path: Path, plan: bytes) -> None:
    """Nobody sees half a file, even after a power cut. Raises RuntimeError."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, _HEADING + hashlib.sha256(plan).digest() + plan)
    except OSError as error:
        raise RuntimeError(f"{path} cannot be written ({error.strerror}); XDG_CACHE_HOME moves it") from error
