"""Where the shipped networks are, and the checksum that each carries.

ONNX has no checksum of its own, and a network with damaged weights would load and misbehave silently.
"""

import hashlib
from pathlib import Path

CHECKSUM_KEY = "sha256"
BLANK_CHECKSUM = "checksum:" + "0" * 64

_PACKAGE_DIR = Path(__file__).parent


def shipped_model(name: str) -> Path:
    """A wheel holds the models inside the package; a checkout holds them at its top."""
    in_wheel = _PACKAGE_DIR / "models"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE_DIR.parents[1] / "models") / name


def seal(model: bytes) -> bytes:
    """Fill in the checksum of a serialised model whose metadata holds `BLANK_CHECKSUM`."""
    return model.replace(BLANK_CHECKSUM.encode(), f"checksum:{hashlib.sha256(model).hexdigest()}".encode())


def is_intact(model: bytes, checksum: str) -> bool:
    """Whether a serialised model is as it was sealed. `checksum` is from its metadata."""
    return (
        checksum not in ("", BLANK_CHECKSUM)
        and seal(model.replace(checksum.encode(), BLANK_CHECKSUM.encode())) == model
    )
