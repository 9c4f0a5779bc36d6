"""The paper's Tables 7 and 8, from the marks of recorded trials."""

from collections import defaultdict
from collections.abc import Iterable

from hazardctl.benchmark.tables import table
from hazardctl.benchmark.walk import Summary, wilson_percent
from hazardctl.recording.trials import UNDISTURBED, Mark

TRIALS_A_CELL = 5
_COLUMNS = {
    "clean": "Clean",
    "out_of_corridor": "Out of corridor",
    "visible_contact": "Visible",
    "ambiguous_contact": "Ambiguous",
    "invisible_contact": "Invisible",
    "fall": "Fell",
}
_UNITS = (
    "Each entry is trials, their rate in percent, and its 95 % Wilson interval.\n"
    "Visible, ambiguous and invisible count the trials that touched a hazard of that class."
)


def summarise(marks: Iterable[Mark]) -> list[Summary]:
    """A cell for each surface, method and disturbance. Simulated trials never share one with a real robot's."""
    cells = defaultdict(list)
    for mark in marks:
        cells[mark.simulated, mark.surface, mark.method, mark.disturbance != UNDISTURBED, mark.disturbance].append(mark)
    return [_cell(cells[key]) for key in sorted(cells)]


def for_terminal(cells: list[Summary]) -> str:
    """Markdown: the undisturbed cells, then the disturbed ones beside theirs."""
    counted, sections = [cell for cell in cells if cell["trials"]], []
    if plain := [cell for cell in counted if cell["disturbance"] == UNDISTURBED]:
        sections += ["Surfaces", table([_names(cell) | _entries(cell) for cell in plain])]
    disturbed = [_names(cell) for cell in counted if cell["disturbance"] != UNDISTURBED]
    if compared := [cell for cell in counted if _names(cell) in disturbed]:
        rows = [_names(cell) | {"Disturbance": _entry(cell["disturbance"])} | _entries(cell) for cell in compared]
        sections += ["Disturbances", table(rows)]
    sections += [_UNITS] if counted else []
    notes = [
        f"{', '.join(_names(cell).values())}, {cell['disturbance']}: {note}" for cell in cells for note in _notes(cell)
    ]
    return "\n\n".join([*sections, "\n".join(notes)]).strip()


def _cell(marks: list[Mark]) -> Summary:
    counted = [mark for mark in marks if not mark.void]
    hits = {
        "clean": sum(not mark.mishaps for mark in counted),
        "out_of_corridor": sum(mark.left_corridor for mark in counted),
        **{
            f"{kind}_contact": sum(kind in mark.touched for mark in counted)
            for kind in ("visible", "ambiguous", "invisible")
        },
        "fall": sum(mark.fell for mark in counted),
        "unfinished": sum(mark.unfinished for mark in counted),
    }
    cell = marks[0].model_dump(include={"surface", "method", "disturbance", "simulated"})
    cell |= {"trials": len(counted), "void": len(marks) - len(counted)}
    cell["policies_sha256"] = sorted({mark.policy_sha256 for mark in counted})
    for name, count in hits.items():
        cell[f"{name}_count"] = count
        cell[f"{name}_rate"] = 100 * count / len(counted) if counted else None
        cell[f"{name}_interval"] = wilson_percent(count, len(counted)) if counted else None
    return cell


def _names(cell: Summary) -> dict[str, str]:
    return {"Surface": _entry(cell["surface"]) + " (simulated)" * cell["simulated"], "Method": _entry(cell["method"])}


def _entry(name: str) -> str:
    """A user's words, which Markdown must not take for a column's end or for HTML."""
    return name.translate({ord(sign): f"\\{sign}" for sign in "\\|<["})


def _entries(cell: Summary) -> dict[str, str]:
    return {
        heading: "{}/{} {:3.0f} ({:.0f}-{:.0f})".format(
            cell[f"{name}_count"], cell["trials"], cell[f"{name}_rate"], *cell[f"{name}_interval"]
        )
        for name, heading in _COLUMNS.items()
    }


def _notes(cell: Summary) -> list[str]:
    notes = {
        f"{cell['trials']} of the protocol's {TRIALS_A_CELL} trials.": cell["trials"] < TRIALS_A_CELL,
        f"{cell['void']} void, and not counted.": cell["void"],
        f"its trials ran {len(cell['policies_sha256'])} different policies.": len(cell["policies_sha256"]) > 1,
    }
    return [note for note, applies in notes.items() if applies]
