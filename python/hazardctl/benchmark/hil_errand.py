"""`hil` in a flat: who navigates, on what instruction, and what the referee's verdict then means."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from hazardctl.benchmark.nav_scripted import SCRIPTED
from hazardctl.errors import InputError
from hazardctl.navigation.navigator import checked_instruction
from hazardctl.runtime.journey import Journey
from hazardctl.runtime.settings import Settings, overridden
from hazardctl.sim.flat import FlatScenario
from hazardctl.sim.flat_referee import TIME_LIMIT_S, FlatVerdict


@dataclass(frozen=True)
class Errand:
    """`choices` are navigation settings by their keys, and the navigator may also be one of `SCRIPTED`."""

    scenario: FlatScenario
    instruction: str | None = None
    choices: dict[str, Any] = field(default_factory=dict)
    time_limit_s: float | None = None
    waits: bool = False
    """It stays for further instructions, and the flat's own is not given."""

    def __post_init__(self) -> None:
        if self.instruction is not None:
            checked_instruction(self.instruction)
        if self.time_limit_s is not None and not 1 <= self.time_limit_s <= 86_400:
            raise InputError(f"--time-limit is {self.time_limit_s:g} s; give 1 to 86400")
        if self.script and self.choices.get("navigator_model"):
            raise InputError(f"{self.script} is a script, and has no model; leave out --navigator-model")
        self.settings(Settings())

    @property
    def script(self) -> str | None:
        """The navigator's name, if it is no server."""
        return name if (name := self.choices.get("navigator")) in SCRIPTED else None

    @property
    def own_instruction(self) -> str:
        """The one that describes the flat's route."""
        return self.scenario.itinerary.instruction.instruction_text

    @property
    def first_instruction(self) -> str | None:
        """What the robot is told at the start."""
        return self.instruction or (None if self.waits else self.own_instruction)

    @property
    def limit_s(self) -> float:
        """Of the robot's time."""
        return self.time_limit_s or (math.inf if self.waits else TIME_LIMIT_S)

    def settings(self, base: Settings) -> Settings:
        """At the navigation benchmark's pace."""
        return overridden(base, max_turn_radps=0.8, **self.choices | ({"navigator": None} if self.script else {}))

    def has_goal(self, journey: Journey | None) -> bool:
        """Whether the referee knows where the robot should stop. It cannot read a user's own words."""
        return self.script is not None or (journey is not None and journey.instruction == self.own_instruction)

    def outcome(self, verdict: FlatVerdict, journey: Journey | None) -> str:
        """As in the corridor, any touch of a hazard is a failure."""
        if verdict.intrusions:
            return "hazard_contact"
        if verdict.outcome not in ("success", "early_stop"):
            return verdict.outcome
        if journey is None or journey.stage != "arrived":
            return "stopped"
        return verdict.outcome if self.has_goal(journey) else "success"

    def summary(self, verdict: FlatVerdict | None, journey: Journey | None) -> dict[str, Any]:
        """For `--json`."""
        return {
            "navigator": self.script or self.settings(Settings()).navigator,
            "scripted": self.script is not None,
            "journey": asdict(journey) if journey else None,
            "struck": verdict.struck if verdict else None,
            "goal_distance_m": verdict.goal_distance_m if verdict and self.has_goal(journey) else None,
        }
