"""Which parts of the image the board has been seen in."""

import numpy as np

from hazardctl.transforms import Floats

_ROWS, _COLUMNS = ("top", "middle", "bottom"), ("far left", "left", "right", "far right")
_ENOUGH_CORNERS = 12


class Coverage:
    """Counts corners in a grid over an image of this width and height."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = np.array(size)
        self._counts = np.zeros((len(_ROWS), len(_COLUMNS)), int)

    def add(self, pixels: Floats) -> None:
        """Count one image's corners."""
        grid = np.array(self._counts.shape[::-1])
        columns, rows = (pixels / self._size * grid).astype(int).clip(0, grid - 1).T
        np.add.at(self._counts, (rows, columns), 1)

    @property
    def complete(self) -> bool:
        """Whether every part has been seen enough."""
        return bool((self._counts >= _ENOUGH_CORNERS).all())

    def emptiest(self) -> tuple[str, Floats]:
        """That part's name, and its middle in pixels."""
        row, column = divmod(int(self._counts.argmin()), len(_COLUMNS))
        middle_px = (np.array([column, row]) + 0.5) / self._counts.shape[::-1] * self._size
        return f"{_ROWS[row]} {_COLUMNS[column]}", middle_px

    def __str__(self) -> str:
        """The rows from the top, with # where it is covered, + where it is begun and . where it is not."""
        marks = np.where(self._counts >= _ENOUGH_CORNERS, "#", np.where(self._counts > 0, "+", "."))
        return " ".join(map("".join, marks))
