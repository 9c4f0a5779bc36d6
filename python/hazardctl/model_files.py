"""Where the shipped networks are."""

from pathlib import Path

_PACKAGE_DIR = Path(__file__).parent


def shipped_model(name: str) -> Path:
    """A wheel holds the models inside the package; a checkout holds them at its top."""
    in_wheel = _PACKAGE_DIR / "models"
    return (in_wheel if in_wheel.is_dir() else _PACKAGE_DIR.parents[1] / "models") / name
