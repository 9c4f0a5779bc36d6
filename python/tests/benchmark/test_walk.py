import pytest

from hazardctl.benchmark.episode import Episode
from hazardctl.benchmark.walk import summarise, wilson_percent
from hazardctl.sim.referee import Verdict
from hazardctl.sim.robot import Scenario


def test_wilson_intervals_match_known_values():
    assert wilson_percent(90, 100) == pytest.approx((82.56, 94.48), abs=0.01)
    assert wilson_percent(0, 10) == pytest.approx((0, 27.75), abs=0.01)


def test_a_cells_metrics():
    endings = [("success", None, 8), ("hazard_contact", "phone", 4), ("hazard_contact", "bottle", 2), ("fall", None, 2)]
    episodes = [
        Episode(seed, Verdict(outcome, hazard, 10, distance_m, 0.2), [0.01 * seed], drift_m=0.04)
        for seed, (outcome, hazard, distance_m) in enumerate(endings)
    ]
    cell = summarise("blind", Scenario(), episodes)
    assert (cell["success_rate"], cell["fall_rate"], cell["timeout_rate"], cell["progress"]) == (25, 25, 0, 50)
    assert cell["hazard_contact_rate"] == {"visible": 0, "ambiguous": 25, "invisible": 25}
    assert cell["hazard_contacts_per_m"]["invisible"] == 1 / 16
    assert cell["median_landing_error_m"] == pytest.approx(0.015)
    assert cell["estimator_drift_percent"] == pytest.approx(1)
    assert [failure["seed"] for failure in cell["failures"]] == [1, 2, 3]
