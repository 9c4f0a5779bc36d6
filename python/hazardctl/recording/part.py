"""Reads one MCAP file by its chunks, without the summary that a cut-off file lacks."""

import io
import os
import struct
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import zstandard
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Schema
from mcap.stream_reader import get_chunk_data_stream

from hazardctl.errors import InputError
from hazardctl.recording.messages import PREFIX, split, uniform

MAGIC = b"\x89MCAP0\r\n"
MAX_CHUNK_BYTES = 1 << 27
_CHUNK_HEAD = struct.Struct("<QQQ")
_MAX_SCHEMA_BYTES = 1 << 20
_DAMAGE = (McapError, ValueError, struct.error, zstandard.ZstdError, RuntimeError, OverflowError)


class Piece(NamedTuple):
    """One channel's share of a chunk."""

    channel: int
    first_ns: int
    last_ns: int
    offset: int
    length: int


class Part:
    """`whole` is false for a file that was never closed. `damaged` has the offsets of chunks that could not be read."""

    def __init__(self, path: Path) -> None:
        self.path, self.whole = path, False
        self.damaged: set[int] = set()
        self.pieces: dict[str, list[Piece]] = {}
        self.schemas: dict[str, Schema] = {}
        self.channels: dict[str, Channel] = {}
        try:
            self._file = path.open("rb", buffering=0)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; check the path and its permissions") from None
        if not MAGIC.startswith(self._read(0, len(MAGIC))):
            self.close()
            raise InputError(f"{path} is no MCAP file; name a recording that hazardctl made")
        self._scan()

    def close(self) -> None:
        """Until then, the file can be read even if it is evicted."""
        self._file.close()

    def records(self, piece: Piece) -> bytes:
        """The channel's message records, or none if the chunk is damaged."""
        try:
            chunk = Chunk.read(self._stream(piece.offset, piece.length))
            if chunk.compression == "zstd" and zstandard.frame_content_size(chunk.data) > MAX_CHUNK_BYTES:
                raise ValueError("the chunk is too large")
            stream, size = get_chunk_data_stream(chunk, validate_crc=True)
            records = bytes(stream.read(size))
        except _DAMAGE:
            self.damaged.add(piece.offset)
            return b""
        if uniform(records, piece.channel) is not None:
            return records
        # Another program may have written the file again, with several channels to a chunk.
        return b"".join(message.record() for message in split(records) if message.channel == piece.channel)

    def _read(self, offset: int, length: int) -> bytes:
        return os.pread(self._file.fileno(), length, offset)

    def _stream(self, offset: int, length: int) -> ReadDataStream:
        return ReadDataStream(io.BytesIO(self._read(offset, length)))

    def _scan(self) -> None:
        schemas: dict[int, Schema] = {}
        pieces: dict[int, list[Piece]] = defaultdict(list)
        at, size, chunk = len(MAGIC), os.fstat(self._file.fileno()).st_size, None
        while len(head := self._read(at, PREFIX.size + _CHUNK_HEAD.size)) >= PREFIX.size:
            opcode, length = PREFIX.unpack_from(head)
            body, at = at + PREFIX.size, at + PREFIX.size + length
            if opcode == 0 or at > size:  # A power cut may leave zeros.
                break
            try:
                if opcode == Opcode.CHUNK:
                    first_ns, last_ns, unpacked = _CHUNK_HEAD.unpack_from(head, PREFIX.size)
                    chunk = (first_ns, last_ns, body, length) if max(unpacked, length) <= MAX_CHUNK_BYTES else None
                elif opcode == Opcode.MESSAGE_INDEX and chunk:
                    (channel,) = struct.unpack_from("<H", head, PREFIX.size)
                    pieces[channel].append(Piece(channel, *chunk))
                elif opcode == Opcode.SCHEMA and length < _MAX_SCHEMA_BYTES:
                    schema = Schema.read(self._stream(body, length))
                    schemas[schema.id] = schema
                elif opcode == Opcode.CHANNEL and length < _MAX_SCHEMA_BYTES:
                    described = Channel.read(self._stream(body, length))
                    self.channels[described.topic] = described
            except _DAMAGE:
                self.damaged.add(body)
            self.whole |= opcode == Opcode.FOOTER
        for topic, described in self.channels.items():
            if described.schema_id in schemas:
                self.schemas[topic], self.pieces[topic] = schemas[described.schema_id], pieces[described.id]
