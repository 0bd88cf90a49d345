"""File names as valid Unicode, whatever bytes the server holds, and back again."""

from __future__ import annotations

import re

_ESCAPE = r"x(5c|[89a-f][0-9a-f])"
# A real backslash is escaped only where it would otherwise read as an escape.
_TO_ESCAPE = re.compile(rf"[\udc80-\udcff]|\\(?={_ESCAPE})")
_ESCAPED = re.compile(rf"\\{_ESCAPE}".encode())
# A file that `after_load` deleted would arrive again from a recycle bin, and every file again from each snapshot.
_PRIVATE_FOLDERS = {
    *("lost+found", "system volume information", "dfsrprivate", "@eadir"),
    *("$recycle.bin", "#recycle", "@recycle"),
    *("~snapshot", "#snapshot", "@recently-snapshot"),
}


def escape(raw: bytes) -> str:
    r"""Decode a name as UTF-8, and spell any invalid byte as `\xf6`."""
    return _TO_ESCAPE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", raw.decode(errors="surrogateescape"))


def unescape(path: str) -> bytes:
    return _ESCAPED.sub(lambda found: bytes([int(found[1], 16)]), path.encode(errors="surrogateescape"))


def is_private_folder(name: str) -> bool:
    """Whether a folder is hidden, or is the file system's own. Such folders hold no data, and are often unreadable."""
    return name.startswith(".") or name.lower() in _PRIVATE_FOLDERS
