"""A cell of the walking benchmark: many episodes of one method, and their metrics."""

import math
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hazardctl.benchmark.episode import Episode, run_episode
from hazardctl.sim.course import LENGTH_M, VISIBILITY
from hazardctl.sim.robot import Scenario

_Z_95 = 1.959964


def run_episodes(method: str, first: Scenario, policy: Path, episodes: int, workers: int) -> Iterator[Episode]:
    """Episodes on consecutive seeds, in order. The results do not depend on the number of workers."""
    scenarios = (replace(first, seed=first.seed + index) for index in range(episodes))
    walk = partial(run_episode, method, policy=policy)
    if min(workers, episodes) == 1:
        yield from map(walk, scenarios)
        return
    pool = ProcessPoolExecutor(min(workers, episodes), multiprocessing.get_context("spawn"), _prepare_worker)
    try:
        yield from pool.map(walk, scenarios)
    finally:
        pool.shutdown(cancel_futures=True)


def _prepare_worker() -> None:
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def wilson_percent(hits: int, trials: int) -> tuple[float, float]:
    """The 95 % Wilson interval of a rate."""
    centre = hits + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(hits * (trials - hits) / trials + _Z_95**2 / 4)
    low, high = (100 * (centre + sign * spread) / (trials + _Z_95**2) for sign in (-1, 1))
    return max(low, 0.0), min(high, 100.0)


def summarise(method: str, first: Scenario, episodes: list[Episode]) -> dict[str, Any]:
    """The cell's settings and metrics. Rates are in percent and add up to 100."""
    verdicts = [episode.verdict for episode in episodes]
    outcomes = Counter(verdict.outcome for verdict in verdicts)
    contacts = Counter(VISIBILITY[verdict.hazard] for verdict in verdicts if verdict.hazard)
    classes = dict.fromkeys(VISIBILITY.values())
    walked_m = sum(verdict.distance_m for verdict in verdicts)
    landing_errors_m = [error_m for episode in episodes for error_m in episode.landing_errors_m]

    def percent(count: float) -> float:
        return 100 * count / len(episodes)

    return {
        "method": method,
        "terrain": first.terrain,
        "level": first.level,
        "perturb": first.perturb,
        "seed": first.seed,
        "floor_texture": first.floor_texture and str(first.floor_texture),
        "episodes": len(episodes),
        "success_rate": percent(outcomes["success"]),
        "success_interval": wilson_percent(outcomes["success"], len(episodes)),
        "hazard_contact_rate": {name: percent(contacts[name]) for name in classes},
        "fall_rate": percent(outcomes["fall"]),
        "out_of_corridor_rate": percent(outcomes["out_of_corridor"]),
        "timeout_rate": percent(outcomes["timeout"]),
        "progress": percent(walked_m / LENGTH_M),
        "velocity_error_mps": float(np.mean([verdict.velocity_error_mps for verdict in verdicts])),
        "hazard_contacts_per_m": {name: contacts[name] / walked_m if walked_m else None for name in classes},
        "median_landing_error_m": float(np.median(landing_errors_m)) if landing_errors_m else None,
        "estimator_drift_percent": 100 * sum(episode.drift_m for episode in episodes) / walked_m if walked_m else None,
        "failures": [
            {"seed": episode.seed, "outcome": episode.verdict.outcome, "hazard": episode.verdict.hazard}
            for episode in episodes
            if episode.verdict.outcome != "success"
        ],
    }
