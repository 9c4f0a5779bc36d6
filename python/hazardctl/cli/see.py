"""`hazardctl see` and `hazardctl teach`."""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from hazardctl.cli import options
from hazardctl.errors import InputError


def see(
    images: Annotated[list[Path] | None, typer.Argument(metavar="[IMAGE...]", help="Without any, the camera.")] = None,
    out: Annotated[Path | None, typer.Option(file_okay=False, metavar="DIR", help="Write masks and overlays.")] = None,
    camera: Annotated[
        str | None, typer.Option(help="As for `start`, or a webcam's number, or a video. Default: the settings'.")
    ] = None,
    frames: Annotated[int | None, typer.Option(min=1, help="Stop the camera after this many. Default: Ctrl-C.")] = None,
    hazard_model: options.HazardModel = None,
    as_json: options.Json = False,
) -> None:
    """Show what the hazard model marks, in photos or in the live camera."""
    from hazardctl.cli import sightings
    from hazardctl.perception.hazard_model import HazardModel
    from hazardctl.runtime.settings import load_settings

    if images and (camera or frames):
        raise InputError("--camera and --frames are for the live camera; give them or image files, not both")
    settings = load_settings(None, camera=camera)
    model = HazardModel(hazard_model or settings.hazard_model)
    if out:
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make folder {out}: {error.strerror}; choose another") from None
    results: list[dict[str, Any]] = (
        sightings.in_files(model, images, out, quiet=as_json)
        if images
        else sightings.in_camera(model, settings.camera_device, frames, out, quiet=as_json)
    )
    if as_json:
        print(json.dumps(results))
    if any("error" in result for result in results):
        raise typer.Exit(2)


def teach(
    photos: Annotated[list[Path], typer.Argument(metavar="PHOTO...", help="Your floor with nothing on it.")],
    hazard: Annotated[
        list[Path] | None, typer.Option(metavar="PHOTO", help="A hazard lying on that floor; repeat for more.")
    ] = None,
    out: Annotated[Path, typer.Option(dir_okay=False, metavar="FILE")] = Path("taught.onnx"),
    hazard_model: options.HazardModel = None,
    as_json: options.Json = False,
) -> None:
    """Adapt the hazard model to your floor, from a few photos taken from about waist height."""
    from hazardctl.cli.progress import progress
    from hazardctl.cli.sightings import write_png
    from hazardctl.model_files import shipped_model
    from hazardctl.perception.hazard_model import SHIPPED_NAME, HazardModel
    from hazardctl.perception.survey import overlay
    from hazardctl.training import teach as teaching
    from hazardctl.whole_files import replace_keeping

    if out.suffix != ".onnx" or not out.parent.is_dir():
        raise InputError(f"--out is {out}; give a name that ends in .onnx, in a folder that exists")
    base = hazard_model or shipped_model(SHIPPED_NAME)
    HazardModel(base)  # Refuses a file that is no sound hazard model.
    floors = teaching.read_floors(photos)
    shown = teaching.outline_hazards(floors, hazard or [])
    with progress("Teaching", 100, "%") as show:
        content, lesson = teaching.teach(base, floors, shown, lambda done: show(100 * done))
    replace_keeping(out, content)
    outlines = [
        str(write_png(out.with_name(f"{out.stem}-hazard-{number}.png"), overlay(each.rgb, each.mask)))
        for number, each in enumerate(shown, 1)
    ]
    if as_json:
        print(json.dumps({"model": str(out), **asdict(lesson), "outlines": outlines}))
        return
    for name, shares in asdict(lesson).items():
        if shares:
            print(f"{name.replace('_', ' ').capitalize()}: {shares[0]:.1%} before, {shares[1]:.1%} now")
    if outlines:
        print(f"Check what it took for the hazards: {', '.join(outlines)}", file=sys.stderr)
    print(f"Wrote {out}. Try it on other photos with `hazardctl see --hazard-model {shlex.quote(str(out))} IMAGE`,")
    print("and name it under `hazard_model` in the settings to walk with it.")
