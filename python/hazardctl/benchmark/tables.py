"""A run's results as text: Markdown tables that also line up in a terminal."""

from hazardctl.benchmark.cells import Condition
from hazardctl.benchmark.paper import CAVEAT
from hazardctl.benchmark.walk import Summary

PUBLISHABLE_EPISODES = 100
_COMMANDS_SHOWN = 3
_UNITS = "Rates are in percent, with 95 % Wilson intervals. Contacts are visible / ambiguous / invisible."


def label(cell: Summary) -> str:
    """Names a cell."""
    return f"{cell['method']}, {Condition(cell['terrain'], cell['level'], cell['perturb'])}"


def for_terminal(cells: list[Summary]) -> str:
    """One plain cell in full, or else a row for each; then the paper's figures and a few failures."""
    sections = [_describe(cells[0])] if len(cells) == 1 else []
    if len(cells) > 1 or cells[0]["parts"]:
        sections += [_outcomes(cells), _UNITS]
    sections += _per_metre(cells) + _causes(cells) + _beside_paper(cells)
    if commands := list(dict.fromkeys(failure["watch"] for cell in cells for failure in cell["failures"])):
        rest = f" (--json and --out list all {len(commands)})" if len(commands) > _COMMANDS_SHOWN else ""
        sections.append("\n  ".join([f"To watch a failure again{rest}:", *commands[:_COMMANDS_SHOWN]]))
    return "\n\n".join(sections)


def as_markdown(cells: list[Summary], command: str) -> str:
    """The whole report."""
    measures = [{"Cell": label(cell), **_measures(cell)} for cell in cells]
    failures = [
        {
            "Cell": label(cell),
            "Outcome": _spaced(failure["outcome"]) + (f" ({failure['hazard']})" if failure["hazard"] else ""),
            "Cause": _spaced(failure["cause"]),
            "At, m": f"{failure['distance_m']:.1f}",
            "To watch it": f"`{failure['watch']}`",
        }
        for cell in cells
        for failure in cell["failures"]
    ]
    sections = ["# Walking benchmark", f"```sh\n{command}\n```", *_beside_paper(cells), "![Plot](results.png)"]
    sections += ["## Outcomes", _outcomes(cells), _UNITS, table(measures), *_per_metre(cells)]
    if failures:
        sections += ["## Failures", *_causes(cells), table(failures)]
    return "\n\n".join(sections) + "\n"


def _describe(cell: Summary) -> str:
    low, high = cell["success_interval"]
    contacts = {} if cell["physical_hazards"] else cell["hazard_contact_rate"]
    rows = {
        "success": f"{cell['success_rate']:5.1f} %   (95 % interval {low:.0f}-{high:.0f})",
        **{f"contact, {name}": f"{rate:5.1f} %" for name, rate in contacts.items()},
        "fall": f"{cell['fall_rate']:5.1f} %",
        "out of corridor": f"{cell['out_of_corridor_rate']:5.1f} %",
        "time-out": f"{cell['timeout_rate']:5.1f} %",
        **({"hazards touched": f"{cell['hazards_touched_per_episode']:5.2f} an episode"} if not contacts else {}),
        **{name.lower(): value for name, value in _measures(cell).items()},
    }
    title = f"{label(cell)}: {cell['episodes']} episodes from seed {cell['seed']}"
    return "\n".join([title, *(f"  {name:<22}{value}" for name, value in rows.items())])


def _measures(cell: Summary) -> dict[str, str]:
    landing_m, drift = cell["median_landing_error_m"], cell["estimator_drift_percent"]
    return {
        "Progress": f"{cell['progress']:5.1f} %",
        "Velocity error": f"{cell['velocity_error_mps']:5.2f} m/s",
        "Median landing error": "    -" if landing_m is None else f"{100 * landing_m:5.1f} cm",
        "Estimator drift": "    -" if drift is None else f"{drift:5.1f} % of the distance",
    }


def _with_parts(cells: list[Summary]) -> list[tuple[str, Summary]]:
    rows = []
    for cell in cells:
        rows += [(label(cell), cell), *((f"- {part['terrain']} L{part['level']}", part) for part in cell["parts"])]
    return rows


def _outcomes(cells: list[Summary]) -> str:
    def row(name: str, metrics: Summary) -> dict[str, str]:
        if (touched := metrics["hazards_touched_per_episode"]) is None:
            hazards = {"Contact": " / ".join(f"{rate:.0f}" for rate in metrics["hazard_contact_rate"].values())}
        else:
            hazards = {"Hazards touched an episode": f"{touched:.2f}"}
        return {
            "Cell": name,
            "Episodes": str(metrics["episodes"]),
            "Success": rate_with_interval(metrics, "success"),
            **hazards,
            "Fall": rate_with_interval(metrics, "fall"),
            "Out": f"{metrics['out_of_corridor_rate']:.0f}",
            "Time-out": f"{metrics['timeout_rate']:.0f}",
        }

    return table([row(*pair) for pair in _with_parts(cells)])


def _per_metre(cells: list[Summary]) -> list[str]:
    """An episode ends at its first contact, so these are contacts over the distance walked until then."""

    def shown(rate: float, interval: tuple[float, float]) -> str:
        return f"{rate:.3f} ({interval[0]:.3f}-{interval[1]:.3f})"

    cells = [cell for cell in cells if cell["all_contacts_per_m"] is not None]
    rows = [
        {
            "Contacts a metre (95 % Poisson interval)": label(cell),
            "all": shown(cell["all_contacts_per_m"], cell["all_contacts_per_m_interval"]),
            **{
                name: shown(rate, cell["contacts_per_m_intervals"][name])
                for name, rate in cell["hazard_contacts_per_m"].items()
            },
        }
        for cell in cells
    ]
    return [table(rows)] if any(cell["all_contacts_per_m"] for cell in cells) else []


def _causes(cells: list[Summary]) -> list[str]:
    causes = sorted({cause for cell in cells for cause in cell["causes"]})
    rows = [
        {"Failures by cause": name, **{_spaced(cause): str(metrics["causes"].get(cause, 0)) for cause in causes}}
        for name, metrics in _with_parts(cells)
    ]
    return [table(rows)] if causes else []


def _beside_paper(cells: list[Summary]) -> list[str]:
    cells = [cell for cell in cells if cell["paper"]]
    rows = [
        {
            "Success, %": label(cell),
            "Here (95 % interval)": rate_with_interval(cell, "success"),
            "Paper, cameras": f"{cell['paper']['cameras']:.1f}",
            "Half its failures": f"{cell['paper']['half_its_failures']:.0f}",
            "Paper, true map": f"{cell['paper']['true_map']:.1f}",
        }
        for cell in cells
    ]
    few = any(cell["episodes"] < PUBLISHABLE_EPISODES for cell in cells)
    warning = f"\nA figure to publish needs at least {PUBLISHABLE_EPISODES} episodes." if few else ""
    return [table(rows), CAVEAT + warning] if rows else []


def rate_with_interval(metrics: Summary, name: str) -> str:
    """A rate in percent, and its interval in brackets."""
    low, high = metrics[f"{name}_interval"]
    return f"{metrics[f'{name}_rate']:.1f} ({low:.0f}-{high:.0f})"


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def table(rows: list[dict[str, str]]) -> str:
    """Markdown, with the keys as headings."""
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
