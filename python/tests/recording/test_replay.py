import json

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from hazardctl.cli.main import app
from hazardctl.errors import InputError
from hazardctl.recording import ros1, schemas, topics
from hazardctl.recording.messages import framed
from hazardctl.recording.reader import Recording
from hazardctl.runtime.replay import replay


def replayed(path, **options):
    with Recording(path) as recording:
        return replay(recording, **options)


def first_tick(path, where):
    with Recording(path) as recording:
        ticks = recording.array(topics.TICK)
    return ticks[where(ticks)][0]


def scaled_policy(walk, folder, factor):
    with Recording(walk) as recording:
        model = onnx.load_from_string(ros1.Fields(next(recording.messages(topics.POLICY)).data).sized())
    weights = max(model.graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    weights.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights) * np.float32(factor), weights.name)
    )
    onnx.helper.set_model_props(
        model, {entry.key: entry.value for entry in model.metadata_props if entry.key != "sha256"}
    )
    onnx.save(model, folder / "scaled.onnx")
    return str(folder / "scaled.onnx")


def with_ticks(edit):
    def change(topic, _, records):
        if topic != topics.TICK:
            return records
        rows = np.frombuffer(bytearray(records), framed(schemas.TICK))
        edit(rows["data"])
        return rows.tobytes()

    return change


def test_the_controller_still_gives_the_recorded_commands(walk):
    result = CliRunner().invoke(app, ["replay", str(walk), "--json"])
    summary = json.loads(result.stdout)
    assert summary["parting"] is None, (
        "if that is meant, run python/tests/recording/record_walk.py and commit walk.mcap"
    )
    assert result.exit_code == 0 and summary["ticks"] > 2000 and summary["skipped_ticks"] == 0


def test_the_first_format_still_replays(first_format):
    assert replayed(first_format)["ticks"] > 1000  # Standing up, at least, whatever has become of the walk.


def test_one_altered_command_is_found(altered):
    def edit(ticks):
        ticks["target_rad"][ticks["number"] == 1234, 9] += 0.002

    result = CliRunner().invoke(app, ["replay", str(altered(with_ticks(edit)))])
    assert result.exit_code == 1
    assert "tick 1,234" in result.stdout and "right_knee_joint differs by 0.002 rad" in result.stdout


def test_another_policy_parts_at_its_first_answer(walk, tmp_path):
    summary = replayed(walk, policy=scaled_policy(walk, tmp_path, 1.5))
    assert summary["parting"]["tick"] == summary["ticks"] == first_tick(walk, lambda ticks: ticks["acted"])["number"]
    assert not summary["same_policy"]


def test_rounding_in_the_network_stays_within_the_tolerance(walk, tmp_path):
    policy = scaled_policy(walk, tmp_path, 1 + 1e-6)
    summary = replayed(walk, policy=policy)
    assert summary["verdict"] == "within_tolerance" and 0 < summary["max_network_difference"] < 1e-4
    assert replayed(walk, policy=policy, tolerance=0)["verdict"] == "parted"


def test_another_speed_limit_parts_only_once_the_robot_is_to_walk(walk):
    parting = replayed(walk, changes={"max_speed_mps": 0.1})["parting"]
    assert parting["tick"] >= first_tick(walk, lambda ticks: ticks["map_number"] > 0)["number"]
    with pytest.raises(InputError, match=r"0\.1 to 0\.7"):
        replayed(walk, changes={"max_speed_mps": 9})


def test_another_builds_snapshots_are_not_used_and_that_is_said(altered):
    def without(from_s, to_s):
        return lambda topic, t_s, records: b"" if topic == topics.TICK and from_s <= t_s < to_s else records

    summary = replayed(altered(without(2, 3), snapshot_layout="other"))
    assert summary["ticks"] > 500 and summary["skipped_ticks"] > 500 and summary["resumptions"] == 0
    assert "only the build that made them" in summary["skipped_because"]
    with pytest.raises(InputError, match="only the build that made them"):
        replayed(altered(without(0, 1), snapshot_layout="other"))


def test_faults_that_a_release_numbers_otherwise_go_by_name(walk, altered):
    with Recording(walk) as recording:
        faults = recording.header["faults"]

    def edit(ticks):
        ticks["alarms"] <<= np.uint64(1)
        ticks["hold"] += 1

    summary = replayed(altered(with_ticks(edit), faults=["retired", *faults]))
    assert summary["parting"] is None and summary["ticks"] == replayed(walk)["ticks"]


def test_a_recording_without_its_policy_or_with_a_broken_header_is_refused(altered):
    with pytest.raises(InputError, match="--policy"):
        replayed(altered(lambda topic, _, records: b"" if topic == topics.POLICY else records))
    with pytest.raises(InputError, match="malformed"):
        replayed(altered(rules={"blind": "perhaps"}))
