from collections import Counter

import pytest

from hazardctl.benchmark.cells import make_cells, parse_conditions
from hazardctl.errors import InputError

SEED = 1_000_000


def test_values_may_be_repeated_or_listed_and_count_once():
    conditions = parse_conditions(["flat, stairs", "flat"], ["1", "all"], ["0,0.5,.50"])
    assert len(make_cells(["blind,true-map"], conditions, SEED, 1)) == 2 * 2 * 2 * 2


@pytest.mark.parametrize("level", ["2", "all"])
def test_the_suite_weighs_its_terrains_equally_and_repeats_no_seed(level):
    (cell,) = make_cells(["blind"], parse_conditions(["suite"], [level], ["1"]), SEED, 100)
    trials = cell.trials()
    assert Counter(trial.terrain for trial in trials) == {"uneven": 25, "stairs": 25, "stakes": 25, "stonebridge": 25}
    assert {trial.level for trial in trials} == ({1, 2, 3} if level == "all" else {2})
    assert [trial.seed for trial in trials] == list(range(SEED, SEED + 100))


@pytest.mark.parametrize(
    ("terrain", "level", "perturb", "message"),
    [
        ("flat,moon", "1", "0", "'moon'.*suite"),
        ("flat,", "1", "0", "--terrain ''"),
        ("flat", "4", "0", "'4'.*1, 2, 3, all"),
        ("flat", "1", "0,3", "'3'.*0 to 2"),
        ("flat", "1", "nan", "0 to 2"),
        ("flat", "1", "some", "0 to 2"),
    ],
)
def test_a_bad_value_is_named_with_the_choices(terrain, level, perturb, message):
    with pytest.raises(InputError, match=message):
        parse_conditions([terrain], [level], [perturb])
