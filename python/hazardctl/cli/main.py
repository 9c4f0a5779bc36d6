"""The `hazardctl` command. Each subcommand imports what it needs only when it runs."""

import signal
from typing import Annotated

import typer

from hazardctl.cli import bench, bench_faults, bench_nav, calibrate, doctor, operate, policy, see, simulate, train
from hazardctl.errors import InputError

# Plain help, since drawing it with rich takes longer than all the rest.
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command(short_help="Walk a simulated G1, through the real-time loop.")(simulate.hil)
app.command(short_help="Play a G1 on loopback, for any Unitree program to drive.")(simulate.sim)
app.command(short_help="Check the computer, the robot and the camera.")(doctor.doctor)
app.add_typer(calibrate.app, name="calibrate")
app.command(short_help="Show what the hazard model marks, in photos or live.")(see.see)
app.command(short_help="Adapt the hazard model to your floor.")(see.teach)
app.command()(operate.start)
app.command(short_help="Give a balancing robot a route in words.")(operate.go)
app.command()(operate.status)
app.command()(operate.stop)
app.add_typer(operate.estop, name="estop")
app.add_typer(policy.app, name="policy")
bench.app.command()(bench_faults.faults)
bench.app.command()(bench_nav.nav)
app.add_typer(bench.app, name="bench")
app.add_typer(train.app, name="train")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hazardctl {version('hazardctl')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Walks a Unitree G1 past floor hazards that an elevation map cannot see."""


def run_command() -> int | None:
    """Run what the command line asks for, and return its exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return app(prog_name="hazardctl", standalone_mode=False)
    except typer.TyperException as error:
        raise InputError(f"{error.format_message()} (see --help)") from None
