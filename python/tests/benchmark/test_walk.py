from pathlib import Path

import pytest

from hazardctl.benchmark.cells import Cell, Condition
from hazardctl.benchmark.episode import Episode
from hazardctl.benchmark.setup import Setup
from hazardctl.benchmark.tables import as_markdown, for_terminal
from hazardctl.benchmark.walk import per_metre_interval, summarise, wilson_percent
from hazardctl.sim.referee import Verdict

SEED = 1_000_000
ENDINGS = [
    ("success", None, 8, None),
    ("hazard_contact", "phone", 4, "not_seen"),
    ("hazard_contact", "bottle", 2, "not_seen"),
    ("fall", None, 2, "fell_after_push"),
]


def summary(terrain, **settings):
    cell = Cell("blind", Condition(terrain, 2, 1.0), SEED, len(ENDINGS))
    episodes = {
        trial: Episode(trial.seed, Verdict(outcome, hazard, 10, distance_m, 0.2, index), [0.01 * index], 0.04, cause)
        for index, (trial, (outcome, hazard, distance_m, cause)) in enumerate(zip(cell.trials(), ENDINGS, strict=True))
    }
    return summarise(cell, Setup(Path("my policy.onnx"), **settings), episodes)


def test_wilson_intervals_match_known_values():
    assert wilson_percent(90, 100) == pytest.approx((82.56, 94.48), abs=0.01)
    assert wilson_percent(0, 10) == pytest.approx((0, 27.75), abs=0.01)


def test_poisson_intervals_match_the_exact_ones():
    assert per_metre_interval(10, 2) == pytest.approx((4.795 / 2, 18.39 / 2), abs=0.01)
    assert per_metre_interval(0, 1) == pytest.approx((0, 3.69), abs=0.03)
    assert per_metre_interval(0, 0) is None


def test_a_cells_metrics():
    cell = summary("flat")
    assert (cell["success_rate"], cell["fall_rate"], cell["timeout_rate"], cell["progress"]) == (25, 25, 0, 50)
    assert cell["hazard_contact_rate"] == {"visible": 0, "ambiguous": 25, "invisible": 25}
    assert cell["hazard_contacts_per_m"]["invisible"] == 1 / 16
    assert cell["all_contacts_per_m_interval"] == per_metre_interval(2, 16)
    assert "0.125 (0.014-0.451)" in for_terminal([cell])
    assert cell["median_landing_error_m"] == pytest.approx(0.015)
    assert cell["estimator_drift_percent"] == pytest.approx(1)
    assert cell["causes"] == {"not_seen": 2, "fell_after_push": 1}
    assert [failure["seed"] - SEED for failure in cell["failures"]] == [1, 2, 3]


def test_a_pooled_cell_breaks_down_by_part_and_each_failure_names_its_own():
    cell = summary("suite")
    rates = {part["terrain"]: part["success_rate"] for part in cell["parts"]}
    assert rates == {"uneven": 100, "stairs": 0, "stakes": 0, "stonebridge": 0}
    command = cell["failures"][-1]["watch"]
    assert "--terrain stonebridge --level 2 --perturb 1.0 --seed 1000003 --episodes 1" in command
    assert "--policy 'my policy.onnx'" in command


@pytest.mark.parametrize("write", [for_terminal, lambda cells: as_markdown(cells, "")])
def test_the_papers_figures_come_with_their_caveat_and_only_where_it_has_the_cell(write):
    text = write([summary("suite")])
    assert all(words in text for words in ("25.0 (5-70)", "44.6", "93.3", "not the same test"))
    assert "Paper" not in write([summary("stairs")])


def test_physical_hazards_report_touches_and_have_no_counterpart_in_the_paper():
    cell = summary("suite", physical_hazards=True)
    assert (cell["hazards_touched_per_episode"], cell["paper"]) == (1.5, None)
    assert "--physical-hazards" in cell["failures"][0]["watch"]
    assert "Hazards touched" in for_terminal([cell])
