"""Someone who types commands beside the watchers. Faults strike those too."""

from collections import Counter

_ATTEMPTS = 20


class Person:
    def __init__(self, rig):
        self._rig, self.typed = rig, Counter()
        self._wishes = {}  # For each file, the last `undo` or `retry` of it, and the process that ran it

    def type_something(self, feed):
        rig = self._rig
        if len(rig.running()) > 3:
            return
        name = ("--pipeline", feed.name)
        free = [file for file in feed.settled() if not self._is_running(file)]
        if free and rig.random.random() < 0.7:
            file = rig.random.choice(free)
            file.undone = not file.undone and rig.random.random() < 0.7
            arguments = ("undo" if file.undone else "retry", file.name, *name)
            self._wishes[file] = arguments, self._start(*arguments)
        else:
            others = [("run", feed.name), ("run",), ("retry", "--all", *name), ("status",), ("files", "--limit", "1")]
            self._start(*rig.random.choice(others))

    def doubt_everything(self):
        """After a restore, which may have taken back what a command did."""
        self._wishes = {file: (arguments, None) for file, (arguments, _) in self._wishes.items()}

    def finish(self):
        """Once the faults are over, type each `undo` and `retry` again that did not end well."""
        for command in list(self._rig.commands):
            command.wait()
        for arguments, process in self._wishes.values():
            attempts = 0
            while not process or process.wait():
                assert (attempts := attempts + 1) <= _ATTEMPTS, f"{arguments} keeps failing: {process.lines}"
                process = self._start(*arguments)
        self._wishes = {}

    def _is_running(self, file):
        _, process = self._wishes.get(file, (None, None))
        return process and process.is_running()

    def _start(self, *arguments):
        self.typed[arguments[0]] += 1
        return self._rig.start(*arguments)
