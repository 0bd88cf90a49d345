"""Two `forebay watch` processes and the commands beside them, with their servers behind proxies."""

import json
import os
import signal
from contextlib import ExitStack, suppress
from datetime import datetime

from tests.soak.disk import Disk
from tests.soak.processes import Process
from tests.soak.proxy import Proxy

_QUICK = {"poll_interval": "1500ms", "settle": 0, "debounce": 0}


class Rig(ExitStack):
    def __init__(self, servers, folder, setup, random):
        super().__init__()
        self.servers, self.random, self.log_file = servers, random, folder / "soak.log"
        self._log = self.enter_context(open(self.log_file, "a", buffering=1))  # noqa: SIM115
        self.disk = Disk(folder / "disk")
        self.push(lambda failure, *_: self.disk.close(keep=bool(failure)))
        self.folder = self.disk.folder
        self.source, self.ledger = setup.source(servers), setup.ledger(servers)
        self.target = setup.target(servers, self.folder)
        self.parts = {"source": self.source, "target": self.target, "ledger": self.ledger}
        self.proxies = {role: Proxy(part.port) for role, part in self.parts.items() if part.server}
        for proxy in self.proxies.values():
            self.callback(proxy.close)
        self.version, self.feeds, self.watchers, self.commands = None, [], [], []
        self.callback(self.kill_all)

    def install(self, version, feeds):
        self.version, self.feeds = version, feeds
        port = dict.fromkeys(self.parts) | {role: proxy.port for role, proxy in self.proxies.items()}
        pipelines = {}
        for feed in feeds:
            connection = self.source.connection(feed.name, port["source"]) | {"name": "inbox"}
            places = {"connections": [connection], "into": self.target.into(port["target"]), "table": feed.name}
            pipelines[feed.name] = places | _QUICK | feed.settings
        config = {"pipelines": pipelines} | self.ledger.settings(port["ledger"])
        (self.folder / "forebay.yaml").write_text(json.dumps(config, indent=1))

    def note(self, text):
        self._log.write(f"{datetime.now():%H:%M:%S.%f} {text}\n")

    def start(self, *arguments):
        process = Process(self.version, self.folder, arguments, self.note)
        (self.watchers if arguments == ("watch",) else self.commands).append(process)
        return process

    def run(self, *arguments):
        (process := self.start(*arguments)).wait()
        return process

    def keep_watching(self):
        """Start a watcher for each one that the soak has ended. None may end by itself."""
        self.watchers = [watcher for watcher in self.watchers if watcher.status is None]
        for watcher in self.watchers:
            assert watcher.is_running(), f"`watch` ended by itself, with status {watcher.wait()}: {watcher.lines[-1:]}"
        while len(self.watchers) < 2:
            self.start("watch")

    def running(self):
        for command in self.commands:
            if not command.is_running():
                command.wait()
        self.commands = [command for command in self.commands if command.status is None]
        return [process for process in self.watchers + self.commands if process.status is None]

    def kill_all(self):
        processes = self.running()
        for process in processes:
            process.send(signal.SIGKILL)
        for process in processes:
            process.wait()

    def working(self):
        """The processes with a job, which has a scratch folder from before its fetch until after its commit."""
        owners = ""
        with suppress(OSError):
            for folder in os.scandir(self.folder / ".forebay/work"):
                with suppress(OSError):
                    if len(os.listdir(folder)) > 1:
                        with open(f"{folder.path}/owner") as owner:
                            owners += owner.read()
        return [process for process in self.running() if f"/{process.pid}/" in owners]

    def read(self, feed):
        """The rows of the feed's tables, as the model spells them."""
        return {
            table: [{name: _plain(name, value) for name, value in row.items() if value is not None} for row in rows]
            for table, rows in self.target.read(feed.tables).items()
        }


def _plain(name, value):
    return value.partition("#")[0] if name == "_file" else value  # An earlier delivery has a mark after its name.
