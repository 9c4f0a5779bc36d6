"""Where the `hazardctl` command begins. What must answer at once does not wait for the parser's libraries to load."""

import io
import os
import sys

from hazardctl.errors import HazardctlError, InputError
from hazardctl.runtime.places import guard_program, runtime_folder


def estop() -> None:
    """Become the guard's program, which damps the robot and exits with 0 once it has seen that on the wire."""
    os.execv(guard_program(), ["hazardctl-guard", "estop", runtime_folder()])


def main() -> None:
    """Exit with 0 when done, 1 when the run failed, and 2 for bad usage or input."""
    if sys.argv[1:] == ["estop"]:
        estop()
    # Before NumPy and torch load: idle threads that spin would take the cores from the loop and the simulator.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal cannot show is no reason to fail.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_run(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except (HazardctlError, OSError) as error:
        print("hazardctl:", " ".join(str(error).split()), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _run(arguments: list[str]) -> int | None:
    if arguments == ["--help"]:
        from hazardctl.cli.overview import overview

        print(overview())
        return 0
    if arguments == ["stop"]:
        from hazardctl.cli.operate import stop

        stop()
        return 0
    match [word for word in arguments if word != "--json"]:
        case ["status"]:
            return _status(None, arguments)
        case ["status", "--domain", domain] if domain.isdecimal() and len(domain) < 3:
            return _status(int(domain), arguments)
    from hazardctl.cli.main import run_command

    return run_command()


def _status(domain: int | None, arguments: list[str]) -> int:
    from hazardctl.cli.status import show_status

    return show_status(domain, "--json" in arguments)
