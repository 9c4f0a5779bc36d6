"""`hazardctl policy`."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from hazardctl.cli.options import Json, Level, Seed, Terrain
from hazardctl.cli.train import require_modules
from hazardctl.errors import InputError

app = typer.Typer(help="Import and inspect policies.")


@app.command("import")
def import_(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="The exported .onnx file, or the export's folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", dir_okay=False, help="The policy file to write.")],
    config: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Its deploy.yaml or env.yaml, if not beside the export."),
    ] = None,
    mode_machine: Annotated[
        list[int] | None,
        typer.Option(
            min=1, max=255, help="A robot revision that it fits; repeat for more. Default: all with its joints."
        ),
    ] = None,
    imu_frame: Annotated[
        Literal["pelvis", "torso"] | None, typer.Option(help="The IMU that it was trained on. Default: pelvis.")
    ] = None,
    rate: Annotated[float | None, typer.Option(min=10, max=500, metavar="HZ", help="Its steps a second.")] = None,
    gait_period: Annotated[
        float | None, typer.Option(min=0.1, max=5, metavar="SECONDS", help="One cycle of its gait phase.")
    ] = None,
    resting_phase: Annotated[
        Literal["runs", "hidden", "parked"] | None,
        typer.Option(help="While it stands, its phase runs on, shows as zeros, or waits at half a turn."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a policy file of a holosoma, mjlab, unitree_rl_lab or unitree_rl_mjlab export. Such a policy is blind."""
    from hazardctl.policies.export import Options
    from hazardctl.policies.importer import import_policy
    from hazardctl.policies.summary import overview, remarks, summarise
    from hazardctl.runtime.policy_file import save_policy

    options = Options(config, imu_frame, mode_machine or (), rate, gait_period, resting_phase)
    description = save_policy(import_policy(source, options, out), out, source).description
    summary = summarise(out, description)
    if as_json:
        print(json.dumps(summary))
    else:
        advice = f"Try it with `hazardctl hil --terrain empty --policy {shlex.quote(str(out))}`."
        print(*overview(out, description), "", *remarks(summary), advice, sep="\n")


@app.command()
def show(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A policy file, or a shipped one's name, such as footstep.")
    ],
    as_json: Json = False,
) -> None:
    """Print what a policy sees and fits, and its gains by joint name, with those that look wrong."""
    from hazardctl.policies.summary import joint_table, overview, remarks, summarise
    from hazardctl.runtime.policy_file import load_policy, policy_path

    policy = load_policy(policy_path(file))
    summary = summarise(policy.path, policy.description)
    if as_json:
        print(json.dumps(summary))
    else:
        print(*overview(policy.path, policy.description), "", *joint_table(policy.description), sep="\n")
        if lines := list(remarks(summary)):
            print("", *lines, sep="\n")


@app.command("grad-cam")
def grad_cam(
    out: Annotated[Path, typer.Option(metavar="FILE.png", dir_okay=False, help="The picture to write.")],
    checkpoint: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, show_default="the shipped one", help="From `train student`."),
    ] = None,
    kind: Annotated[Literal["student", "elevation-only"], typer.Option(help="Which of its students.")] = "student",
    leg: Annotated[Literal["left", "right"], typer.Option(help="Whose six actions to explain.")] = "right",
    terrain: Terrain = "flat",
    level: Level = 3,
    seed: Seed = 0,
    moments: Annotated[int, typer.Option(min=1, max=20, help="Rows of the picture, 1.5 s apart.")] = 4,
) -> None:
    """Show which parts of its images drive a student's leg, as in the paper's Figure 6."""
    if out.suffix.lower() != ".png" or not out.absolute().parent.is_dir():
        raise InputError(f"cannot write {out}; give a name that ends in .png, in a folder that exists")
    require_modules("torch", "rsl_rl", "tensorboard")
    from hazardctl.model_files import shipped_model
    from hazardctl.training.paper.grad_cam import as_png, watch
    from hazardctl.whole_files import write_whole

    found = watch(checkpoint or shipped_model("student.pt"), kind, leg, terrain, level, seed, moments)
    try:
        write_whole(out, as_png(found, leg))
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}; give another --out") from None
    print(f"Wrote {out}")
