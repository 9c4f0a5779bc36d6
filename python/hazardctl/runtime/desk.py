"""The operator's terminal: keys in, news out. Neither a lost terminal nor a blocked one holds anything up."""

import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from hazardctl import _core
from hazardctl.keyboard import Keyboard
from hazardctl.runtime.run import Run
from hazardctl.runtime.status import describe_camera, explain, next_step

KEYS = "Space or L2+B: emergency stop.  s or Select: settle.  Ctrl-C: settle and exit."

_ACTIONS = {
    "d": _core.OperatorAction.CONFIRM_HANGING,
    "u": _core.OperatorAction.STAND_UP,
    "b": _core.OperatorAction.BALANCE,
}
_NUDGES = {"i": (1, 0, 0), "k": (-1, 0, 0), "j": (0, 0, 1), "l": (0, 0, -1), ",": (0, 1, 0), ".": (0, -1, 0)}
_LOOK_EVERY_S = 0.1
_REPEAT_AFTER_S = {"refusal": 1.0, "obstacle": 10.0, "warning": 60.0}
_MAX_UNWRITTEN_LINES = 200


class Screen:
    """Writes lines on a thread of its own, and drops those that the reader has no room for."""

    def __init__(self, descriptor: int = 1) -> None:
        self._descriptor = descriptor
        self._lines: queue.Queue[str | None] = queue.Queue(_MAX_UNWRITTEN_LINES)
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def say(self, line: str | None) -> None:
        """Never waits."""
        with suppress(queue.Full):
            self._lines.put_nowait(line)

    def close(self) -> None:
        """Give what is left a moment to go out."""
        self.say(None)
        self._thread.join(0.5)

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with suppress(OSError):
                os.write(self._descriptor, os.fsencode(line + "\n"))


class Desk:
    """Says each thing once, when it changes."""

    def __init__(
        self,
        run: Run,
        keyboard: Keyboard,
        screen: Screen,
        guide: Callable[[Run], tuple[str, list[_core.Fault]]] = next_step,
    ) -> None:
        self._run, self._keyboard, self._screen, self._guide = run, keyboard, screen, guide
        self._shown: dict[str, object] = {"hold": _core.Fault.NONE, "kept": 0, "dropped": 0, "perception": None}
        self._said_s: dict[tuple[str, object], float] = {}
        self._since_s: dict[_core.Fault, float] = {}
        self._looked_s = 0.0

    def work(self) -> None:
        """Call after each `Run.work`."""
        self._obey(self._keyboard.read().lower())
        if time.monotonic() - self._looked_s > _LOOK_EVERY_S:
            self._looked_s = time.monotonic()
            self.report()

    def report(self) -> None:
        """Say what is new."""
        run, board, say = self._run, self._run.board, self._screen.say
        while run.refusals:
            fault = run.refusals.pop(0)
            self._remind("refusal", fault, f"Refused. {self._words(fault)}")
        hold = run.telemetry.hold
        if self._changed("hold", hold):
            say("Cleared." if hold == _core.Fault.NONE else f"Stopped. {self._words(hold)}")
        text, obstacles = self._guide(run)
        if self._changed("step", text):
            say(f"[{run.telemetry.mode.name.lower().replace('_', ' ')}] {text}")
        for fault in self._lasting(obstacles):
            self._remind("obstacle", fault, f"  First: {self._words(fault)}")
        for subject, warning in run.heat.warnings().items():
            self._remind("warning", subject, f"Warning: {warning}")
        if run.mapper and self._changed("perception", run.mapper.failure):
            say(f"Warning: {run.mapper.failure}.")
        camera, trouble = describe_camera(run), run.camera_trouble
        if self._changed("camera", camera):
            say(f"{'Warning' if trouble else 'Camera'}: {camera}.")
        for line in run.guidance.take_news() if run.guidance else ():
            say(line)
        if self._changed("kept", board.stops_kept):
            say(f"  The seconds before it are in {board.last_stop_file}")
        if self._changed("dropped", board.stops_dropped):
            say(f"Warning: that stop could not be written to {run.settings.stops_folder}. Free some space there.")

    def _obey(self, keys: str) -> None:
        run = self._run
        if " " in keys:
            run.board.estop(_core.Fault.ESTOP)
        elif "s" in keys:
            run.board.stop()
        # Pasted text, or a line meant for the shell, is no deliberate action.
        elif len(pressed := set(keys.strip())) == 1:
            key = pressed.pop()
            if key == "r":
                run.board.reset()
            elif key in _ACTIONS:
                run.loop.act(_ACTIONS[key])
            elif key in _NUDGES:
                run.steering.nudge(*_NUDGES[key])

    def _lasting(self, obstacles: list[_core.Fault]) -> list[_core.Fault]:
        """Those that have outlasted the checks of the first second."""
        now_s = time.monotonic()
        self._since_s = {fault: self._since_s.get(fault, now_s) for fault in obstacles}
        return [fault for fault, since_s in self._since_s.items() if now_s - since_s > 1.5]

    def _words(self, fault: _core.Fault) -> str:
        row = explain(fault, self._run.board)
        assert row
        return f"{row['cause']} ({row['name']}). {row['remedy']}."

    def _changed(self, topic: str, value: object) -> bool:
        changed, self._shown[topic] = self._shown.get(topic) != value, value
        return changed

    def _remind(self, kind: str, subject: object, line: str) -> None:
        if time.monotonic() - self._said_s.get((kind, subject), -1e9) > _REPEAT_AFTER_S[kind]:
            self._said_s[kind, subject] = time.monotonic()
            self._screen.say(line)
