"""Digests of a file's content, and of its start, which tells whether it only grew."""

from __future__ import annotations

from typing import BinaryIO

import xxhash

from forebay.copies import Destination
from forebay.engine.workspace.feed import Feed
from forebay.errors import BadFile
from forebay.model import Content
from forebay.rows.unpacking import unpack_with
from forebay.unpack import Unpacked, digest_of

__all__ = [
    "content_digest",
    "digest_at",
    "digest_of",
    "has_prefix",
    "joint_digest",
    "prefix_digest",
    "starts_with",
    "unpack_for",
]

_SAMPLED = "ends:"  # In front of a digest that covers only the two ends of its bytes
_WHOLE_BYTES = 256 << 10
_END_BYTES = 16 << 10
_READ_BYTES = 1 << 20


def unpack_for(feed: Feed, content: Content, path: str, folder: str) -> Unpacked:
    return unpack_with(feed.settings, feed.project.folder, content, path, folder, feed.selector.is_control)


def content_digest(feed: Feed, local_path: str, path: str, folder: str) -> str:
    """The digest that reading gives the bytes at `local_path` when they are delivered as `path`."""
    content = Content.at(local_path)
    try:
        if not feed.rules.copies_only:
            return joint_digest([member.digest for member in unpack_for(feed, content, path, folder).members])
    except BadFile:
        pass
    return digest_of(content)


def joint_digest(digests: list[str]) -> str:
    """The same whether one file is plain or alone in an archive, and however an archive orders its members."""
    return digests[0] if len(digests) == 1 else xxhash.xxh3_128_hexdigest(" ".join(sorted(digests)).encode())


def digest_at(destination: Destination, key: str) -> str | None:
    """Of an object, or None if there is none."""
    if (pieces := destination.read(key)) is None:
        return None
    digest = xxhash.xxh3_128()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()


def prefix_digest(file: BinaryIO, size: int, start: int = 0) -> str:
    """A digest of `size` bytes from `start` on, at a cost that does not grow with them.

    For a few bytes it is the usual digest of content. For many, it covers only the first and the last of them.
    """
    return _whole(file, size, start) if size <= _WHOLE_BYTES else _sampled(file, size, start)


def has_prefix(file: BinaryIO, size: int, digest: str, start: int = 0) -> bool:
    """Whether `size` bytes from `start` on have `digest`, which is the usual one or comes from `prefix_digest`."""
    return digest == (_sampled if digest.startswith(_SAMPLED) else _whole)(file, size, start)


def starts_with(content: Content, size: int, digest: str) -> bool:
    with content.open() as file:
        return size <= content.size and has_prefix(file, size, digest)


def _whole(file: BinaryIO, size: int, start: int) -> str:
    digest = xxhash.xxh3_128()
    file.seek(start)
    while size and (data := file.read(min(size, _READ_BYTES))):
        digest.update(data)
        size -= len(data)
    return digest.hexdigest()


def _sampled(file: BinaryIO, size: int, start: int) -> str:
    digest = xxhash.xxh3_128(seed=size)
    for offset in (0, size - _END_BYTES):
        file.seek(start + offset)
        digest.update(file.read(_END_BYTES))
    return _SAMPLED + digest.hexdigest()
