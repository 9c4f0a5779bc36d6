"""What `hazardctl see` shows and writes."""

import itertools
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from hazardctl.errors import InputError
from hazardctl.images import encode_png
from hazardctl.perception import devices
from hazardctl.perception.hazard_model import HazardModel
from hazardctl.perception.photo import read_photo
from hazardctl.perception.survey import THRESHOLD, overlay, survey

Sighting = dict[str, Any]
Pixels = NDArray[np.uint8]


def in_files(model: HazardModel, paths: list[Path], out: Path | None, quiet: bool) -> list[Sighting]:
    """One result for each file. A file that cannot be read is named, and the rest are still done."""
    console, results = Console(quiet=quiet), []
    taken = {path.resolve() for path in paths}
    for path in paths:
        result: Sighting = {"image": str(path), "hazard_fraction": None, "mask": None, "overlay": None}
        results.append(result)
        try:
            photo = read_photo(path)
        except InputError as error:
            print(f"hazardctl: {error}", file=sys.stderr)
            result["error"] = str(error)
            continue
        hazard = (survey(model, photo.rgb) > THRESHOLD) & photo.opaque
        result["hazard_fraction"], drawn = float(hazard.mean()), overlay(photo.rgb, hazard)
        if out:
            result |= _write(out, _free_stem(out, path.stem, taken), hazard, drawn, photo.size_px)
        console.print(_display(console, result, drawn), soft_wrap=True)
    return results


def in_camera(model: HazardModel, name: str, frames: int | None, out: Path | None, quiet: bool) -> list[Sighting]:
    """The robot's own verdict on each frame, until told to stop. Only the last frame is returned and written."""
    console, results = Console(quiet=quiet), []
    with closing(devices.colour_frames(name)) as images, Live(console=console, auto_refresh=False) as live:
        with suppress(KeyboardInterrupt):
            for rgb in itertools.islice(images, frames):
                hazard = model(rgb) > THRESHOLD
                drawn = overlay(rgb, hazard)
                results = [{"image": name, "hazard_fraction": float(hazard.mean()), "mask": None, "overlay": None}]
                live.update(_display(console, results[0], drawn), refresh=True)
        if out and results:
            results[0] |= _write(out, "camera", hazard, drawn, (hazard.shape[1], hazard.shape[0]))
            live.update(_display(console, results[0], drawn), refresh=True)
    return results


def write_png(path: Path, pixels: Pixels) -> Path:
    """Write a grey or an RGB image."""
    path.write_bytes(encode_png(pixels))
    return path


def _free_stem(out: Path, stem: str, taken: set[Path]) -> str:
    """Photos from two folders may share a name, and no photo may be written over."""
    for number in itertools.count(1):
        free = stem[:100] if number == 1 else f"{stem[:100]}-{number}"
        paths = {(out / f"{free}-{part}.png").resolve() for part in ("mask", "overlay")}
        if not paths & taken:
            break
    taken |= paths
    return free


def _write(out: Path, stem: str, hazard: NDArray[np.bool_], drawn: Pixels, size_px: tuple[int, int]) -> Sighting:
    mask = np.asarray(cv2.resize(hazard * np.uint8(255), size_px, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
    return {
        "mask": str(write_png(out / f"{stem}-mask.png", mask)),
        "overlay": str(write_png(out / f"{stem}-overlay.png", drawn)),
    }


def _display(console: Console, result: Sighting, drawn: Pixels) -> Group:
    written = f"; see {result['overlay']}" if result["overlay"] else ""
    caption = Text(f"{result['image']}: {result['hazard_fraction']:.1%} is hazard{written}")
    if not console.is_terminal or console.color_system is None:
        return Group(caption)
    # Each character is two pixels, one above the other.
    zoom = min(min(console.width, 100) / drawn.shape[1], 2 * (console.height - 3) / drawn.shape[0])
    size = (max(int(drawn.shape[1] * zoom), 1), 2 * max(int(drawn.shape[0] * zoom / 2), 1))
    cells = [[f"#{bytes(rgb).hex()}" for rgb in row] for row in cv2.resize(drawn, size, interpolation=cv2.INTER_AREA)]
    lines = [
        Text.assemble(*(("▀", f"{above} on {below}") for above, below in zip(*pair, strict=True)))
        for pair in zip(cells[::2], cells[1::2], strict=True)
    ]
    return Group(*lines, caption)
