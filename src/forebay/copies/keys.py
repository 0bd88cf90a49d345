"""The rules that keep every key inside its destination, and within what that can hold."""

from __future__ import annotations

import re
from pathlib import PurePath

from forebay.errors import BadFile

_REMEDY = "Rename the file, or change the destination's template."
_LONGEST_KEY = 1024  # Bytes, on S3 and GCS. Azure allows as many characters.
# `a:b` names a stream of the file `a`, `CON` a device, and `a.` the file `a`.
_NOT_ON_WINDOWS = re.compile(r'(?i)[<>:"|?*\x00-\x1f]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d) *([./]|$)')


def check_object_key(key: str) -> None:
    if len(key.encode(errors="replace")) > _LONGEST_KEY:
        raise BadFile(f"Its destination's key would be longer than {_LONGEST_KEY:,} bytes.", remedy=_REMEDY)


def check_windows_name(key: str) -> None:
    if _NOT_ON_WINDOWS.search(key):
        raise BadFile(f'Its destination "{key}" is not a valid file name on Windows.', remedy=_REMEDY)


def check_key(key: str) -> None:
    native = PurePath(key)  # On Windows, drive letters and backslashes lead out too.
    if "\0" in key or native.anchor or {"", ".", ".."} & {*key.split("/"), *native.parts}:
        raise BadFile(f'Its destination "{key}" is absolute, or has an empty, "." or ".." part.', remedy=_REMEDY)
