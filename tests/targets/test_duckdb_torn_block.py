"""DuckDB files whose writer died in a checkpoint, and files with other damage."""

import subprocess
import sys
from contextlib import closing

import duckdb
import pytest

from forebay.errors import Transient
from forebay.targets.duckdb.target import DuckDBTarget
from forebay.testing.commits import load, stored

FIRST_BLOCK, BLOCK = 12288, 262144
DIE_IN_A_CHECKPOINT = """
import duckdb, os, sys
database = duckdb.connect(sys.argv[1])
database.execute("UPDATE t SET id = 3 WHERE id = 2; PRAGMA debug_checkpoint_abort = 'before_header'")
try:
    database.execute("CHECKPOINT")
finally:
    os._exit(0)
"""


@pytest.fixture
def path(tmp_path):
    with connect(path := tmp_path / "a.duckdb") as target:
        load(target, "t", {"id": [1, 2]})
    return path


def connect(path):
    return closing(DuckDBTarget({"url": str(path)}, {}))


def block_of(path, query):
    with duckdb.connect(path, read_only=True) as database:
        return FIRST_BLOCK + BLOCK * database.execute(query).fetchall()[0][0]


def tear(path, location):
    """As if only the start of a new version had been written, which is where its checksum is."""
    with open(path, "r+b") as file:
        file.seek(location)
        file.write(b"checksum")


def test_a_torn_block_of_metadata_is_mended_and_no_commit_is_lost(path):
    location = block_of(path, "SELECT block_id FROM pragma_metadata_info()")
    subprocess.run([sys.executable, "-c", DIE_IN_A_CHECKPOINT, path], check=True)
    tear(path, location)
    with pytest.raises(duckdb.Error, match="Corrupt"):
        duckdb.connect(path, read_only=True)
    with connect(path) as target:
        load(target, "t", {"id": [4]})
        assert stored(target, "t")["id"] == [1, 3, 4]


@pytest.mark.parametrize(
    "dies, query",
    [
        (False, "SELECT block_id FROM pragma_metadata_info()"),
        (True, "SELECT block_id FROM pragma_storage_info('t') WHERE column_name = 'id' AND block_id >= 0"),
    ],
    ids=["metadata, with no checkpoint under way", "rows"],
)
def test_other_damage_is_reported_and_left_as_it_is(path, dies, query):
    location = block_of(path, query)
    if dies:
        subprocess.run([sys.executable, "-c", DIE_IN_A_CHECKPOINT, path], check=True)
    tear(path, location)
    before = path.read_bytes()
    with pytest.raises(Transient, match="Corrupt"), connect(path) as target:
        stored(target, "t")
    assert path.read_bytes() == before
