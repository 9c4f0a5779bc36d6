import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from hazardctl.errors import InputError
from hazardctl.recording import foxglove, schemas, topics
from hazardctl.recording.reader import Recording
from hazardctl.recording.runs import find_run, new_run, part_path

FOXGLOVE = Path(__file__).resolve().parents[4] / "shared/data/foxglove_ros1"


def numbers_in(path):
    with Recording(path) as recording:
        return recording.array(topics.TICK)["number"].tolist(), recording.cut_off, recording.damaged_chunks


def test_the_first_format_still_opens(first_format):
    with Recording(first_format) as recording:
        header, ticks, estimates = recording.header, recording.array(topics.TICK), recording.array(topics.ESTIMATE)
        assert (header["format_version"], header["command"], header["scenario"]["seed"]) == (1, "hil", 1_000_001)
        assert sorted(header["models"]) == ["hazards", "policy"]
        assert ticks["number"].tolist() == [*range(2834)]
        assert (header["modes"][ticks["mode"][-1]], header["faults"][ticks["hold"][-1]]) == ("damped", "estop")
        assert [event.name for event in recording.events if event.fault] == ["estop"]
        assert estimates["steps_taken"].max() == 2 and 0.7 < np.median(estimates["pelvis_m"][:, 2]) < 0.8
        maps, masks = [*recording.maps()], [*recording.pictures(topics.HAZARD)]
        assert len(maps) == 13 and maps[0].surface.shape == (160, 121) and maps[0].surface[44, 60] == 1
        assert masks[0].pixels().shape == (126, 224)
        assert next(recording.pictures(topics.IMAGE, masks[3].t_s)).pixels().shape == (126, 224, 3)
        # Selection by time is exact, and gives what the whole gives.
        some = recording.array(topics.TICK, ticks["t_s"][700], ticks["t_s"][1500])
        assert np.array_equal(some["q_rad"], ticks["q_rad"][700:1501])
        sparse = [*recording.maps(every_s=0.5)]
        assert len(sparse) == 3 and np.diff([each.t_s for each in sparse]).min() >= 0.5


def test_no_field_of_the_first_format_has_gone_or_changed(first_format):
    with Recording(first_format) as recording:
        now = {topics.TICK: schemas.TICK, topics.ESTIMATE: schemas.ESTIMATE, topics.MAP_DETAILS: schemas.map_details(0)}
        for topic, record in now.items():
            then = recording.record(topic)
            assert all(record[name] == then[name] for name in then.names)


def test_the_mcap_library_reads_what_the_writer_wrote(altered):
    with altered().open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        messages = [message for _, _, message in reader.iter_messages()]
        assert Counter(m.channel_id for m in messages) == reader.get_summary().statistics.channel_message_counts
        ticks = [message.sequence for _, _, message in reader.iter_messages([topics.TICK])]
    assert ticks == [*range(1, len(ticks) + 1)] and len(ticks) > 2000


def test_a_file_that_another_program_has_rewritten_reads_the_same(first_format, tmp_path):
    with first_format.open("rb") as source, (tmp_path / "lz4.mcap").open("wb") as file:
        reader, writer, channels = make_reader(source), Writer(file, compression=CompressionType.LZ4), {}
        writer.start()
        for schema, channel, message in reader.iter_messages():
            if channel.id not in channels:
                number = writer.register_schema(schema.name, schema.encoding, schema.data)
                channels[channel.id] = writer.register_channel(channel.topic, channel.message_encoding, number)
            writer.add_message(channels[channel.id], message.log_time, message.data, 0, message.sequence)
        writer.finish()
    assert numbers_in(tmp_path / "lz4.mcap") == numbers_in(first_format)


def test_a_file_opens_wherever_it_is_cut_and_loses_only_its_last_chunk(first_format, tmp_path):
    content, cut = first_format.read_bytes(), tmp_path / "cut.mcap"
    with Recording(first_format) as recording:
        ends = [(piece.offset + piece.length, piece.last_ns) for piece in recording.parts[0].pieces[topics.TICK]]
        times_ns = np.array([message.time_ns for message in recording.messages(topics.TICK)])
    for size in random.Random(0).sample(range(ends[0][0] + 9000, ends[-1][0]), 12):
        cut.write_bytes(content[:size] + bytes(4096 * (size % 2)))  # A power cut may leave zeros.
        numbers, cut_off, _ = numbers_in(cut)
        safe_ns = max(last_ns for end, last_ns in ends if end + 9000 <= size)
        assert cut_off and numbers == [*range(len(numbers))] and len(numbers) >= (times_ns <= safe_ns).sum()


def test_a_damaged_chunk_is_counted_and_left_out(first_format, tmp_path):
    content = bytearray(first_format.read_bytes())
    with Recording(first_format) as recording:
        content[recording.parts[0].pieces[topics.TICK][5].offset + 5000] ^= 1
    (tmp_path / "damaged.mcap").write_bytes(content)
    numbers, cut_off, damaged = numbers_in(tmp_path / "damaged.mcap")
    assert (cut_off, damaged, numbers[-1]) == (False, 1, 2833) and 150 < 2834 - len(numbers) < 250


def test_what_is_no_recording_is_refused(altered, first_format, tmp_path):
    with pytest.raises(InputError, match=r"format 2.*newer hazardctl"):
        Recording(altered(format_version=2))
    for content, cause in ((b"", "holds no run"), (b"<html>", "no MCAP"), (first_format.read_bytes()[:300], "no run")):
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            Recording(tmp_path / "file")


def test_runs_are_found_by_name(tmp_path):
    runs = [new_run(tmp_path, "hil", day * 86_400 * 10**9) for day in (0, 1, 40)]
    with pytest.raises(InputError, match="no recording 'last'"):
        find_run("last", tmp_path)
    for run in runs:
        run.mkdir()
        part_path(run, 1).touch()
    assert (find_run("last", tmp_path), find_run("19700102", tmp_path)) == (runs[2], runs[1])
    with pytest.raises(InputError, match="2 runs begin"):
        find_run("197001", tmp_path)


@pytest.mark.parametrize("shape", [(3, 2), (0, 0)])
def test_a_grid_is_stored_by_rows_along_x(shape):
    heights = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    message = foxglove.grid(0, foxglove.level_pose(0, 0, 0, 0), 0.025, {"ground_m": heights})
    assert message.endswith(np.float32([0, 2, 4, 1, 3, 5][: heights.size]).tobytes())
    assert np.array_equal(foxglove.layers_of(message)[1]["ground_m"], heights)


@pytest.mark.skipif(not FOXGLOVE.exists(), reason="../shared/data/foxglove_ros1 is absent")
def test_the_well_known_schemas_are_foxgloves_own():
    sources = sorted(FOXGLOVE.glob("*.msg"))
    assert len(sources) == 7
    for source in sources:
        fields = re.findall(r"^[\w/\[\]]+ \w+$", source.read_text(), re.M)
        assert foxglove.definition(f"foxglove_msgs/{source.stem}").split("=")[0].splitlines() == fields
