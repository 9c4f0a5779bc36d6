"""The metrics of a cell of the walking benchmark."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from hazardctl.benchmark.cells import Cell, Trial
from hazardctl.benchmark.episode import Episode
from hazardctl.benchmark.paper import FIGURES
from hazardctl.benchmark.setup import Setup
from hazardctl.sim.course import LENGTH_M, VISIBILITY

Summary = dict[str, Any]

_Z_95 = 1.959964


def wilson_percent(hits: int, trials: int) -> tuple[float, float]:
    """The 95 % Wilson interval of a rate."""
    centre = hits + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(hits * (trials - hits) / trials + _Z_95**2 / 4)
    low, high = (100 * (centre + sign * spread) / (trials + _Z_95**2) for sign in (-1, 1))
    return max(low, 0.0), min(high, 100.0)


def per_metre_interval(count: int, walked_m: float) -> tuple[float, float] | None:
    """The 95 % Poisson interval of a rate of events, by Byar's approximation."""

    def bound(events: int, sign: int) -> float:
        return events and events * (1 - 1 / (9 * events) + sign * _Z_95 / (3 * math.sqrt(events))) ** 3

    return (bound(count, -1) / walked_m, bound(count + 1, 1) / walked_m) if walked_m else None


def summarise(cell: Cell, setup: Setup, episodes: Mapping[Trial, Episode]) -> Summary:
    """The cell's settings and metrics, in the order of its seeds whichever episode ended first."""
    own = {trial: episodes[trial] for trial in cell.trials()}
    parts = [
        {"terrain": terrain, "level": level, **_metrics(share, setup)}
        for terrain, level in cell.parts()
        if (share := [episode for trial, episode in own.items() if (trial.terrain, trial.level) == (terrain, level)])
    ]
    own_policy = setup.own_policy if setup.serves(cell.method) else None
    # In the paper, touching a hazard ends the episode.
    paper = None if setup.physical_hazards else FIGURES.get(cell.condition)
    return {
        "method": cell.method,
        **cell.condition._asdict(),
        "seed": cell.seed,
        "policy": str(own_policy or setup.policy_for(cell.method).stem),
        "floor_texture": setup.floor_texture and str(setup.floor_texture),
        "model": setup.robot_file and str(setup.robot_file),
        "physical_hazards": setup.physical_hazards,
        **setup.sight(),
        **_metrics(list(own.values()), setup),
        "paper": paper and paper._asdict(),
        "parts": parts if len(cell.parts()) > 1 else [],
        "failures": [
            {
                "terrain": trial.terrain,
                "level": trial.level,
                "seed": trial.seed,
                "outcome": episode.verdict.outcome,
                "hazard": episode.verdict.hazard,
                "cause": _cause(episode),
                "distance_m": episode.verdict.distance_m,
                "watch": setup.watch_command(trial),
            }
            for trial, episode in own.items()
            if _cause(episode)
        ],
    }


def _cause(episode: Episode) -> str | None:
    return None if episode.verdict.outcome == "success" else episode.cause or "unknown"


def _metrics(episodes: list[Episode], setup: Setup) -> Summary:
    """Rates are in percent and add up to 100."""
    verdicts = [episode.verdict for episode in episodes]
    outcomes = Counter(verdict.outcome for verdict in verdicts)
    contacts = Counter(VISIBILITY[verdict.hazard] for verdict in verdicts if verdict.hazard)
    classes = dict.fromkeys(VISIBILITY.values())
    walked_m = sum(verdict.distance_m for verdict in verdicts)
    landing_errors_m = [error_m for episode in episodes for error_m in episode.landing_errors_m]
    touched = sum(verdict.hazards_touched for verdict in verdicts)

    def percent(count: float) -> float:
        return 100 * count / len(episodes)

    return {
        "episodes": len(episodes),
        "success_rate": percent(outcomes["success"]),
        "success_interval": wilson_percent(outcomes["success"], len(episodes)),
        "hazard_contact_rate": {name: percent(contacts[name]) for name in classes},
        "fall_rate": percent(outcomes["fall"]),
        "fall_interval": wilson_percent(outcomes["fall"], len(episodes)),
        "out_of_corridor_rate": percent(outcomes["out_of_corridor"]),
        "timeout_rate": percent(outcomes["timeout"]),
        "progress": percent(walked_m / LENGTH_M),
        "velocity_error_mps": float(np.mean([verdict.velocity_error_mps for verdict in verdicts])),
        "hazard_contacts_per_m": {name: contacts[name] / walked_m if walked_m else None for name in classes},
        "contacts_per_m_intervals": {name: per_metre_interval(contacts[name], walked_m) for name in classes},
        "all_contacts_per_m": contacts.total() / walked_m if walked_m else None,
        "all_contacts_per_m_interval": per_metre_interval(contacts.total(), walked_m),
        "hazards_touched_per_episode": touched / len(episodes) if setup.physical_hazards else None,
        "median_landing_error_m": float(np.median(landing_errors_m)) if landing_errors_m else None,
        "estimator_drift_percent": 100 * sum(episode.drift_m for episode in episodes) / walked_m if walked_m else None,
        "causes": dict(Counter(filter(None, map(_cause, episodes))).most_common()),
    }
