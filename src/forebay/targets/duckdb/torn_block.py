"""Mends a DuckDB file whose writer was killed in the middle of writing a block of metadata.

A checkpoint writes such a block over itself. It changes only the parts that were free, so the last checkpoint is still
whole in it. But one checksum covers the block, and DuckDB refuses the file if the write was cut short.
"""

from __future__ import annotations

import logging
import os
import re
import sys
from contextlib import suppress

import duckdb

_FIRST_BLOCK = 3 * 4096
_MISMATCH = re.compile(r"computed checksum (\d+) does not match stored checksum (\d+) in block at location (\d+)")
# The log's entry of type 99, which starts a checkpoint, and the one of type 100, which flushes it
_CHECKPOINT_BEGUN = re.compile(rb"\x64\0\x63\x65\0.{1,48}\x64\0\x64\xff\xff\Z", re.DOTALL)
_log = logging.getLogger("forebay")


def mend_torn_block(path: str) -> None:
    """Call it while this process does not have the file open. Any other damage is left for DuckDB to report."""
    if not _was_in_a_checkpoint(path):
        return
    try:
        _metadata_locations(path)
    except duckdb.Error as error:
        if mismatch := _MISMATCH.search(str(error)):
            with suppress(OSError):  # It is busy, or not ours to write.
                _seal(path, *map(int, mismatch.groups()))


def _was_in_a_checkpoint(path: str) -> bool:
    try:
        with open(f"{path}.wal", "rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - 128, 0))
            return _CHECKPOINT_BEGUN.search(log.read()) is not None
    except OSError:
        return False


def _metadata_locations(path: str) -> set[int]:
    """Reads all the metadata, which opening the file alone does not."""
    with duckdb.connect(path, read_only=True, config={"autoinstall_known_extensions": False}) as database:
        tables = database.execute("SELECT schema_name, table_name FROM duckdb_tables()").fetchall()
        for table in tables:
            name = ".".join('"' + part.replace('"', '""') + '"' for part in table)
            database.execute("SELECT count(*) FROM pragma_storage_info(?)", [name]).fetchall()
        blocks = database.execute("SELECT block_id * block_size FROM pragma_metadata_info(), pragma_database_size()")
        return {_FIRST_BLOCK + offset for (offset,) in blocks.fetchall()}


def _seal(path: str, computed: int, stored: int, location: int) -> None:
    """Whether a block holds metadata shows only once the file opens."""
    _swap_checksum(path, location, stored, computed)
    is_mended = False
    with suppress(duckdb.Error):
        is_mended = location in _metadata_locations(path)
    if is_mended:
        _log.warning("%s was being written when its writer ended. It has been mended, and lost nothing.", path)
    else:
        _swap_checksum(path, location, computed, stored)


def _swap_checksum(path: str, location: int, old: int, new: int) -> None:
    with open(path, "r+b", buffering=0) as file:
        if sys.platform != "win32":  # There, it could not have been opened while DuckDB has it.
            import fcntl

            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        file.seek(location)
        if file.read(8) == old.to_bytes(8, "little"):
            file.seek(location)
            file.write(new.to_bytes(8, "little"))
            os.fsync(file.fileno())
