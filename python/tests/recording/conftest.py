import json
from pathlib import Path

import pytest

from hazardctl.recording import topics
from hazardctl.recording.narration import records_of
from hazardctl.recording.reader import Recording
from hazardctl.recording.writer import PartWriter

DATA = Path(__file__).parent / "data"


@pytest.fixture
def first_format():
    return DATA / "format-1.mcap"


@pytest.fixture
def walk(first_format):
    """The first format's recording serves until record_walk.py has had to make another."""
    return DATA / "walk.mcap" if (DATA / "walk.mcap").exists() else first_format


@pytest.fixture
def altered(walk, tmp_path):
    """Copies the walk with other header entries, and with `change(topic, t_s, records)` applied to each chunk."""

    def copy(change=lambda topic, t_s, records: records, **header):
        path = tmp_path / "altered.mcap"
        path.unlink(missing_ok=True)
        with Recording(walk) as source:
            (part,) = source.parts
            writer = PartWriter(path, [(part.schemas[topic], part.channels[topic]) for topic in part.pieces])
            run = records_of(topics.RUN, [(source.began_ns, json.dumps(source.header | header).encode())])
            writer.write(
                (topic, run if topic == topics.RUN else change(topic, source.t_s(piece.first_ns), part.records(piece)))
                for topic, pieces in part.pieces.items()
                for piece in pieces
            )
            writer.close()
        return path

    return copy
