"""All that the controller is told beside its policy. A recording keeps it, and replay may change it."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from hazardctl import _core
from hazardctl.runtime.settings import Settings


class RunRules(BaseModel, frozen=True):
    """The members of the core's `Rules` that a run sets."""

    hardware: bool
    dry_run: bool
    calibrating: bool
    blind: bool
    level_ground_only: bool
    max_speed_mps: float
    max_turn_radps: float
    fitting_machines: list[Annotated[int, Field(ge=0, le=255)]]

    def for_core(self) -> _core.Rules:
        """As the controller takes them."""
        rules = _core.Rules()
        for name, value in self.model_dump(exclude={"fitting_machines"}).items():
            setattr(rules, name, value)
        for mode_machine in self.fitting_machines:
            rules.fit(mode_machine)
        return rules


def chosen_rules(settings: Settings) -> dict[str, Any]:
    """Those that settings decide."""
    limits = {"max_speed_mps": settings.max_speed_mps, "max_turn_radps": settings.max_turn_radps}
    return {"blind": settings.blind, "level_ground_only": settings.ground == "level", **limits}
