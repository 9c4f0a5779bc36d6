"""`hazardctl calibrate`: the wizard for the camera's holder, its board, and its files."""

from __future__ import annotations

import json
import math
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from hazardctl.cli import options
from hazardctl.errors import HazardctlError, InputError

if TYPE_CHECKING:
    from hazardctl.calibration.verdict import Result
    from hazardctl.runtime.settings import Settings

app = typer.Typer()

_SIMULATED_CAMERAS = {"d435i": "waist", "d435i-head": "head", "stereo": "waist"}

MountName = Annotated[Literal["waist", "head"] | None, typer.Option(help="A waist holder, or the G1's own camera.")]
Out = Annotated[Path | None, typer.Option(dir_okay=False, help="Save here, in place of your own calibration file.")]
File = Annotated[Path | None, typer.Argument(help="A calibration file, in place of your own.")]


@app.callback(invoke_without_command=True)
def calibrate(
    context: typer.Context,
    mount: MountName = None,
    camera: Annotated[str | None, typer.Option(help="As for `start`. With --sim: d435i or stereo.")] = None,
    interface: Annotated[str | None, typer.Option(help="The robot's network interface.")] = None,
    domain: Annotated[int | None, typer.Option(help="DDS domain: by default 0.")] = None,
    settings: Annotated[Path | None, typer.Option(help="A settings file, in place of your own.")] = None,
    new_lenses: Annotated[bool, typer.Option("--new-lenses", help="Solve a stereo pair's lenses again.")] = False,
    sim: Annotated[bool, typer.Option("--sim", help="Rehearse unattended, on rendered images.")] = False,
    seed: Annotated[int | None, typer.Option(min=0, max=2**32, help="With --sim: fixes the hidden errors.")] = None,
    out: Out = None,
    as_json: options.Json = False,
) -> None:
    """Find the camera's pose on the robot, and its time offset. The robot hangs, and moves only when you confirm."""
    if context.invoked_subcommand:
        if any(context.params.values()):
            raise InputError(f"give the options after `{context.invoked_subcommand}`")
        return
    if sim:
        if interface or settings or domain is not None:
            raise InputError("--sim uses no robot and no settings; leave out --interface, --domain and --settings")
        return _conclude(*_rehearse(mount, camera or "d435i", seed or 0, out, as_json), as_json)
    if seed is not None:
        raise InputError("--seed is for a rehearsal; add --sim, or leave it out")
    from hazardctl.runtime import calibrate as on_robot
    from hazardctl.runtime.settings import load_settings

    chosen = load_settings(settings, interface=interface, domain=domain, camera=camera)
    path = _writable(out or _own_file(chosen))
    _conclude(on_robot.calibrate(chosen, mount, path, new_lenses, 2 if as_json else 1), path, {}, as_json)
    on_robot.waiting_lenses_path(path).unlink(missing_ok=True)
    if chosen.calibration in ("waist", "head"):
        print(f"Remove `calibration: {chosen.calibration}` from the settings, or it is not used.", file=sys.stderr)


@app.command()
def board(
    paper: Annotated[Literal["a4", "letter"], typer.Option(case_sensitive=False)] = "a4",
    out: Annotated[Path | None, typer.Option(dir_okay=False, help="By default board-PAPER.pdf, here.")] = None,
) -> None:
    """Write the board as a PDF, to print at 100 %."""
    from hazardctl.calibration.printing import RULER_MM, board_pdf
    from hazardctl.whole_files import replace_keeping

    path = _writable(out or Path(f"board-{paper}.pdf"))
    _saved(path, replace_keeping(path, board_pdf(paper)))
    print(f"Print it at 100 % on matt paper, and check that its ruler measures {RULER_MM} mm.")


@app.command()
def show(file: File = None, as_json: options.Json = False) -> None:
    """Check a calibration file, and say what it holds."""
    from hazardctl.calibration.file import load_calibration
    from hazardctl.calibration.verdict import describe, mount_figures

    calibration = load_calibration(file or _saved_file())
    print(json.dumps(mount_figures(calibration), indent=2) if as_json else "\n".join(describe(calibration)))


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(help="A Kalibr camchain, or one or two ROS camera_info files.")],
    mount: MountName = None,
    serial: Annotated[str | None, typer.Option(help="The camera's, which neither format holds.")] = None,
    out: Out = None,
) -> None:
    """Take lenses, and Kalibr's pose and time offset, into the calibration file. The rest of it stays."""
    from dataclasses import replace

    from hazardctl.calibration.exchange import import_files
    from hazardctl.calibration.file import Calibration, load_calibration, save_calibration
    from hazardctl.calibration.verdict import describe
    from hazardctl.perception.mounts import NOMINAL_MOUNTS, mount_name

    path = _writable(out or _own_file())
    base = load_calibration(path) if path.exists() else None
    if base is None or mount not in (None, mount_name(base.mount)):
        if mount is None:
            raise InputError("neither format says which link carries the camera; give --mount waist or --mount head")
        base = Calibration("", "", NOMINAL_MOUNTS[mount])
    calibration, posed = import_files(files, base if serial is None else replace(base, camera_serial=serial))
    previous = save_calibration(calibration, path)
    print("\n".join(describe(calibration)))
    if calibration.reported_lens:
        print("One lens is kept only for export: a depth camera's own figures are used.")
    if not posed:
        print("No pose was imported, so the one above is not measured with these lenses. Run `hazardctl calibrate`.")
    _saved(path, previous)


@app.command()
def export(
    kind: Annotated[Literal["ros", "kalibr"], typer.Argument(case_sensitive=False)],
    file: File = None,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write into.")] = Path(),
) -> None:
    """Write ROS camera_info files, or a Kalibr camchain."""
    from hazardctl.calibration.exchange import kalibr_files, ros_files
    from hazardctl.calibration.file import load_calibration
    from hazardctl.whole_files import replace_keeping

    for name, text in (ros_files if kind == "ros" else kalibr_files)(load_calibration(file or _saved_file())).items():
        _saved(out / name, replace_keeping(_writable(out / name), text.encode()))


def _rehearse(
    mount: str | None, camera: str, seed: int, out: Path | None, as_json: bool
) -> tuple[Result, Path, dict[str, Any]]:
    import platformdirs

    from hazardctl.calibration.file import Calibration, default_calibration_path, load_calibration, save_calibration
    from hazardctl.perception.source import SIMULATED_SERIAL
    from hazardctl.sim.calibration_rehearsal import rehearse
    from hazardctl.transforms import gap

    if camera not in _SIMULATED_CAMERAS:
        raise InputError(f"a rehearsal has no camera {camera!r:.40}; choose from {', '.join(_SIMULATED_CAMERAS)}")
    path = out or platformdirs.user_state_path("hazardctl") / "rehearsal" / "calibration.yaml"
    if os.path.realpath(path) == os.path.realpath(default_calibration_path()) or (
        out and out.is_file() and out.stat().st_size and load_calibration(out).camera_serial != SIMULATED_SERIAL
    ):
        raise InputError(f"{path} is for a real robot's calibration, which a rehearsal never replaces; name another")
    holder = _writable(path).with_name(f"{path.stem}.truth{path.suffix}")
    stream = sys.stderr if as_json else sys.stdout
    rehearsal = rehearse(
        mount or _SIMULATED_CAMERAS[camera], camera == "stereo", seed, lambda line: print(line, file=stream, flush=True)
    )
    save_calibration(Calibration("true holder", SIMULATED_SERIAL, rehearsal.truth), holder)
    found, truth = rehearsal.result.calibration.mount, rehearsal.truth
    error_m, error_rad = gap(found.parent_from_camera, truth.parent_from_camera)
    extra = {
        "true_error_mm": error_m * 1e3,
        "true_error_deg": math.degrees(error_rad),
        "true_error_ms": abs(found.time_offset_s - truth.time_offset_s) * 1e3,
        "true_holder": str(holder),
    }
    return rehearsal.result, path, extra


def _conclude(result: Result, path: Path, truth: dict[str, Any], as_json: bool) -> None:
    from hazardctl.calibration.verdict import describe

    places = result.store(path)
    if as_json:
        print(json.dumps(result.figures() | truth | places, indent=2))
    else:
        print("", *describe(result.calibration), result.headline(), *result.advice, sep="\n")
        if truth:
            print(
                "True error: {true_error_mm:.2f} mm, {true_error_deg:.3f} degrees, {true_error_ms:.1f} ms.".format(
                    **truth
                )
            )
        print(f"The picture is {places['picture']}")
        if places["file"]:
            _saved(path, places["previous"])
    if not places["file"]:
        raise HazardctlError(f"the calibration is poor, so it is not saved. {' '.join(result.advice)}")


def _own_file(settings: Settings | None = None) -> Path:
    """The one that `start` reads."""
    from hazardctl.calibration.file import default_calibration_path
    from hazardctl.perception.mounts import NOMINAL_MOUNTS
    from hazardctl.runtime.settings import load_settings

    setting = (settings or load_settings(None)).calibration
    return default_calibration_path() if setting is None or setting in NOMINAL_MOUNTS else Path(setting)


def _saved_file() -> Path:
    if not (path := _own_file()).exists():
        raise InputError(f"there is no calibration at {path} yet; run `hazardctl calibrate`, or name a file")
    return path


def _writable(path: Path) -> Path:
    """Checked before the work, and not after it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        usable = os.access(path.parent, os.W_OK) and (path.is_file() or not path.exists())
    except OSError:
        usable = False
    if not usable:
        raise InputError(f"cannot write {path}; name a plain file in a folder that you can write")
    return path


def _saved(path: Path, previous: Path | str | None) -> None:
    print(f"Saved {path}" + (f"; the previous file is now {previous}" if previous else ""))
