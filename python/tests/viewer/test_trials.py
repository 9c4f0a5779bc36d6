import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hazardctl.recording.runs import trial_file
from hazardctl.recording.trials import add_mark, read_marks
from hazardctl.runtime.settings import Settings


@pytest.fixture
def new_run(hazardctl, synthetic):
    """In the user's own folder, so that it is `last`."""
    runs = []

    def make(events=(), **header):
        runs.append(Settings().recordings_folder / f"20270101T0000{len(runs):02}.000Z-start")
        runs[-1].mkdir(parents=True)
        synthetic.write_run(runs[-1] / "0001.mcap", 0, events, header)
        return runs[-1]

    return make


def cells(hazardctl, *runs):
    return json.loads(hazardctl("trials", "table", "--json", *runs).out)


def test_five_trials_give_the_papers_row_for_its_policy_on_plastic(hazardctl, new_run):
    for outcome in ("--clean", "--clean", "--left-corridor", "--touched bottle", "--touched phone --touched Stain"):
        new_run()
        assert hazardctl("trials", "mark", "last", "--surface", " Plastic", *outcome.split()).status == 0
    (cell,) = cells(hazardctl)
    names = ("clean", "out_of_corridor", "visible_contact", "ambiguous_contact", "invisible_contact")
    assert [cell[f"{name}_rate"] for name in names] == [40, 20, 0, 20, 20]
    assert (cell["surface"], cell["method"], cell["trials"]) == ("plastic", "footstep", 5)
    assert cell["clean_interval"] == pytest.approx([11.76, 76.93], abs=0.01)
    text = hazardctl("trials", "table").out
    assert "2/5  40 (12-77)" in text and "Disturbances" not in text and "protocol" not in text


def test_methods_disturbances_and_rehearsals_each_have_their_own_row(hazardctl, new_run):
    other = {"policy": {"name": "footstep.onnx", "sha256": "cd" * 32}}
    trials = [
        ({}, "--clean"),
        ({"models": other}, "--fell --touched crate"),
        ({}, "--void rope"),
        ({}, "--unfinished --disturbance payload"),
        ({"blind": True}, "--clean"),
        ({"settings": {"geometry_only": True}}, "--clean"),
        ({"simulated": True}, "--clean"),
    ]
    for header, outcome in trials:
        hazardctl("trials", "mark", new_run(**header), "--surface", "boards", *outcome.split())
    keys = ("method", "disturbance", "simulated", "trials", "void", "clean_count", "fall_count")
    assert [tuple(cell[key] for key in keys) for cell in cells(hazardctl)] == [
        ("blind", "none", False, 1, 0, 1, 0),
        ("footstep", "none", False, 2, 1, 1, 1),
        ("footstep", "payload", False, 1, 0, 0, 0),
        ("geometry-only", "none", False, 1, 0, 1, 0),
        ("footstep", "none", True, 1, 0, 1, 0),
    ]
    surfaces, disturbances = hazardctl("trials", "table").out.split("Disturbances")
    assert "boards (simulated)" in surfaces and "payload" not in surfaces
    assert "| none " in disturbances and "1 void" in disturbances and "2 different policies" in disturbances


def test_a_mark_is_replaced_only_on_purpose_and_the_old_one_is_kept(hazardctl, new_run):
    run = new_run([(3, "hold", "falling", "", True)])
    first = hazardctl("trials", "mark", "last", "--surface", "sheet", "--clean", "--note", "wet")
    assert "has a fall at 3 s" in first.err
    again = hazardctl("trials", "mark", "last", "--surface", "sheet", "--fell")
    assert again.status == 2 and "--correct" in again.err and "--trial 2" in again.err
    hazardctl("trials", "mark", "last", "--correct", "--fell")
    (mark,) = json.loads(hazardctl("trials", "list", "--json").out)
    assert (mark["surface"], mark["note"], mark["fell"], mark["clean"]) == ("sheet", "wet", True, False)
    assert [mark["fell"] for mark in json.loads(trial_file(run).read_text())["marks"]] == [False, True]
    assert cells(hazardctl, run, run / "0001.mcap", "last")[0]["trials"] == 1


def test_marks_that_are_made_at_once_are_all_kept(new_run):
    run, fields = new_run(), {"method": "m", "surface": "s", "simulated": False, "policy_sha256": ""}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda trial: add_mark(run, trial, False, fields, {}), range(1, 9)))
    assert list(read_marks(run)) == list(range(1, 9))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--surface a", "one outcome"),
        ("--surface a --clean --fell", "one outcome"),
        ("--surface a --void=", "reason"),
        ("--clean", "--surface is missing"),
        ("--clean --surface=", "--surface is missing"),
        (f"--clean --surface {'a' * 61}", "60"),
        ("--clean --surface a --note \x1b[2J", "control characters"),
        ("--surface a --touched cat", "bottle"),
        ("--surface a --clean --correct", "no mark to correct"),
    ],
)
def test_a_wrong_mark_is_refused_and_stores_nothing(hazardctl, new_run, arguments, cause):
    run = new_run()
    refused = hazardctl("trials", "mark", "last", *arguments.split())
    assert refused.status == 2 and cause in refused.err and "\x1b" not in refused.err
    assert not trial_file(run).exists()
    assert hazardctl("trials", "table").status == 1


def test_a_dry_run_is_no_trial(hazardctl, new_run):
    assert "dry run" in hazardctl("trials", "mark", new_run(dry_run=True), "--surface", "a", "--clean").err


@pytest.mark.parametrize(
    ("content", "cause"),
    [("{", "damaged"), ("[]", "damaged"), ('{"format_version": 2}', "newer"), (" " * 2**21, "at most")],
    ids=range(4),
)
def test_marks_that_cannot_be_read_are_neither_skipped_nor_overwritten(hazardctl, new_run, content, cause):
    path = trial_file(new_run())
    path.write_text(content)
    for command in ("table", "mark last --surface a --clean"):
        refused = hazardctl("trials", *command.split())
        assert refused.status == 2 and cause in refused.err and str(path) in refused.err
    assert path.read_text() == content


def test_the_first_format_opens_even_as_windows_saves_it_and_a_name_stays_text(hazardctl, new_run):
    mark = {"trial": 1, "method": "m", "surface": "<b>a|b", "simulated": False, "policy_sha256": "", "fell": True}
    content = json.dumps({"format_version": 1, "marks": [mark]}, indent=1)
    trial_file(new_run()).write_text(content, "utf-8-sig", newline="\r\n")
    assert cells(hazardctl)[0]["fall_count"] == 1
    assert r"| \<b>a\|b |" in hazardctl("trials", "table").out
