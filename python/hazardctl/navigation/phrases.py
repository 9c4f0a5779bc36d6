"""NaVILA's ten phrases, and the decisions that they mean."""

from __future__ import annotations

import math
import re

from hazardctl.navigation.exchange import Unparsed, quoted
from hazardctl.navigation.navigator import MAX_STEP_M, MAX_TURN_RAD, Decision

STOP = Decision(stop=True, text="I think I should stop because I have finished the instruction.")
FORWARD = tuple(Decision(forward_m=cm / 100, text=f"The next action is move forward {cm} cm.") for cm in (25, 50, 75))
LEFT, RIGHT = (
    tuple(
        Decision(turn_rad=sign * math.radians(degrees), text=f"The next action is turn {side} {degrees} degree.")
        for degrees in (15, 30, 45)
    )
    for side, sign in (("left", 1), ("right", -1))
)
DECISIONS = (*FORWARD, *LEFT, *RIGHT, STOP)

_MAX_CHARACTERS = 300
_SIZE = r"(?:by )?(?P<{}>[0-9]{{1,6}}(?:\.[0-9]{{1,6}})?) ?"
# The whole reply must match. No list of words could catch every "don't", "unless" and "or" round an action.
_REPLY = re.compile(
    r"(?:(?:the |my )?(?:next )?action(?: is(?: to)?:?|:) |answer: |(?:i think )?i (?:should|will) )?"
    rf"(?:(?:move|go|walk) forwards? {_SIZE.format('length')}(?:(?P<cm>cm|centimet(?:er|re)s?)|m|met(?:er|re)s?)"
    rf"|turn (?P<side>left|right) {_SIZE.format('degrees')}(?:degrees?|deg|°)"
    r"|(?P<stop>stop)(?: because i have finished the instruction)?)"
)


def parse(text: str) -> Decision:
    """The one action that `text` states, shortened to the limits of a decision. Raises `Unparsed` otherwise."""
    plain = " ".join(re.sub(r"[*`\"“”]", "", text[:_MAX_CHARACTERS]).lower().split()).removesuffix(".")
    match = _REPLY.fullmatch(plain) if len(text) <= _MAX_CHARACTERS else None
    if match and match["stop"]:
        return Decision(stop=True, text=text)
    if not match or not (size := float(match["length"] or match["degrees"])):
        raise Unparsed(f"the navigator said {quoted(text)}; it must give one action alone, as in {FORWARD[0].text!r}")
    if match["side"]:
        turn_rad = min(math.radians(size), MAX_TURN_RAD)
        return Decision(turn_rad=turn_rad if match["side"] == "left" else -turn_rad, text=text)
    return Decision(forward_m=min(size / 100 if match["cm"] else size, MAX_STEP_M), text=text)
