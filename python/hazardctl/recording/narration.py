"""What the recorder adds to the loop's rows: events for their changes, and forms that Foxglove draws."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core
from hazardctl.recording import foxglove, schemas, topics
from hazardctl.recording.contents import Event
from hazardctl.recording.messages import Message, framed

_TRANSFORM_EVERY, _FOOTHOLDS_EVERY = 2, 5  # Of the estimates, which come at 100 Hz.


class Narrator:
    """Sees every tick that the recorder gets, so its events do not depend on the control process's Python."""

    def __init__(self) -> None:
        self._mode, self._hold = _core.Mode.PASSIVE, _core.Fault.NONE

    def events(self, tick_records: bytes) -> Iterator[tuple[int, bytes]]:
        """The time and the message of each change of mode or hold."""
        records = np.frombuffer(tick_records, framed(schemas.TICK))
        modes, holds = records["data"]["mode"], records["data"]["hold"]
        changes = np.diff(modes, prepend=int(self._mode)) | np.diff(holds, prepend=int(self._hold))
        for at in np.flatnonzero(changes):
            time_ns, tick = int(records["log_time"][at]), records["data"][at]
            mode, hold = _core.Mode(modes[at]), _core.Fault(holds[at])
            when: dict[str, Any] = {"tick": int(tick["number"]), "robot_time_s": float(tick["robot_time_s"])}
            if hold != self._hold:
                row = _core.FAULTS.get(hold)
                text = f"{row.cause}. {row.remedy}." if row else "Cleared."
                fault = _core.worth_keeping(hold, self._mode)
                yield time_ns, Event.message("hold", hold.name.lower(), text, fault, **when)
            if mode != self._mode:
                name = mode.name.lower()
                yield time_ns, Event.message("mode", name, f"It is {name.replace('_', ' ')}.", **when)
            self._mode, self._hold = mode, hold


def drawings(estimate_records: bytes) -> dict[str, bytes]:
    """The pelvis's frame, and the two planned footholds, while the robot balances."""
    records = np.frombuffer(estimate_records, framed(schemas.ESTIMATE))
    records = records[records["data"]["mode"] >= int(_core.Mode.BALANCING)]

    def every(count: int) -> Iterator[tuple[int, NDArray[Any]]]:
        chosen = records[records["sequence"] % count == 0]
        return zip(chosen["log_time"].tolist(), chosen["data"], strict=True)

    def planned(row: NDArray[Any]) -> list[bytes]:
        return [foxglove.level_pose(*row[name]) for name in ("target", "next_target") if row["stepping"]]

    frames = [
        (ns, foxglove.transform(ns, "pelvis", row["pelvis_m"], row["pelvis_wxyz"]))
        for ns, row in every(_TRANSFORM_EVERY)
    ]
    footholds = [(ns, foxglove.poses(ns, planned(row))) for ns, row in every(_FOOTHOLDS_EVERY)]
    return {
        topics.TRANSFORM: records_of(topics.TRANSFORM, frames),
        topics.FOOTHOLDS: records_of(topics.FOOTHOLDS, footholds),
    }


def told(events: list[tuple[int, bytes]]) -> dict[str, bytes]:
    """Events in order, and a line of the log for each."""
    events, lines = sorted(events, key=lambda event: event[0]), []
    for time_ns, message in events:
        event = Event.of(0, message)
        level = foxglove.ERROR if event.fault else foxglove.WARNING if event.kind == "dropped" else foxglove.INFO
        lines.append((time_ns, foxglove.log(time_ns, level, event.text, f"{event.kind}: {event.name}")))
    return {topics.EVENTS: records_of(topics.EVENTS, events), topics.LOG: records_of(topics.LOG, lines)}


def records_of(topic: str, messages: list[tuple[int, bytes]]) -> bytes:
    """From each message's time and content."""
    return b"".join(Message(topics.CHANNELS[topic], 0, time_ns, data).record() for time_ns, data in messages)
