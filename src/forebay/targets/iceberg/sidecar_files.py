"""Where the sidecars of an Iceberg table lie.

Orphan removal deletes whatever the table's metadata does not list, anywhere under the table's location. So they go
beside that location. Where the credentials reach nothing but the table's own files, they go inside, in a form that the
engines spare: Spark passes over a folder that starts with an underscore, and Trino over a file with the hint's name.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress

from pyiceberg.io import FileIO
from pyiceberg.io.pyarrow import PyArrowFileIO

from forebay.targets.iceberg.data_files import put
from forebay.targets.lake.sidecars import FORMAT_1_FOLDER, is_format_1

_DENIED = re.compile(r"ACCESS_DENIED|PERMISSION_DENIED|Forbidden|Authorization\w*(Failure|Mismatch)|\b403\b")


def places(table_location: str, name: str) -> list[str]:
    """The places where a sidecar may lie, with the preferred one first."""
    location = table_location.rstrip("/")
    if is_format_1(name):
        return [f"{location}/{FORMAT_1_FOLDER}/{name}"]
    parent, _, folder = location.rpartition("/")
    inside = f"{location}/_forebay/{name}/version-hint.text"
    fills_its_bucket = parent.endswith(":/")
    return [inside] if fills_its_bucket else [f"{parent}/_forebay/{folder}/{name}", inside]


def get_sidecar(io: FileIO, table_location: str, name: str) -> bytes:
    """Read a sidecar. Raises FileNotFoundError only if it is surely in neither place, and not if access is denied."""
    *better, last = places(table_location, name)
    refusal: OSError | None = None
    for place in better:
        try:
            return _get(io, place)
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                refusal = error
    if refusal is None:
        return _get(io, last)
    with suppress(FileNotFoundError):
        return _get(io, last)
    raise refusal


def put_sidecar(io: FileIO, table_location: str, name: str, data: memoryview) -> str:
    """Write a sidecar, and return the place to which it was written."""
    *better, last = places(table_location, name)
    for place in better:
        try:
            put(io, place, data)
            return place
        except OSError as error:
            if not (isinstance(error, PermissionError) or _DENIED.search(str(error))):
                raise
    put(io, last, data)
    return last


def delete_all(io: FileIO, table_location: str) -> None:
    """Delete the folder of a scratch table, and its sidecars beside it."""
    assert isinstance(io, PyArrowFileIO)
    parent, _, folder = table_location.rstrip("/").rpartition("/")
    for location in (table_location, f"{parent}/_forebay/{folder}"):
        scheme, netloc, path = io.parse_location(location, io.properties)
        files = io.fs_by_scheme(scheme, netloc)
        with suppress(FileNotFoundError):
            files.delete_dir(path)
        if scheme == "file" and location != table_location:
            with suppress(OSError):  # It stays if other tables have sidecars in it.
                os.rmdir(os.path.dirname(path))


def _get(io: FileIO, place: str) -> bytes:
    with io.new_input(place).open() as stream:
        return stream.read()
