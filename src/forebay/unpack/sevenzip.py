"""Read a 7z archive.

py7zr parses the directory and decodes. Its own extraction pushes whole files at a folder, so the members are pulled
through its decoders here instead, a piece at a time.
"""

from __future__ import annotations

import contextlib
import struct
import zlib
from collections.abc import Generator, Iterator
from typing import Any, BinaryIO

from forebay.errors import BadFile
from forebay.model import Content
from forebay.model.options import Limits, MiB
from forebay.unpack.allowance import Allowance
from forebay.unpack.entry import ArchiveEntry, PastLimit
from forebay.unpack.passwords import from_extra, no_password, wrong_password_or_damage
from forebay.unpack.stream import PIECE_BYTES, SEND_AGAIN, cut_off, damaged

_WHAT = "7z archive"
_START = struct.Struct("<12xQQ4x")  # Where the directory is, counted from the end of this, and its size
_AES = b"\x06\xf1\x07\x01"
_LZMA, _LZMA2, _PPMD = b"\x03\x01\x01", b"\x21", b"\x03\x04\x01"
_MOST_WINDOW = 256 * MiB  # As for xz
_FEED_BYTES = 4096  # Some of the decoders give all that their input stands for, however much that is


def entries(content: Content, limits: Limits, allowance: Allowance, password: str | None) -> Generator[ArchiveEntry]:
    py7zr = from_extra("py7zr", "a 7z archive")
    directory = _directory(content)
    with content.open() as file:
        with _blaming(encrypted=_AES in directory, password=password):
            archive = py7zr.SevenZipFile(file, password=password)
        if len(archive.files) > limits.members:
            raise PastLimit("members", limits)
        block = None
        for member in archive.files:
            pieces: Iterator[bytes] = iter(())
            if member.folder is not None:
                if block is None or block.folder is not member.folder:
                    stream = block.stream + len(block.folder.packed_indices) if block else 0
                    block = _Block(archive, stream, member.folder, file, password)
                pieces = block.read(member, allowance)
            is_special = member.is_symlink or member.is_junction or member.is_socket
            kind = "folder" if member.is_directory else "special" if is_special else "file"
            yield ArchiveEntry(member.filename, pieces, member.uncompressed, kind)


def _directory(content: Content) -> bytes:
    """The start of the directory. If that is encrypted, this is a few bytes that say how."""
    if len(start := content.read(_START.size)) < _START.size:
        raise cut_off(_WHAT)
    offset, size = _START.unpack(start)
    end = _START.size + offset + size
    if end > content.size or (not size and content.size > end):  # The place is filled in when writing ends.
        raise cut_off(_WHAT)
    if content.read(MiB, end).strip(b"\0\r\n"):
        raise BadFile("The 7z archive is followed by bytes that are not part of it.", remedy=SEND_AGAIN)
    return content.read(min(size, 256), end - size)


@contextlib.contextmanager
def _blaming(encrypted: bool, password: str | None) -> Iterator[None]:
    """Turn whatever the library raises into BadFile, unless the machine is at fault."""
    try:
        yield
    except (BadFile, MemoryError):
        raise
    except Exception as error:  # Each decoder has its own, and bz2's is an OSError without a number.
        if isinstance(error, OSError) and error.errno is not None:
            raise
        if type(error).__name__ == "PasswordRequired":
            raise no_password(_WHAT) from None
        if type(error).__name__ == "UnsupportedCompressionMethodError":
            cause = "The 7z archive is compressed with a method that is not read, such as BCJ2."
            raise BadFile(cause, remedy="Have it compressed with LZMA2.") from None
        if encrypted and password is not None:
            raise wrong_password_or_damage(_WHAT) from None
        raise damaged(_WHAT, str(error)[:100] or type(error).__name__) from None


class _Block:
    """Members that were compressed together, which 7z calls a folder. One is reached by decoding those before it."""

    def __init__(self, archive: Any, stream: int, folder: Any, file: BinaryIO, password: str | None) -> None:
        self.stream, self.folder = stream, folder  # `stream` is the number of its first packed stream
        self._archive, self._file, self._password = archive, file, password
        self._encrypted = any(coder["method"] == _AES for coder in folder.coders)
        self._decoder: Any = None
        self._decoded = self._next_start = 0

    def read(self, member: Any, allowance: Allowance) -> Iterator[bytes]:
        """A member's bytes.

        Call it for each of the block's members in turn. Nothing is decoded until the result is read.
        """
        start, self._next_start = self._next_start, self._next_start + member.uncompressed
        return self._checked(start, member, allowance)

    def _checked(self, start: int, member: Any, allowance: Allowance) -> Iterator[bytes]:
        with _blaming(self._encrypted, self._password):
            allowance.charge("passed over", start - self._decoded)
            for _ in self._decode_to(start):
                pass
            crc = 0
            for piece in self._decode_to(start + member.uncompressed):
                crc = zlib.crc32(piece, crc)
                if self._decoded == start + member.uncompressed and member.crc32 not in (None, crc):
                    raise ValueError("the member's checksum is not the one recorded")
                yield piece

    def _decode_to(self, end: int) -> Iterator[bytes]:
        self._decoder = self._decoder or self._start_decoder()
        while self._decoded < end:
            consumed = self._decoder.consumed
            piece = bytes(self._decoder.decompress(self._file, min(end - self._decoded, PIECE_BYTES)))
            if not piece and self._decoder.consumed == consumed:
                raise ValueError("a member is shorter than recorded")
            self._decoded += len(piece)
            yield piece

    def _start_decoder(self) -> Any:
        from py7zr.compressor import SevenZipDecompressor

        folder, streams = self.folder, self._archive.header.main_streams
        # A window takes memory only as it fills, so a large one is harmless in a small archive.
        if min(max(map(_window, folder.coders)), folder.get_unpack_size()) > _MOST_WINDOW:
            cause = f"The 7z archive needs a window of more than {_MOST_WINDOW // MiB} MiB."
            raise BadFile(cause, remedy="Have it compressed with a smaller dictionary.")
        self._file.seek(_START.size + streams.packinfo.packpos + streams.packinfo.packpositions[self.stream])
        size = streams.packinfo.packsizes[self.stream]
        return SevenZipDecompressor(folder.coders, size, folder.unpacksizes, None, self._password, _FEED_BYTES)


def _window(coder: dict[str, Any]) -> int:
    """The bytes of history that the decoder keeps."""
    properties: bytes = coder.get("properties") or b"\0"
    if coder["method"] == _LZMA2:
        return (2 | properties[0] & 1) << (properties[0] // 2 + 11)
    return int.from_bytes(properties[1:5], "little") if coder["method"] in (_LZMA, _PPMD) else 0
