"""`hazardctl calibrate` on a robot: the same run as `start`, in which the wizard moves one leg."""

import gc
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2

from hazardctl import _core
from hazardctl.calibration.board import Sighting, find_board
from hazardctl.calibration.file import Calibration, load_calibration, save_calibration
from hazardctl.calibration.lenses import LensSurvey
from hazardctl.calibration.verdict import Result
from hazardctl.calibration.wizard import LOOK_EVERY_S, Wizard
from hazardctl.errors import HazardctlError, InputError
from hazardctl.keyboard import Keyboard
from hazardctl.perception import devices
from hazardctl.perception.mounts import NOMINAL_MOUNTS, mount_name
from hazardctl.perception.source import CameraSource, Optics
from hazardctl.perception.stereo import StereoRig
from hazardctl.runtime.child import Child
from hazardctl.runtime.desk import KEYS, Desk, Screen
from hazardctl.runtime.libraries import dds_library
from hazardctl.runtime.network import resolve_link
from hazardctl.runtime.policy_file import load_policy, policy_path
from hazardctl.runtime.run import Run
from hazardctl.runtime.server import serving
from hazardctl.runtime.settings import Settings
from hazardctl.runtime.status import next_step

_POLL_S, _IMAGE_WITHIN_S, _HINT_EVERY_S = 0.004, 3.0, 5.0
_PREPARE = (
    "1. Print the board (`hazardctl calibrate board`), and glue it to one end of a stiff strip, 22 by 52 cm.",
    "2. Hang the robot with its feet 30 cm clear of the floor. It stays on the hoist throughout.",
    "3. Tape or clamp the strip's other end under the left sole, so that the board lies face up ahead of the toes.",
)


def calibrate(settings: Settings, mount: str | None, path: Path, new_lenses: bool, descriptor: int) -> Result:
    """Guide the user, on the file `descriptor`. `path` is where the result will go, and may hold an earlier one."""
    interface, domain = resolve_link(settings)
    link = _core.LinkConfig(dds_library(), domain=domain, interface=interface)
    name = settings.camera_device
    if link.is_simulation or name == "simulator":
        raise InputError("that simulator has no board on its foot; rehearse with `hazardctl calibrate --sim`")
    if devices.is_recording(name):
        raise InputError(f"{name} is a recording, and cannot show the leg as it moves; name a live camera")
    earlier = _readable(path)
    mount = mount or (mount_name(earlier.mount) if earlier else settings.calibration)
    if mount is None or mount not in NOMINAL_MOUNTS:
        raise InputError("say where the camera is: --mount head for the G1's own, or --mount waist for a holder")

    waiting, lenses = waiting_lenses_path(path), None
    with closing(Screen(descriptor)) as screen:
        if devices.needs_lenses(name):
            known = None if new_lenses else _readable(waiting) or earlier
            lenses = _lenses(name, known, mount, waiting, screen.say)
        # Depth is not used here, so the stereo network is not loaded.
        opener = partial(devices.open_camera, name, lenses=lenses, high_resolution=True, emitter=False)
        wizard = sweep(settings, link, mount, opener, screen)
    return wizard.finish(lenses, same_print=waiting.exists())


def waiting_lenses_path(path: Path) -> Path:
    """New lenses wait here until their pose is saved, so that a sweep that fails does not cost them."""
    return path.with_name(f"{path.stem}.lenses{path.suffix}")


def sweep(
    settings: Settings, link: _core.LinkConfig, mount: str, opener: Callable[[], CameraSource], screen: Screen
) -> Wizard:
    """Returns once the leg has been through its poses. The robot is left limp, whatever happens."""
    policy = load_policy(policy_path("footstep"))  # The poses are made for its gains.
    with (
        closing(Child("camera", watch_board, opener)) as camera,
        Run(settings, policy, link, not link.is_simulation, calibrating=True) as run,
    ):
        optics: Optics = camera.receive()
        wizard = Wizard(mount, optics, policy.spec.default_pose_rad, screen.say)

        def follow(telemetry: _core.Telemetry) -> None:
            if (target_rad := wizard.follow(telemetry)) is not None:
                run.loop.pose_left_leg(target_rad)

        def guide(run: Run) -> tuple[str, list[_core.Fault]]:
            return (wizard.next_step(), []) if run.telemetry.mode == _core.Mode.HOLDING else next_step(run)

        run.on_telemetry = follow
        _core.catch_exit_signals()
        run.connect()
        with serving(run), _GoKey(wizard.sweep.confirm) as keyboard:
            desk = Desk(run, keyboard, screen, guide)
            try:
                run.await_robot()
                for line in (f"Camera: {optics.model} {optics.serial}, at the {mount}.", *_PREPARE, KEYS):
                    screen.say(line)
                gc.freeze()
                while not wizard.sweep.done:
                    if _core.Fault.TERMINATED in run.telemetry.faults:
                        raise HazardctlError("the calibration was ended before its sweep, so nothing is saved")
                    time.sleep(_POLL_S)
                    run.work()
                    desk.work()
                    if seen := camera.receive(0):
                        wizard.see(Sighting(run.clock.robot_time_s(seen.time_s), seen.ids, seen.pixels))
            finally:
                run.settle()
    screen.say("The robot is limp. Take the board off its foot before it walks.")
    return wizard


def watch_board(opener: Callable[[], CameraSource]) -> Iterator[Optics | Sighting]:
    """For a process of its own, so that no driver can hold the robot's keyboard up. The optics come first."""
    cv2.setNumThreads(1)
    with closing(opener()) as camera:
        yield camera.optics
        while True:
            due_s = time.monotonic() + LOOK_EVERY_S
            capture = camera.read(_IMAGE_WITHIN_S)
            if capture.rgb is not None and (sighting := find_board(capture.rgb, capture.capture_time_s)):
                yield sighting
            time.sleep(max(due_s - time.monotonic(), 0))


class _GoKey(Keyboard):
    """Adds `g` to the desk's keys."""

    def __init__(self, go: Callable[[], None]) -> None:
        super().__init__()
        self._go = go

    def read(self) -> str:
        keys = super().read()
        if set(keys.strip("\r\n").lower()) == {"g"}:
            self._go()
        return keys


def _lenses(name: str, known: Calibration | None, mount: str, waiting: Path, say: Callable[[str], None]) -> StereoRig:
    with closing(devices.open_stereo_pair(name)) as pair:
        if known and known.lenses and known.camera_serial in ("", pair.serial):
            say("The lenses are known already; --new-lenses solves them again.")
            return known.lenses
        say("First the lenses; the robot takes no part. Hold the board still, 30 to 60 cm from both, tilted.")
        survey, said_s = LensSurvey(pair.size), time.monotonic()
        while not survey.done:
            time_s, left, right = pair.read_pair(_IMAGE_WITHIN_S)
            sightings = find_board(left, time_s), find_board(right, time_s)
            if survey.add(*sightings) or time.monotonic() - said_s > _HINT_EVERY_S:
                say(survey.progress() + ("" if all(sightings) else " (it is not in both images now)"))
                said_s = time.monotonic()
    rig, error_px = survey.solve()
    save_calibration(Calibration(pair.model, pair.serial, NOMINAL_MOUNTS[mount], rig), waiting)
    say(f"Lenses solved, with a held-out error of {error_px:.2f} px.")
    return rig


def _readable(path: Path) -> Calibration | None:
    """A damaged file is a reason to calibrate, and no bar to it."""
    try:
        return load_calibration(path) if os.path.lexists(path) else None
    except InputError:
        return None
