"""`on_change: tail` over SFTP, where a large log is read in parts."""

import gzip
import os

import asyncssh
import pytest

from forebay.engine.read.tail.records import NewRecords
from forebay.sources.sftp import SftpConnection
from forebay.sources.sftp_file import SftpFile
from tests.servers.places import sftp


def lines(first, stop, width=10):
    return "".join(f"{number},{'x' * width}\n" for number in range(first, stop)).encode()


HEADER = b"id,note\n"


@pytest.fixture
def log(site, servers, monkeypatch):
    monkeypatch.setattr("forebay.engine.read.fetch._SMALL_LOG", 0)
    place = sftp(servers)
    site.configure(on_change="tail", connections=[place.config])
    return place.folder / "app.csv"


@pytest.fixture
def no_copies(monkeypatch):
    monkeypatch.setattr(SftpConnection, "copy", None)


def append(log, data):
    with log.open("ab") as file:
        file.write(data)


def test_a_look_fetches_little_of_a_large_log(site, warehouse, log, no_copies, monkeypatch):
    log.write_bytes(HEADER + lines(0, 4000, width=1000))
    assert site.run().rows == 4000
    append(log, lines(4000, 4100) + b"4100,unended")
    sizes, read = [], SftpFile.readinto
    monkeypatch.setattr(SftpFile, "readinto", lambda *given: sizes.append(size := read(*given)) or size)
    assert site.run().rows == 100 and sum(sizes) < 1_000_000
    assert [(row["id"], row["_line"]) for row in warehouse.rows()] == [(n, n + 2) for n in range(4100)]


@pytest.mark.parametrize(("name", "pack"), [("app.csv.1", bytes), ("app.csv.1.gz", gzip.compress)])
def test_a_rotation_to_a_longer_log_is_no_growth(site, warehouse, log, name, pack):
    log.write_bytes(HEADER + lines(0, 20))
    site.run()
    log.with_name(name).write_bytes(pack(HEADER + lines(0, 30)))
    log.write_bytes(HEADER + lines(30, 99))
    assert site.run().ok and sorted(warehouse.ids()) == list(range(99))


def test_an_edit_that_shifts_the_lines_is_no_growth(site, warehouse, log):
    log.write_bytes(whole := HEADER + lines(0, 1000, width=300))
    site.run()
    log.write_bytes(whole.replace(b"\n500,x", b"\n500,longer") + lines(1000, 1010))
    site.run()
    assert "already loaded" in site.reason("app.csv") and len(warehouse.ids()) == 1000


@pytest.mark.parametrize("rotate", [lambda log: log.rename(f"{log}.1"), lambda log: os.truncate(log, 0)])
def test_a_rotation_in_the_middle_of_a_look_mixes_no_two_logs(site, warehouse, log, no_copies, monkeypatch, rotate):
    log.write_bytes(old := HEADER + lines(10, 30))

    def interrupted(*given, read=NewRecords.read):
        rotate(log)
        log.write_bytes(HEADER + lines(30, 99))
        return read(*given)

    with monkeypatch.context() as patch:
        patch.setattr(NewRecords, "read", interrupted)
        site.run()
    log.with_name("app.csv.1").write_bytes(old)
    site.run()
    assert sorted(warehouse.ids()) == list(range(10, 99))


def test_a_server_that_cannot_read_in_parts_has_the_log_copied(site, warehouse, log, monkeypatch):
    async def refuse(*_):
        raise asyncssh.SFTPOpUnsupported("no")

    monkeypatch.setattr(asyncssh.SFTPClientFile, "stat", refuse)
    log.write_bytes(HEADER + lines(0, 20))
    assert site.run().ok and warehouse.ids() == list(range(20))
