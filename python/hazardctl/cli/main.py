"""The `hazardctl` command. Each subcommand imports what it needs only when it runs."""

import signal
from collections.abc import Callable
from typing import Annotated

import typer

from hazardctl.cli import (
    bench,
    bench_faults,
    bench_nav,
    calibrate,
    doctor,
    operate,
    policy,
    replay,
    report,
    see,
    simulate,
    train,
    trials,
    viewing,
)
from hazardctl.cli.overview import PURPOSE, SUMMARIES
from hazardctl.errors import InputError

bench.app.command()(bench_faults.faults)
bench.app.command()(bench_nav.nav)

_FUNCTIONS: dict[str, Callable[..., None]] = {
    "hil": simulate.hil,
    "sim": simulate.sim,
    "doctor": doctor.doctor,
    "start": operate.start,
    "status": operate.status,
    "view": viewing.view,
    "go": operate.go,
    "stop": operate.stop,
    "report": report.report,
    "replay": replay.replay,
    "see": see.see,
    "teach": see.teach,
}
_GROUPS = {
    "calibrate": calibrate.app,
    "estop": operate.estop,
    "trials": trials.app,
    "policy": policy.app,
    "bench": bench.app,
    "train": train.app,
}

# Plain help, since drawing it with rich takes longer than all the rest.
app = typer.Typer(help=PURPOSE, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for name, function in _FUNCTIONS.items():
    app.command(name, short_help=SUMMARIES[name])(function)
for name, group in _GROUPS.items():
    app.add_typer(group, name=name, short_help=SUMMARIES[name])


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hazardctl {version('hazardctl')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def run_command() -> int | None:
    """Run what the command line asks for, and return its exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return app(prog_name="hazardctl", standalone_mode=False)
    except typer.TyperException as error:
        raise InputError(f"{error.format_message()} (see --help)") from None
