"""Faults of the computer, of its processes and of the operator. Each is a context in which the fault is present."""

import os
import re
import resource
import signal
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hazardctl import _core
from hazardctl.benchmark import faults_props as props
from hazardctl.benchmark.faults_robot import Cause, changed, reports, require
from hazardctl.benchmark.faults_setups import Stage

_STUTTER_TICKS = 6


@contextmanager
def nothing(_: Stage) -> Iterator[None]:
    """The setup or the scene is the fault."""
    yield


def presses(*chords: str) -> Cause:
    """Each is held until the next, and the fault begins with the last."""

    @contextmanager
    def cause(rig: Stage) -> Iterator[None]:
        for buttons in chords[:-1]:
            rig.operator.obey(f"press {buttons}")
            rig.wait(0.05)
            require(rig.board.hold == _core.Fault.NONE, f"{buttons} alone stopped the robot")
        rig.operator.obey(f"press {chords[-1]}")
        yield

    return cause


@contextmanager
def sticks_held(rig: Stage) -> Iterator[None]:
    """A thumb rests on a stick."""
    rig.operator.obey("sticks 0.5 0 0")
    yield


@contextmanager
def sticks_against_program(rig: Stage) -> Iterator[None]:
    """A stick is flicked and let go, while the program goes on asking."""
    with props.program_walking(rig):
        began = rig.robot.steps
        with props.among(rig.chores, lambda: rig.operator.obey(f"sticks {-0.3 * (rig.robot.steps < began + 5)} 0 0")):
            yield


@contextmanager
def estop(rig: Stage) -> Iterator[None]:
    """The real command. The fault begins when it has reached the board, and the command must then succeed."""
    process = rig.spawn("estop")
    _await_latch(rig)
    yield
    with rig.paced():
        rig.until(lambda: process.poll() is not None)
    require(process.returncode == 0, f"`hazardctl estop` exited with {process.returncode}")


def _await_latch(rig: Stage) -> None:
    """Marks the start of the tick in which it came, so the time is up to one tick too long."""

    def latched() -> bool:
        if not (found := bool(rig.board.latched)):
            rig.mark()
        return found

    rig.mark()
    with rig.paced():
        rig.until(latched, 60)


@contextmanager
def stop(rig: Stage) -> Iterator[None]:
    """What `hazardctl stop` does once it has loaded."""
    rig.mark()
    rig.board.stop()
    yield


@contextmanager
def console_estop(rig: Stage) -> Iterator[None]:
    """Space, on a stop console."""
    with props.console(rig) as console:
        assert console.stdin
        console.stdin.write(b" ")
        _await_latch(rig)
        yield
    rig.board.console_beat_ns = 0  # As if it had signed off.


@contextmanager
def console_killed(rig: Stage) -> Iterator[None]:
    """It ends without signing off."""
    with props.console(rig):
        rig.mark()
    yield


@contextmanager
def program_dies(rig: Stage) -> Iterator[None]:
    """Right after a command, which is the longest wait."""
    with props.program_walking(rig) as program, rig.paced():
        rig.until(lambda: program.renewed)
    yield


@contextmanager
def stale_lease(rig: Stage) -> Iterator[None]:
    """A program that has been superseded asks for a stop, while the newer one walks on."""
    older, halt = props.Program(rig), dict.fromkeys(("forward_mps", "left_mps", "turn_radps"), 0.0)
    require("result" in older.call("velocity", **halt), "the first program was refused")
    with props.program_walking(rig):
        require("another program" in older.call("velocity", **halt).get("error", ""), "the stale lease was accepted")
        yield


@contextmanager
def rival_briefly(rig: Stage) -> Iterator[None]:
    """One command is enough. Its writer must be named."""
    with props.rival(rig):
        chore, began = rig.chores[-1], rig.robot.steps
        with props.among(rig.chores, lambda: rig.chores.remove(chore) if rig.robot.steps == began + 5 else None):
            yield
    require(str(os.getpid()) in rig.board.rival, f"the rival was called {rig.board.rival!r}")


@contextmanager
def service_silent(rig: Stage) -> Iterator[None]:
    """Unitree's service is released but does not say so, and the operator has confirmed."""
    require(rig.wire.service.mode == "ai", "the motion service was released before the operator confirmed")
    with changed(rig, serves=False):
        rig.operator.obey("remote on")
        rig.wait(0.02)
        rig.operator.obey("press X+Y")
        yield


@contextmanager
def control_killed(rig: Stage) -> Iterator[None]:
    """SIGKILL."""
    rig.mark()
    rig.process.kill()
    rig.control_runs = False
    yield


@contextmanager
def control_frozen(rig: Stage) -> Iterator[None]:
    """SIGSTOP, and at the end SIGCONT."""
    _freeze(rig)
    rig.mark()
    try:
        yield
    finally:
        _thaw(rig)


@contextmanager
def remote_estop_with_control_frozen(rig: Stage) -> Iterator[None]:
    """Only the guard can answer. Control is thawed as soon as it has, and must not undo that."""
    _freeze(rig)
    rig.operator.obey("press L2+B")
    with props.among(rig.chores, lambda: _thaw(rig) if rig.damped and not rig.control_runs else None):
        yield


@contextmanager
def stutter(rig: Stage) -> Iterator[None]:
    """The control process is frozen half of the time, and never for so long that the guard steps in."""
    began = rig.robot.steps

    def switch() -> None:
        if (rig.robot.steps - began) % _STUTTER_TICKS == 0:
            # A crouch is not asked of a loop in this state: the fault ends once the settling has begun.
            _freeze(rig) if rig.control_runs and rig.board.mode == _core.Mode.BALANCING else _thaw(rig)

    try:
        with props.among(rig.chores, switch), rig.paced():
            yield
    finally:
        _thaw(rig)


def _freeze(rig: Stage) -> None:
    rig.process.send_signal(signal.SIGSTOP)
    if rig.process.returncode is None:  # The loop runs on until the main thread has had its turn.
        os.waitid(os.P_PID, rig.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    rig.control_runs = False


def _thaw(rig: Stage) -> None:
    rig.process.send_signal(signal.SIGCONT)
    rig.control_runs = True


def signalled(number: signal.Signals) -> Cause:
    """It must exit with 0 afterwards."""

    @contextmanager
    def cause(rig: Stage) -> Iterator[None]:
        status = Path(f"/proc/{rig.process.pid}/status")
        rig.mark()
        rig.process.send_signal(number)
        for _ in range(0 if rig.real_time else 100):  # The deadline counts from when the kernel hands it over.
            if re.search(r"^ShdPnd:\s*0+$", status.read_text(), re.MULTILINE):
                break
            time.sleep(5e-4)
        yield
        with rig.paced():
            rig.until(lambda: rig.process.poll() is not None, 20)
        require(rig.process.returncode == 0, f"`hazardctl start` exited with {rig.process.returncode}")

    return cause


@contextmanager
def guard_killed(rig: Stage) -> Iterator[None]:
    """SIGKILL."""
    _kill_child(rig, b"hazardctl-guard")
    yield


@contextmanager
def perception_killed(rig: Stage) -> Iterator[None]:
    """SIGKILL."""
    rig.camera.awaits_map = False
    _kill_child(rig, b"runtime.child")
    yield


def _kill_child(rig: Stage, word: bytes) -> None:
    pid = rig.child(word)
    rig.mark()
    os.kill(pid, signal.SIGKILL)


@contextmanager
def output_blocked(rig: Stage) -> Iterator[None]:
    """Ctrl-S, and then a warning to print. A program walks the robot, since its commands pass through Python."""
    termios.tcflow(rig.terminal, termios.TCOOFF)
    try:
        with props.program_walking(rig), reports("battery_percent", 25)(rig), rig.paced():
            yield
    finally:
        termios.tcflow(rig.terminal, termios.TCOON)


@contextmanager
def terminal_lost(rig: Stage) -> Iterator[None]:
    """The SSH connection drops, which sends SIGHUP, and then there is a warning to print."""
    with props.program_walking(rig), reports("casing_c", 75, 0)(rig), rig.paced():
        assert rig.terminal_window is not None
        os.close(rig.terminal_window)
        rig.terminal_window = None
        yield


@contextmanager
def disk_full(rig: Stage) -> Iterator[None]:
    """A stop, when no file of the guard's may pass 4 kB. It must be counted as dropped, and leave no stump."""
    guard, stops = rig.child(b"hazardctl-guard"), rig.folder / "hazardctl" / "stops"
    limits, dropped = resource.prlimit(guard, resource.RLIMIT_FSIZE), rig.board.stops_dropped
    resource.prlimit(guard, resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with stop(rig):
            yield
        with rig.paced():
            rig.until(lambda: rig.board.stops_dropped > dropped, 5)
    finally:
        resource.prlimit(guard, resource.RLIMIT_FSIZE, limits)
    require(all(path.stat().st_size != 4096 for path in stops.glob("*")), "a file was left half written")
