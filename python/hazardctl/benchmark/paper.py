"""The paper's success rates, from its Tables 5 and 6."""

from typing import NamedTuple

from hazardctl.benchmark.cells import Condition

CAVEAT = "Ours ran in MuJoCo and the paper's in Isaac Sim: the two are not the same test."


class Figures(NamedTuple):
    """Success in percent: of its camera policy, of a policy that fails half as often, and of its oracle."""

    cameras: float
    half_its_failures: float
    true_map: float


FIGURES = {
    Condition("suite", 1, 0.0): Figures(71.5, 86, 99.0),
    Condition("suite", 2, 0.0): Figures(61.2, 81, 95.6),
    Condition("suite", 3, 0.0): Figures(51.0, 76, 95.0),
    Condition("suite", 1, 1.0): Figures(61.2, 81, 98.8),
    Condition("suite", 2, 1.0): Figures(44.6, 73, 93.3),
    Condition("suite", 3, 1.0): Figures(33.3, 67, 86.2),
    Condition("uneven", "all", 0.0): Figures(50.6, 76, 93.6),
    Condition("uneven", "all", 0.5): Figures(52.8, 77, 92.2),
    Condition("uneven", "all", 1.0): Figures(44.2, 73, 86.9),
    Condition("uneven", "all", 1.5): Figures(28.1, 65, 72.8),
}
