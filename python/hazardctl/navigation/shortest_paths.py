"""The cheapest ways across a grid, in sixteen directions."""

import numpy as np
from numpy.typing import NDArray

from hazardctl import _core

Cell = tuple[int, int]

_MOVES = np.array([*_core.GRID_MOVES, *np.negative(_core.GRID_MOVES)])
_HALF_LENGTHS = np.hypot(*_MOVES.T) / 2
_BORDER = _MOVES.max()


class ShortestPaths:
    """From one cell to all others. `cost` is that of going one cell's length, at each cell, and is at least 1."""

    def __init__(self, cost: NDArray[np.floating], source: Cell) -> None:
        self._cost = cost
        self.total: NDArray[np.float64] = _core.cheapest_totals(cost, *source)
        """The cost of reaching each cell."""

    def way_to(self, end: Cell) -> NDArray[np.int64]:
        """The cells from the source to `end`, as (n, 2)."""
        cost, total = (np.pad(layer, _BORDER, constant_values=np.inf) for layer in (self._cost, self.total))
        cells = [np.add(end, _BORDER)]
        while total[here := tuple(cells[-1])] > 0:
            near = tuple((cells[-1] + _MOVES).T)
            cells.append(cells[-1] + _MOVES[(total[near] + (cost[near] + cost[here]) * _HALF_LENGTHS).argmin()])
        return np.array(cells[::-1]) - _BORDER
