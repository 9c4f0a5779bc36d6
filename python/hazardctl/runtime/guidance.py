"""Takes a running robot through its instructions. Nothing here waits, and an instruction that has ended stays so."""

import math
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hazardctl import _core
from hazardctl.errors import HazardctlError
from hazardctl.navigation.anti_deviation import Pace
from hazardctl.navigation.dialogue import Dialogue
from hazardctl.navigation.exchange import NavigatorError, Unparsed, quoted
from hazardctl.navigation.localisation import Localiser
from hazardctl.navigation.navigator import BackgroundNavigator, Image, Navigator
from hazardctl.navigation.pilot import Pilot, Status, planar
from hazardctl.runtime.journey import Journey, Stage
from hazardctl.runtime.navigation_camera import ImageFeed
from hazardctl.runtime.navigation_choice import new_localiser
from hazardctl.runtime.settings import Settings
from hazardctl.runtime.steering import NOBODY, Steering

_STEER_EVERY_S = 0.019
_SILENT_S, _SLOW_S = 1.5, 2.0
_MOST_UNPARSED, _MOST_BLOCKED = 3, 5  # In a row.
_UNREAD_NEWS = 100
_ENDINGS = {"arrived": "Arrived", "cancelled": "The instruction is cancelled", "failed": "It stands, and gives up"}


class Guidance:
    """`instruct` and `cancel` may be called from any thread. No walk begins in the first `stands_s` of balancing."""

    def __init__(
        self, settings: Settings, steering: Steering, camera: ImageFeed, navigator: Navigator, stands_s: float
    ) -> None:
        self._settings, self._steering, self.camera, self._stands_s = settings, steering, camera, stands_s
        self._asker = BackgroundNavigator(navigator, settings.navigator_timeout_s)
        self._lock = threading.Lock()
        self._telemetry, self._seen_s = _core.Telemetry(), -math.inf
        self._dialogue: Dialogue | None = None
        self._holder, self._unparsed, self._blocked, self._said_slow = NOBODY, 0, 0, False
        self.journey: Journey | None = None
        """The latest instruction."""
        self._news: deque[str] = deque(maxlen=_UNREAD_NEWS)
        self._said: dict[str, str | None] = {}
        self.on_event: Callable[[str, str, str], None] = lambda kind, name, text: None
        """Told of each instruction, reply and ending. It must not wait."""
        self.on_image: Callable[[Image], None] = lambda image: None
        self.localiser: Localiser
        self._pilot: Pilot
        self._balanced_s = self._steered_s = 0.0
        self._begin_frame(self._telemetry)

    @property
    def camera_trouble(self) -> str | None:
        """What is wrong with the navigation camera."""
        silent = self._telemetry.balancing and self._telemetry.pose.time_s - self._seen_s > _SILENT_S
        return self.camera.trouble or (f"no image has come for {_SILENT_S:g} s; check it" if silent else None)

    def check_camera(self) -> None:
        """Raises if an instruction would fail at once."""
        if trouble := self.camera_trouble:
            raise HazardctlError(f"the navigation camera is lost: {trouble}")

    def instruct(self, instruction: str, holder: int) -> Journey:
        """In place of any other. Only `NOBODY`'s, which is given at the start, may wait for the robot to be armed."""
        with self._lock:
            self._steering.lend_to_pilot(holder)
            self._end("cancelled", "replaced", "another has taken its place")
            self._holder, self._unparsed, self._blocked = holder, 0, 0
            wait = f" It sets off {self._stands_s:g} s after the robot begins to balance." * (not self._has_stood())
            message = f"Instruction: {quoted(instruction)}.{wait}"
            self.journey = Journey(self.journey.number + 1 if self.journey else 1, instruction, "pending", message)
            self._news.append(message)
            self.on_event("instruction", "given", instruction)
            return self.journey

    def cancel(self, number: int | None = None) -> Journey | None:
        """End the instruction, or only the one of this number. None if there was nothing to end."""
        with self._lock:
            if not self._open or (self.journey and number not in (None, self.journey.number)):
                return None
            self._end("cancelled", "cancelled", "you asked for that")
            return self.journey

    def follow(self, telemetry: _core.Telemetry) -> None:
        """Call with every telemetry, so that no stop is missed, however short."""
        with self._lock:
            restarted, self._telemetry = telemetry.odometry_epoch != self._telemetry.odometry_epoch, telemetry
            if telemetry.latched or telemetry.paused:
                hold = telemetry.hold.name.lower()
                self._end("cancelled", hold, f"the robot was stopped ({hold})")
            elif self._dialogue and (restarted or telemetry.mode != _core.Mode.BALANCING):
                self._end("cancelled", "restarted", "the robot has left off balancing")
            elif self._open and telemetry.balancing and _core.Fault.STICKS_HELD in telemetry.faults:
                self._end("cancelled", "sticks_took_over", "the sticks took over")
            if restarted:
                self._begin_frame(telemetry)
            if telemetry.balancing:
                self.localiser.add_odometry(telemetry.pose.time_s, planar(telemetry.pose))

    def work(self, floor: _core.FloorSnapshot, floor_trusted: bool) -> None:
        """Call every few milliseconds."""
        time_s = self._telemetry.pose.time_s
        if self._telemetry.balancing and 0 <= time_s - self._steered_s < _STEER_EVERY_S:
            return
        self._steered_s, image = time_s, self.camera.read()
        with self._lock:
            if image:
                self._seen_s = image.capture_time_s
                self.localiser.add_image(image)
                self.on_image(image)
            if not (self.journey and self._open and self._telemetry.balancing):
                return
            if not self._dialogue and floor_trusted and self._has_stood():
                self._dialogue = Dialogue(self.journey.instruction, self._asker, self._pilot)
                self._say("Asking the navigator.", stage="under_way")
            self._steer(floor, image)

    def take_news(self) -> list[str]:
        """Lines for the terminal, each once."""
        lines = [self._news.popleft() for _ in range(len(self._news))]
        problem = self.localiser.problem if self._telemetry.balancing else self._said.get("Localisation")
        for subject, trouble in (("Navigation camera", self.camera_trouble), ("Localisation", problem)):
            if trouble != self._said.get(subject):
                self._said[subject] = trouble
                lines.append(f"{subject}: {trouble or 'working'}.")
        return lines

    def close(self) -> None:
        """Drop any query, and release the camera."""
        self._asker.cancel()
        self.camera.close()

    @property
    def _open(self) -> bool:
        return self.journey is not None and not self.journey.ended

    def _has_stood(self) -> bool:
        return self._telemetry.balancing and self._telemetry.pose.time_s - self._balanced_s >= self._stands_s

    def _begin_frame(self, telemetry: _core.Telemetry) -> None:
        self._balanced_s = self._steered_s = telemetry.pose.time_s
        self.localiser = new_localiser(self._settings)
        self._pilot = Pilot(self.localiser.pose_at, Pace(self._settings.max_speed_mps, self._settings.max_turn_radps))

    def _steer(self, floor: _core.FloorSnapshot, image: Image | None) -> None:
        walked = self._pilot.status == Status.WALKING
        goal = self._pilot.goal(self._telemetry, floor) if self._dialogue else _core.Goal.stand()
        if not self._steering.pilot(self._holder, goal):
            return self._end("cancelled", "taken", "a program, a key or another instruction took the robot")
        if not self._dialogue:
            return None
        if self._pilot.status == Status.ARRIVED:
            return None if self._telemetry.stepping else self._end("arrived", None, "the navigator said stop")
        if trouble := self.camera_trouble:
            return self._end("failed", "navigation_camera", f"the navigation camera is lost: {trouble}")
        if walked and self._pilot.wants_decision:
            self._blocked = self._blocked + 1 if self._pilot.status == Status.BLOCKED else 0
            if self._blocked >= _MOST_BLOCKED:
                return self._end("failed", "blocked", f"{_MOST_BLOCKED} moves in a row had no safe way; clear it")
            if self._blocked:
                self._say("There is no safe way there. Asking again.")
        return self._converse(self._dialogue, image)

    def _converse(self, dialogue: Dialogue, image: Image | None) -> None:
        assert self.journey
        time_s = self._telemetry.pose.time_s
        if image:
            dialogue.see(image, time_s)
        try:
            answer = dialogue.listen(time_s)
        except NavigatorError as error:
            self.on_event("reply", error.name, str(error))
            self._unparsed += 1
            if not isinstance(error, Unparsed) or self._unparsed >= _MOST_UNPARSED:
                return self._end("failed", error.name, str(error))
            return self._say(f"It stands, and asks again: {error}.")
        slow = dialogue.asked_s is not None and time_s - dialogue.asked_s > _SLOW_S
        if slow and not self._said_slow:
            self._say("It stands, and waits for the navigator.")
        self._said_slow = slow
        if answer:
            self.on_event("reply", "decision", answer.decision.text)
            self._unparsed, count = 0, self.journey.decisions + 1
            self._say(f"Decision {count}: {quoted(answer.decision.text)}", decisions=count)
        return None

    def _say(self, message: str, **changes: Any) -> None:
        assert self.journey
        self.journey = replace(self.journey, message=message, **changes)
        self._news.append(message)

    def _end(self, stage: Stage, cause: str | None, why: str) -> None:
        if not self._open:
            return
        self._asker.cancel()
        self._pilot.cancel()
        if self._dialogue:  # The arms stay tucked in, since it may stand in a doorway.
            self._steering.pilot(self._holder, self._pilot.goal(self._telemetry, _core.FloorSnapshot()))
        self._dialogue = None
        self.on_event("journey", stage, why)
        self._say(f"{_ENDINGS[stage]}: {why}.", stage=stage, cause=cause)
