"""The ways in which `hazardctl start` is started for an injection. Injections that share one share the process."""

import ctypes
import fcntl
import os
import resource
import termios
from collections.abc import Callable

from hazardctl.benchmark.faults_props import Camera, write_fragile_policy
from hazardctl.benchmark.faults_rig import FaultRig
from hazardctl.calibration.file import Calibration, save_calibration
from hazardctl.perception.mounts import NOMINAL_MOUNTS
from hazardctl.perception.source import WAIST_OPTICS

Setup = Callable[["Stage"], None]

LOCKED_WAIST = 6

_PR_CAPBSET_DROP, _CAP_SYS_NICE = 24, 23


class Stage(FaultRig):
    """A rig with what its setup put round it."""

    camera: Camera
    terminal: int
    terminal_window: int | None = None
    """The other end of `terminal`, which an SSH server or a window would hold."""


def plain(rig: Stage) -> None:
    """Blind, under a simulator's rules."""
    rig.start("--blind")


def with_camera(rig: Stage) -> None:
    """With the real perception process and map."""
    rig.camera = Camera(rig)
    path = rig.folder / "own-calibration.yaml"
    save_calibration(Calibration(WAIST_OPTICS.model, WAIST_OPTICS.serial, NOMINAL_MOUNTS["waist"]), path)
    rig.start("--calibration", path)


def with_fragile_policy(rig: Stage) -> None:
    """With a user's policy, which fails on cue."""
    write_fragile_policy(path := rig.folder / "fragile.onnx")
    rig.start("--blind", "--policy", path)


def on_terminal(rig: Stage) -> None:
    """As the only program of a terminal."""
    rig.terminal_window, rig.terminal = os.openpty()
    rig.at_close(lambda: os.close(rig.terminal))
    rig.at_close(lambda: None if rig.terminal_window is None else os.close(rig.terminal_window))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), rig.terminal)
    rig.start("--blind", start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **streams)


def rehearsal(rig: Stage) -> None:
    """Under a real robot's rules, on a G1 as it boots: with a locked waist, Unitree's service on, and no remote."""
    (settings := rig.folder / "settings.yaml").write_text("require_realtime: false\n")
    rig.hardware, rig.wire.service.mode = True, "ai"
    rig.spoilers.append(lambda state: setattr(state, "mode_machine", LOCKED_WAIST))
    rig.operator.obey("remote off")
    rig.start("--blind", "--rehearse", "--settings", settings)


def unprivileged(rig: Stage) -> None:
    """Under a real robot's rules, by a user who may not have real-time priority."""
    libc = ctypes.CDLL(None)

    def drop_privilege() -> None:
        resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
        libc.prctl(_PR_CAPBSET_DROP, _CAP_SYS_NICE, 0, 0, 0)  # Fails for all but root, who alone needs it.

    rig.hardware = True
    rig.start("--blind", "--rehearse", preexec_fn=drop_privilege)
