"""Writes one MCAP file, a chunk for each topic at a time, so that it is readable wherever it is cut off."""

import os
import zlib
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import zstandard
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, ChunkIndex, DataEnd, Footer, Header, McapRecord, Schema, Statistics

from hazardctl.recording.messages import PREFIX, times_and_offsets
from hazardctl.recording.part import MAGIC


class PartWriter:
    """The file is its user's alone. Everything here raises OSError, and `write` may then be tried again."""

    def __init__(self, path: Path, described: list[tuple[Schema, Channel]]) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, 0o600)
        try:
            if os.fstat(self._descriptor).st_size:
                raise FileExistsError(0, "a file of that name has appeared", str(path))
            with suppress(PermissionError):  # A memory stick's file system has no such thing.
                os.fchmod(self._descriptor, 0o600)
            sync_folder(path.absolute().parent)
        except OSError:
            os.close(self._descriptor)
            raise
        self.size = 0
        self._channels = {channel.topic: channel.id for _, channel in described}
        self._described = _serialised(*(schema for schema, _ in described), *(channel for _, channel in described))
        self._compressor = zstandard.ZstdCompressor(level=3)
        self._indices, self._chunks = bytearray(), 0  # Serialised, as a day's would take a gigabyte otherwise.
        self._span_ns: list[int] = []
        self._counts: Counter[int] = Counter()

    def write(self, chunks: Iterable[tuple[str, bytes]]) -> None:
        """Topics, each with message records. On return they are on the disk, and after an error none of them is."""
        content = bytearray(b"" if self.size else MAGIC + _serialised(Header("", "hazardctl")) + self._described)
        indices, counts = [], Counter[int]()
        for topic, records in chunks:
            if records:
                index, count = self._add_chunk(content, self._channels[topic], records)
                indices.append(index)
                counts[self._channels[topic]] += count
        self._append(content)
        self._indices += _serialised(*indices)
        self._chunks += len(indices)
        times_ns = self._span_ns + [
            ns for index in indices for ns in (index.message_start_time, index.message_end_time)
        ]
        self._span_ns = [min(times_ns), max(times_ns)] if times_ns else []
        self._counts += counts

    def close(self) -> None:
        """Add the summary, by which other programs seek."""
        try:
            self.write([])
            statistics = Statistics(
                attachment_count=0,
                channel_count=len(self._channels),
                channel_message_counts=self._counts,
                chunk_count=self._chunks,
                message_count=self._counts.total(),
                message_end_time=max(self._span_ns, default=0),
                message_start_time=min(self._span_ns, default=0),
                metadata_count=0,
                schema_count=len(self._channels),
            )
            end = _serialised(DataEnd(0))
            summary = self._described + _serialised(statistics) + self._indices
            self._append(end + summary + _serialised(Footer(self.size + len(end), 0, 0)) + MAGIC)
        finally:
            os.close(self._descriptor)

    def _add_chunk(self, content: bytearray, channel: int, records: bytes) -> tuple[ChunkIndex, int]:
        entries, packed = times_and_offsets(records, channel), self._compressor.compress(records)
        span = {"message_start_time": int(entries[:, 0].min()), "message_end_time": int(entries[:, 0].max())}
        chunk = _serialised(
            Chunk("zstd", packed, uncompressed_crc=zlib.crc32(records), uncompressed_size=len(records), **span)
        )
        # The library would take the entries one by one.
        body = np.uint16(channel).tobytes() + np.uint32(entries.nbytes).tobytes() + entries.tobytes()
        at, entries_record = self.size + len(content), PREFIX.pack(Opcode.MESSAGE_INDEX, len(body)) + body
        content += chunk + entries_record
        index = ChunkIndex(
            chunk_length=len(chunk),
            chunk_start_offset=at,
            compression="zstd",
            compressed_size=len(packed),
            message_index_length=len(entries_record),
            message_index_offsets={channel: at + len(chunk)},
            uncompressed_size=len(records),
            **span,
        )
        return index, len(entries)

    def _append(self, content: bytes | bytearray) -> None:
        try:
            done = 0
            while done < len(content):
                done += os.pwrite(self._descriptor, memoryview(content)[done:], self.size + done)
            os.fdatasync(self._descriptor)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self.size)
            raise
        self.size += len(content)


def sync_folder(folder: Path) -> None:
    """Without it, a power cut may take a new file's name, and the file with it. Not every file system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _serialised(*records: McapRecord) -> bytes:
    builder = RecordBuilder()
    for record in records:
        record.write(builder)
    return bytes(builder.end())
