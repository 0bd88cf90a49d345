"""Lets msgspec, which knows no bare NaN or Infinity, take apart a document that has them."""

from __future__ import annotations

import re
from uuid import uuid4

_MARK = uuid4().hex.encode()
_UP_TO_ONE = re.compile(rb'((?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"|-(?!I))*+)(?:(NaN|-?Infinity)|.++|\Z)', re.DOTALL)
_QUOTED = re.compile(rb'"%b(NaN|-?Infinity)"' % _MARK)


def quoted(text: bytes) -> bytes:
    """With a string in the place of each, which no document has by itself."""
    if b"NaN" not in text and b"Infinity" not in text:
        return text
    return _UP_TO_ONE.sub(lambda found: b'%b"%b%b"' % (found[1], _MARK, found[2]) if found[2] else found[0], text)


def bare(text: bytes) -> bytes:
    """Undoes `quoted`."""
    return _QUOTED.sub(rb"\1", text)
