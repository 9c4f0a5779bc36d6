"""A run's results as a picture: success beside the paper's, and the causes of failure."""

from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hazardctl.benchmark.paper import CAVEAT
from hazardctl.benchmark.tables import label
from hazardctl.benchmark.walk import Summary

_PAPER_MARKS = {
    "cameras": ("Paper, cameras", "x", "tab:red"),
    "half_its_failures": ("Half its failures", "|", "black"),
    "true_map": ("Paper, true map", "d", "tab:green"),
}


def as_png(cells: list[Summary]) -> bytes:
    """A row for each cell."""
    figure = Figure(figsize=(11, 1.9 + 0.32 * len(cells)), dpi=130, layout="constrained")
    success, causes = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    _draw_success(success, cells)
    _draw_causes(causes, cells)
    success.set_yticks(range(len(cells)), [label(cell) for cell in cells])
    success.set_ylim(len(cells) - 0.5, -0.5)
    for axes in (success, causes):
        axes.spines[["top", "right"]].set_visible(False)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize="small")
    if any(cell["paper"] for cell in cells):
        figure.supxlabel(CAVEAT, fontsize="small")
    image = BytesIO()
    figure.savefig(image, format="png")
    return image.getvalue()


def _draw_success(axes: Axes, cells: list[Summary]) -> None:
    rates = np.array([cell["success_rate"] for cell in cells])
    errors = abs(np.transpose([cell["success_interval"] for cell in cells]) - rates)
    axes.errorbar(rates, range(len(cells)), xerr=errors, fmt="o", capsize=3, label="Here, with 95 % Wilson interval")
    if rows := [row for row, cell in enumerate(cells) if cell["paper"]]:
        for key, (name, marker, colour) in _PAPER_MARKS.items():
            figures = [cells[row]["paper"][key] for row in rows]
            axes.scatter(figures, rows, 60, colour, marker=marker, label=name, zorder=3)
    axes.set(xlim=(-2, 102), xlabel="Success, %")
    axes.grid(alpha=0.3)


def _draw_causes(axes: Axes, cells: list[Summary]) -> None:
    left = np.zeros(len(cells))
    for cause in sorted({cause for cell in cells for cause in cell["causes"]}):
        shares = np.array([100 * cell["causes"].get(cause, 0) / cell["episodes"] for cell in cells])
        axes.barh(range(len(cells)), shares, 0.6, left, label=cause.replace("_", " "))
        left += shares
    axes.set(xlim=(0, max(1.05 * left.max(), 10)), xlabel="Failures by cause, % of episodes")
