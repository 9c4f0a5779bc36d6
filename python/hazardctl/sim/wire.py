"""The simulator as a G1 on the wire: one process for the physics and DDS, and another for the camera."""

import gc
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np

from hazardctl import _core
from hazardctl.errors import HazardctlError
from hazardctl.runtime.channel import FRAME, Address, Channel
from hazardctl.runtime.child import Child
from hazardctl.runtime.libraries import dds_library
from hazardctl.runtime.perception_process import POLL_S
from hazardctl.sim.pacing import Pacer
from hazardctl.sim.referee import Referee, Verdict
from hazardctl.sim.robot import Scenario, SimulatedRobot
from hazardctl.sim.shutter import Darkroom, Shutter

SLOW_BELOW = 0.97
"""A clock slower than this, against the wall, is reported."""

_STEPS_PER_REPORT = 250
_REPLY_WITHIN_NS = 10_000_000
_PRIORITY = 70  # Below the control loop's.


@dataclass(frozen=True)
class Report:
    """The episode so far. The clock's rate is robot time over wall time since the support let go."""

    robot_time_s: float
    distance_m: float
    clock_rate: float
    verdict: Verdict | None


class WireSimulator:
    """Starts the simulator's processes. It publishes rt/lowstate and obeys rt/lowcmd, on loopback only.

    With `percepts`, it slows its clock for a controller or a perception process that falls behind. Without, it does so
    only for its own physics and camera.
    """

    def __init__(self, scenario: Scenario, domain: int, percepts: Address | None = None) -> None:
        exposure = np.dtype([("capture_time_s", "f8"), ("qpos", "f8", scenario.qpos_size())])
        self.frames, self._exposures = Channel.create(FRAME), Channel.create(exposure)
        frames, exposures = self.frames.address, self._exposures.address
        self._physics_arguments = (scenario, domain, exposures, percepts or frames, percepts is not None)
        self._children = ExitStack()
        self._camera = self._children.enter_context(closing(Child("camera", _film, scenario, exposures, frames)))

    def start(self) -> None:
        """Wait for the camera, then power the robot on."""
        self._camera.receive()
        self._physics = self._children.enter_context(closing(Child("simulator", _simulate, *self._physics_arguments)))

    def report(self, timeout_s: float | None) -> Report | None:
        """The next report: one each half second of robot time, and one at the verdict."""
        self._camera.receive(0)
        report: Report | None = self._physics.receive(timeout_s)
        return report

    def close(self) -> None:
        """End both processes."""
        self._children.close()


def _film(scenario: Scenario, exposures_at: Address, frames_at: Address) -> Iterator[str]:
    exposures, frames = Channel(exposures_at), Channel(frames_at)
    model = scenario.model(visuals=True)
    darkroom = Darkroom(scenario, model)
    darkroom.develop(0.0, model.qpos0)  # The first frame compiles shaders, and is slow.
    yield "ready"
    while True:
        exposure = exposures.read()
        if exposure is None:
            time.sleep(POLL_S)
            continue
        frame = darkroom.develop(float(exposure["capture_time_s"]), exposure["qpos"])
        frames.write(frame.capture_time_s, frame.rgb, frame.depth_m)


def _simulate(
    scenario: Scenario, domain: int, exposures_at: Address, consumer_at: Address, waits_for_reply: bool
) -> Iterator[Report]:
    robot, shutter = SimulatedRobot(scenario), Shutter(scenario)
    referee, verdict = Referee(robot, scenario.course()), None
    exposures, consumer = Channel(exposures_at), Channel(consumer_at)
    try:
        link = _core.SimulatorLink(_core.LinkConfig(dds_library(), domain=domain, receive_priority=_PRIORITY))
    except RuntimeError as error:
        raise HazardctlError(str(error)) from None
    targets = np.zeros((5, len(_core.JOINTS)))
    exposure, consumed_s, answered = None, 0.0, False
    gc.freeze()
    _core.request_realtime(_PRIORITY)
    pacer, since = Pacer(), (0.0, time.monotonic())
    while True:
        link.publish(robot.sense())
        exposure = shutter.poll(robot.time_s, robot.data.qpos) or exposure
        if exposure and exposures.write(*exposure, wait=False):
            exposure = None
        if (consumed := consumer.read()) is not None:
            consumed_s = float(consumed["capture_time_s"])
        pacer.wait(robot.time_s - consumed_s)

        command = link.receive(time.monotonic_ns() + _REPLY_WITHIN_NS if waits_for_reply and answered else 0)
        if command is not None:
            targets, answered = command, True
        supported = robot.released_s is None
        robot.step(targets)
        if supported and robot.released_s is not None:
            since = (robot.time_s, time.monotonic())
        ended = verdict is None and (verdict := referee.check()) is not None
        if ended or robot.steps % _STEPS_PER_REPORT == 0:
            clock_rate = (robot.time_s - since[0]) / (time.monotonic() - since[1])
            yield Report(
                robot.time_s, float(robot.data.qpos[0]), clock_rate if robot.time_s - since[0] > 0.4 else 1.0, verdict
            )
