"""100 new lines of a large log and of a small one, in a folder and over SFTP."""

import json
import shutil
from itertools import islice
from pathlib import Path

import duckdb

from bench.inputs import fill, made, requests
from bench.timing import FOREBAY, median, timed
from tests.servers.control import Servers

NEW_LINES = 100


def access_log(size):
    def make(folder, bench):
        with open(folder / "access.log", "wb") as file:
            fill(file, size, header="", lines=requests)
            file.truncate(size)

    return make


class FollowedLog:
    """A copy of the log in `inbox`, which is loaded once and then grows."""

    def __init__(self, log, inbox, connection, folder):
        self.log, self.folder = shutil.copytree(log, inbox) / "access.log", folder
        with open(self.log, "r+b") as file:
            self.new_lines = b"".join(islice(file, NEW_LINES))
            end = file.seek(-1000, 2)
            file.truncate(end + file.read().rindex(b"\n") + 1)
        folder.mkdir()
        pipeline = {"connections": [connection], "table": "t", "on_change": "tail"}
        (folder / "forebay.yaml").write_text(json.dumps({"pipelines": {"p": pipeline}}))
        self.first_load = timed([FOREBAY, "run"], folder)

    def rows(self):
        with duckdb.connect(self.folder / "forebay.duckdb", True, {"autoinstall_known_extensions": False}) as database:
            return database.execute("SELECT count(*) FROM t").fetchall()[0][0]

    def grow(self):
        before = self.rows()
        with open(self.log, "ab") as file:
            file.write(self.new_lines)
        run = timed([FOREBAY, "run"], self.folder)
        assert self.rows() == before + NEW_LINES
        return run


def compare(bench, title, parent, connection):
    logs = {}
    for name, size in {"large": bench.mb * 10**7 // 3, "small": 10**6}.items():
        log, inbox = made(f"{name}_log", bench, access_log(size)), parent / f"{name}_log"
        logs[f"forebay, {size / 1e6:,.0f} MB"] = FollowedLog(log, inbox, connection(inbox), bench.scratch / name)
    rounds = [[log.grow() for log in logs.values()] for _ in range(bench.repeats)]
    large, small = map(median, zip(*rounds, strict=True))
    runs = dict(zip(logs, (large, small), strict=True))
    runs["forebay, first load"] = next(iter(logs.values())).first_load
    time = "times the time of the small log", large.seconds / small.seconds, 1.5
    bench.tell(title, runs, time, ("times its CPU time", large.cpu / small.cpu, None))
    for log in logs.values():
        shutil.rmtree(log.folder)
        shutil.rmtree(log.log.parent)


def in_a_folder(bench):
    compare(bench, "tail", bench.scratch, str)


def over_sftp(bench):
    with Servers() as servers:
        sftp = servers("sshd")
        server = f"sftp://{sftp['SFTP_USER']}@127.0.0.1:{sftp['SFTP_PORT']}"
        keys = {"key_file": sftp["SFTP_KEY"], "known_hosts": sftp["SFTP_KNOWN_HOSTS"]}
        compare(bench, "tail_sftp", Path(sftp["SFTP_DIR"]), lambda inbox: {"url": f"{server}{inbox}", **keys})


SLOW_BENCHMARKS = {"tail": in_a_folder, "tail_sftp": over_sftp}
