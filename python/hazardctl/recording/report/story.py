"""How a run ended, which of its faults deserve a close look, and what its recording lacks."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from hazardctl import _core
from hazardctl.errors import InputError
from hazardctl.recording.contents import Event
from hazardctl.recording.reader import Recording
from hazardctl.recording.report.markup import clock, spaced
from hazardctl.recording.report.window import AFTER_S

_MAX_DETAILED = 10
_BEGINS_WITHIN_S = 5.0
_ASKED_FOR = ("stop", "terminated", "damp_requested")
_REACTIONS = {row.name: row.reaction.value for row in _core.FAULTS.values()}
_LATCHES, _GRAVEST = _core.Reaction.SETTLE.value, _core.Reaction.DAMP.value
_CUT_OFF = "The recording was never closed: the recorder was killed, lost its power or its disk, or is still running."


class Story:
    """`detailed` begins with the moments that were asked for, and then goes from the gravest fault."""

    def __init__(self, recording: Recording, at_s: Sequence[float]) -> None:
        self._recording, events = recording, recording.events
        last_tick_s = recording.stretches[-1][1] if recording.stretches else 0.0
        self.end_s = max(last_tick_s, events[-1].t_s if events else 0.0)
        self.faults = [event for event in events if event.fault]
        self.dropped: Counter[str] = Counter()
        for event in events:
            self.dropped.update(event.details["counts"] if event.kind == "dropped" else {})
        for t_s in at_s:
            if not 0 <= t_s <= self.end_s + 0.05:
                raise InputError(f"--at is {t_s:g} s, and the run lasts {clock(self.end_s)}; give a time within it")
        asked = [Event(t_s, "asked", "the moment asked for", "") for t_s in at_s]
        cut = [Event(last_tick_s, "end", "cut_off", _CUT_OFF)] if recording.cut_off and last_tick_s else []
        self.detailed = asked + _worth_a_look([*self.faults, *cut])
        self.outcome, self.headline, self.tone = self._ending()

    def gaps(self) -> list[str]:
        """In words."""
        recording = self._recording
        holes_s = [(before[1], after[0]) for before, after in pairwise(recording.stretches)]
        lines = [_CUT_OFF] if recording.cut_off else []
        if recording.stretches and recording.stretches[0][0] > _BEGINS_WITHIN_S:
            holes_s.insert(0, (0.0, recording.stretches[0][0]))
        if holes_s:
            spans = ", ".join(f"{clock(from_s)} to {clock(to_s)}" for from_s, to_s in holes_s[:4])
            total_s = sum(to_s - from_s for from_s, to_s in holes_s)
            lines.append(
                f"It has no ticks for {total_s:,.1f} s ({spans}{', ...' * (len(holes_s) > 4)}): they were evicted or "
                f"dropped, or the loop did not run. The figures cover the rest."
            )
        if counts := [f"{count:,} of {ascii(topic)[1:-1]}" for topic, count in self.dropped.items() if count]:
            lines.append(f"The recorder dropped messages: {', '.join(counts)}.")
        if recording.damaged_chunks:
            lines.append(f"Damaged chunks, which were left out: {recording.damaged_chunks:,}.")
        return lines

    def _ending(self) -> tuple[str, str, str]:
        """A name, a sentence, and a tone."""
        verdict = next((event for event in reversed(self._recording.events) if event.kind == "outcome"), None)
        if verdict and verdict.name != "stopped":
            hazard = verdict.details.get("hazard")
            words = spaced(verdict.name).capitalize() + f": {hazard}" * bool(hazard)
            return verdict.name, f"{words}, at {clock(verdict.t_s)}", "good" if verdict.name == "success" else "bad"
        if grave := [event for event in self.faults if _gravity(event) >= _LATCHES and event.kind != "outcome"]:
            worst = max(grave, key=lambda event: (_gravity(event), event.t_s))
            return worst.name, f"Stopped at {clock(worst.t_s)}: {spaced(worst.name)}", "bad"
        if verdict:
            return "stopped", f"Stopped at {clock(verdict.t_s)}", "warn"
        if self._recording.cut_off:
            return "cut_off", f"Cut off at {clock(self.end_s)}", "warn"
        if any(map(_gravity, self.faults)):
            return "ended", f"Ended at {clock(self.end_s)}, with no grave fault", "warn"
        return "ended", f"Ended at {clock(self.end_s)}", "good"


def _gravity(event: Event) -> int:
    """By the robot's reaction. A verdict, an end, and a fault of another release all rank highest."""
    return 0 if event.name in _ASKED_FOR else _REACTIONS.get(event.name, _GRAVEST)


def _worth_a_look(faults: list[Event]) -> list[Event]:
    """One of each kind before a second of any, so that a hundred of one do not hide another."""
    seen: Counter[str] = Counter()
    ranked = []
    for event in reversed(faults):
        grave = _gravity(event) >= _LATCHES
        ranked.append(
            (seen[event.name] // (3 if grave else 1), -_gravity(event), event.kind != "hold", -event.t_s, event)
        )
        seen[event.name] += 1
    chosen: list[Event] = []
    for *_, event in sorted(ranked, key=lambda rank: rank[:-1]):
        if len(chosen) < _MAX_DETAILED and all(abs(event.t_s - other.t_s) > AFTER_S for other in chosen):
            chosen.append(event)  # One that is nearer to another is told of there.
    return sorted(chosen, key=lambda event: (-_gravity(event), event.t_s))
