"""The blocks of an Avro container file.

fastavro's own reader checks no checksum, puts no bound on a block, and ties decoding to the schema in the file.
"""

from __future__ import annotations

import bz2
import lzma
import sys
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import cramjam
import fastavro

from forebay.errors import BadFile
from forebay.formats.faults import SEND_AGAIN, check_expansion, past_limit
from forebay.model.options import Limits

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_SYNC_BYTES = 16
_RECORDS_OF_ROOM = 8  # A block may be this many times limits.record_bytes
_STREAMS: dict[str, Any] = {
    "deflate": lambda: zlib.decompressobj(-zlib.MAX_WBITS),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    "zstandard": zstd.ZstdDecompressor,
}
_CODECS = ("null", "snappy", "lz4", *_STREAMS)


class Container:
    def __init__(self, stream: BinaryIO, size: int, limits: Limits) -> None:
        self._stream, self._size, self._limits = stream, size, limits
        self._room = limits.record_bytes * _RECORDS_OF_ROOM
        if stream.read(4) != b"Obj\x01":
            raise BadFile("The file does not start as an Avro container does.", remedy="Check format.type.")
        header = {}
        while count := self._long():
            if count < 0:
                self._long()
            for _ in range(abs(count)):
                key = self._take(self._long())
                header[key] = self._take(self._long())
        self._sync = self._take(_SYNC_BYTES)
        self.schema = header[b"avro.schema"]
        self.codec = header.get(b"avro.codec", b"null").decode()
        if self.codec not in _CODECS:
            raise BadFile(f'The Avro codec "{self.codec}" is unknown.', remedy=f"Use one of: {', '.join(_CODECS)}.")

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """The number of records in each block, and their bytes."""
        records = 0
        while self._stream.tell() < self._size:
            count = self._long()
            packed = self._take(self._long())
            if self._take(_SYNC_BYTES) != self._sync or count < 0:
                raise ValueError("a block does not end with the file's marker")
            records += count  # A record of nothing but nulls takes no room in the file, so it counts as one byte.
            check_expansion("The Avro file's records", records, self._size, self._limits)
            yield count, self._expand(packed)

    def _long(self) -> int:
        number: Any = fastavro.schemaless_reader(self._stream, "long")
        return int(number)

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= self._size - self._stream.tell():
            raise BadFile("The Avro file is cut off.", remedy=SEND_AGAIN)
        self._check(size)
        return self._stream.read(size)

    def _check(self, size: int) -> None:
        if size > self._room:
            raise past_limit(self._limits, "record_bytes")

    def _expand(self, packed: bytes) -> bytes:
        if self.codec == "null":
            return packed
        if self.codec == "lz4":
            self._check(int.from_bytes(packed[:4], "little"))
            return bytes(cramjam.lz4.decompress_block(packed))
        if self.codec == "snappy":
            self._check(cramjam.snappy.decompress_raw_len(packed[:-4]))
            data = bytes(cramjam.snappy.decompress_raw(packed[:-4]))
            if zlib.crc32(data) != int.from_bytes(packed[-4:], "big"):
                raise ValueError("a block fails its checksum")
            return data
        data = bytes(_STREAMS[self.codec]().decompress(packed, self._room + 1))
        self._check(len(data))
        return data
