import math
import random

import pytest

from hazardctl.navigation import phrases
from hazardctl.navigation.exchange import Unparsed
from hazardctl.navigation.navigator import Decision

TEN = {
    "The next action is move forward 25 cm.": Decision(forward_m=0.25),
    "The next action is move forward 50 cm.": Decision(forward_m=0.5),
    "The next action is move forward 75 cm.": Decision(forward_m=0.75),
    "The next action is turn left 15 degree.": Decision(turn_rad=math.radians(15)),
    "The next action is turn left 30 degree.": Decision(turn_rad=math.radians(30)),
    "The next action is turn left 45 degree.": Decision(turn_rad=math.radians(45)),
    "The next action is turn right 15 degree.": Decision(turn_rad=math.radians(-15)),
    "The next action is turn right 30 degree.": Decision(turn_rad=math.radians(-30)),
    "The next action is turn right 45 degree.": Decision(turn_rad=math.radians(-45)),
    "I think I should stop because I have finished the instruction.": Decision(stop=True),
}


def test_the_ten_phrases_go_both_ways():
    assert {text: phrases.parse(text) for text in TEN} == TEN
    assert [decision.text for decision in phrases.DECISIONS] == list(TEN)


@pytest.mark.parametrize(
    ("text", "decision"),
    [
        (" Move forward 50 cm.\r\n", Decision(forward_m=0.5)),
        ("**Next action:** `go forward 0.4 m`", Decision(forward_m=0.4)),
        ("The next action is to TURN RIGHT by 20°", Decision(turn_rad=math.radians(-20))),
        ('"Stop."', Decision(stop=True)),
        ("move forward 25 m", Decision(forward_m=0.75)),
        ("turn left 270 degrees", Decision(turn_rad=math.radians(45))),
    ],
)
def test_plain_variants_are_read_and_long_moves_shortened(text, decision):
    assert (phrases.parse(text), phrases.parse(text).text) == (decision, text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I see a sofa.",
        "move",
        "move forward",
        "move forward 25",
        "move forward 25 mm",
        "move forward 0 cm",
        "move forward -25 cm",
        "move forward 1e9 cm",
        "move forward nan cm",
        "move forward 25 degrees",
        "move backward 25 cm",
        "turn left 25 cm",
        "move forward 25 cm?",
        "~~move forward 25 cm~~",
        "Don't move forward 25 cm.",
        "I should not move forward 25 cm.",
        "It is unsafe to move forward 25 cm.",
        "Move forward 25 cm, unless the stairs are there.",
        "Move forward 25 cm or turn left 15 degree.",
        "move forward 25 cm\nstop",
        "do not stop",
        "move forward 25 cm" + " " * 400 + "would be a mistake",
    ],
    ids=lambda text: text[:40],
)
def test_anything_but_one_plain_action_is_refused(text):
    with pytest.raises(Unparsed):
        phrases.parse(text)


def test_a_foreign_word_anywhere_spoils_a_phrase():
    rng = random.Random(0)
    for _ in range(500):
        words = rng.choice(list(TEN)).split()
        words.insert(rng.randint(0, len(words)), rng.choice(["not", "never", "no", "if", "or", "不", "back", "7"]))
        with pytest.raises(Unparsed):
            phrases.parse(" ".join(words))


def test_babble_is_quoted_short_and_harmless():
    with pytest.raises(Unparsed) as caught:
        phrases.parse("\x1b[2J\n" + "la " * 100_000)
    assert str(caught.value).isprintable() and len(str(caught.value)) < 400
