"""Codecs made of blocks that each decompress whole: snappy in its three forms, and Hadoop's and the legacy lz4."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from forebay.errors import BadFile
from forebay.model.options import MiB
from forebay.unpack.stream import Stream, cut_off, damaged

LZ4_LEGACY = b"\x02\x21\x4c\x18"
BLOCK_BYTES = 128 * MiB
_SNAPPY_FRAMED = b"\xff\x06\0\0sNaPpY"
_DATA_CHUNKS = (0, 1)
_PROBE_BYTES = 4 * MiB
_GREATEST_RATIO = {"snappy": 22, "lz4": 255}


def snappy(stream: Stream) -> Iterator[bytes]:
    head = stream.peek(len(_SNAPPY_FRAMED))
    if _SNAPPY_FRAMED.startswith(head):
        return _framed_snappy(stream)
    # A raw stream starts with its length. A zero there is taken for Hadoop's, even alone, when it may be cut off.
    return hadoop(stream, "snappy") if head[0] == 0 or hadoop_codec(stream) == "snappy" else _raw_snappy(stream)


def hadoop_codec(stream: Stream) -> str | None:
    """The codec with which the first chunk decompresses, if the stream starts as Hadoop's do."""
    if len(head := stream.peek(8)) < 8:
        return None
    size, packed = struct.unpack(">II", head)
    if not 0 < packed <= _PROBE_BYTES or len(chunk := stream.peek(8 + packed)[8:]) < packed:
        return None
    for codec in _GREATEST_RATIO:
        try:
            if _block(codec, chunk, min(size, _PROBE_BYTES)):
                return codec
        except BadFile:
            continue
    return None


def hadoop(stream: Stream, codec: str) -> Iterator[bytes]:
    """Decompress Hadoop's block format.

    Each block is its size, then chunks that each start with their compressed size.
    """
    what = f"Hadoop {codec} stream"
    while stream.peek(1):
        left = int.from_bytes(stream.read_exactly(4, what))
        if not left and stream.peek(1):
            # Hadoop writes an empty block only as the last one. Others are a file's unwritten, zero-filled end.
            if stream.peek(8) == bytes(8):
                raise damaged(what, "it holds a run of zeros")
            continue
        while left:
            packed = _bounded(int.from_bytes(stream.read_exactly(4, what)), codec)
            piece = _block(codec, stream.read_exactly(packed, what), left)
            if not piece:
                raise damaged(what, "a chunk is empty")
            left -= len(piece)
            yield piece


def legacy_lz4(stream: Stream) -> Iterator[bytes]:
    while stream.peek(1):
        if (head := stream.read_exactly(4, "lz4 stream")) == LZ4_LEGACY:
            head = stream.read_exactly(4, "lz4 stream")
        packed = _bounded(int.from_bytes(head, "little"), "lz4")
        yield _block("lz4", stream.read_exactly(packed, "lz4 stream"), 8 * MiB)


def _framed_snappy(stream: Stream) -> Iterator[bytes]:
    import cramjam

    what = "snappy stream"
    has_data = False
    while stream.peek(1):
        size = int.from_bytes(stream.peek(4)[1:], "little")
        chunk = stream.read_exactly(4 + size, what)
        has_data = chunk != _SNAPPY_FRAMED and (has_data or chunk[0] in _DATA_CHUNKS)
        try:
            # A chunk holds 64 KiB at most. The library checks that, its type and its checksum.
            yield bytes(cramjam.snappy.decompress(_SNAPPY_FRAMED + chunk))
        except cramjam.DecompressionError as error:
            raise damaged(what, error) from None
    if not has_data:
        raise cut_off(what)


def _raw_snappy(stream: Stream) -> Iterator[bytes]:
    data = stream.read(BLOCK_BYTES + 1)
    _bounded(len(data), "snappy")
    try:
        yield _block("snappy", data, 1 << 32)
    except BadFile as error:
        error.remedy = f"{error.remedy} If it is not compressed, set `format.compression: none`."
        raise


def _block(codec: str, data: bytes, most: int) -> bytes:
    """Takes no more memory than `data` could really expand to, whatever its header claims."""
    import cramjam

    most = min(most, len(data) * _GREATEST_RATIO[codec])
    try:
        if codec == "lz4":
            import numpy as np

            # The size is not known, and `decompress_block` would pad its result with zeros.
            room = np.empty(min(most, BLOCK_BYTES), np.uint8)
            return room[: cramjam.lz4.decompress_block_into(data, room.data, len(room))].tobytes()
        if (size := cramjam.snappy.decompress_raw_len(data)) > most:
            raise damaged("snappy stream", "it is cut off, or a block claims more than it can hold")
        _bounded(size, codec)
        return bytes(cramjam.snappy.decompress_raw(data))
    except cramjam.DecompressionError as error:
        raise damaged(f"{codec} stream", error) from None


def _bounded(size: int, codec: str) -> int:
    if size > BLOCK_BYTES:
        raise BadFile(
            f"The {codec} stream is damaged, or has a block of more than {BLOCK_BYTES // MiB} MiB.",
            remedy=f"Have it sent again in {codec}'s framed form.",
        )
    return size
