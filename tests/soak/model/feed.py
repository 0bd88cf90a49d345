"""What all senders share. A row is a dict without its empty cells, and a table is a list of rows."""

import csv
import gzip
import io
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal


@dataclass(eq=False)
class File:
    name: str
    rows: list = field(default_factory=list)
    bad: bool = False  # It has a row that is too short, so it must be quarantined
    undone: bool = False
    age: int = 0  # The number of comparisons since it was last touched
    earlier: list | None = None

    def content(self):
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        lines = [columns, *([row.get(name) for name in columns] for row in self.rows)]
        if self.bad:
            lines.insert(3, ["a short row"])
        csv.writer(text := io.StringIO()).writerows(lines)
        return packed(self.name, text.getvalue())

    def loaded(self):
        rows = [] if self.bad or self.undone else self.rows
        return [row | {"_file": self.name, "_line": line} for line, row in enumerate(rows, 2)]


def packed(name, text):
    return gzip.compress(text.encode(), 1, mtime=0) if name.endswith(".gz") else text.encode()


def counted(rows, without=()):
    return Counter(frozenset(cell for cell in row.items() if cell[0] not in without) for row in rows)


class Feed:
    """One pipeline, and the folder that it reads. Unless a subclass differs, it has one table with the same name."""

    settings = {}  # noqa: RUF012
    unchecked = ("_load", "_date")  # The columns that the model cannot know
    can_be_undone = False

    def __init__(self, source, random):
        self.name, self.source, self.random = type(self).__name__.lower(), source, random
        self.tables = [self.name]
        self.files, self.away = [], []
        self.events = Counter()
        self.plain = False  # Whether to send only what the released version is known to get right
        self._numbers = itertools.count(1)
        self._sent = {}  # The rows of every delivery that there has been, by table and delivery

    def deliver(self):
        """Give the pipeline something to load, and return that file."""
        raise NotImplementedError

    def change(self, file):
        raise NotImplementedError

    def vanish(self, file):
        self.source.remove(f"{self.name}/{file.name}")
        self.away.append(file)

    def bring_back(self):
        while self.away:
            self.put(self.away.pop())

    def put(self, file):
        self.events["files written"] += 1
        self.source.put(f"{self.name}/{file.name}", file.content())

    def expected(self):
        """The rows of each table."""
        return {self.name: [row for file in self.files for row in file.loaded()]}

    def at_source(self):
        return [file.name for file in self.files if file.age < 2]

    def troubled(self):
        """The files that `status` must name."""
        return [file for file in self.files if file.bad]

    def settled(self):
        """The files that a person may undo or retry now."""
        return [file for file in self.files if file.age == 1 and self.can_be_undone]

    def impossible(self, table, rows):
        """What is wrong with rows that were read at any moment at all: each delivery is there once, whole, or not."""
        deliveries = defaultdict(list)
        for row in rows:
            deliveries[row.get("delivery")].append(row)
        for delivery, own in deliveries.items():
            sent = self._sent.get((table, delivery), [])
            found, wanted = (counted(each, (*self.unchecked, "_file", "_line")) for each in (own, sent))
            if found != wanted:
                odd = [dict(row) for row in found - wanted][:1]
                yield f"{table} has {len(own)} rows of {delivery}, which was sent with {len(sent)}. Not sent: {odd}"

    def restored(self, tables):
        """The target has been restored to these tables, and no process is running."""

    def seen(self, tables):
        """These tables have just been read."""

    def next_round(self):
        """The tables are known to be right. Old files leave the source, and their rows must stay. Bad ones are mended.

        Returns the names of the files that are given up.
        """
        for file in list(self.files):
            if file.bad:
                self.change(file)
            elif (age := file.age + 1) <= 2:
                file.age = age
                if age == 2:
                    self.remove(file)
        return []

    def remove(self, file):
        self.source.remove(f"{self.name}/{file.name}")

    def _new_rows(self, table=None, delivery=None, shape=lambda row: row):
        delivery, count = delivery or f"d{next(self._numbers)}", self.random.choice([4, 4, 6, 10, 10, 40])
        rows = [shape({"delivery": delivery, "n": n, **self._values()}) for n in range(1, count + 1)]
        self._sent.setdefault((table or self.name, delivery), []).extend(rows)
        return rows

    def _values(self):
        bits = self.random.getrandbits
        return {
            "amount": Decimal(bits(24)).scaleb(-2),
            "day": date(2020, 1, 1) + timedelta(bits(10)),
            "note": f'é, "{bits(40):x}"',
        }


class Correctable(Feed):
    """A sender of files that may be corrected, and then put back as they were."""

    can_be_undone = True

    def deliver(self):
        recent = [file for file in self.files if not file.age and file not in self.away]
        if recent and self.random.random() < 0.3:
            self.change(file := self.random.choice(recent))
            return file
        self.files.append(file := File(self._new_name(), self._new_rows(), bad=self.random.random() < 0.05))
        self.events["bad files"] += file.bad
        self.put(file)
        return file

    def change(self, file):
        self.events["corrections"] += 1
        goes_back = file.earlier and self.random.random() < 0.3 and not self.plain
        file.earlier, file.rows, file.bad = file.rows, file.earlier if goes_back else self._new_rows(), False
        self.put(file)

    def _new_name(self):
        day = date(2020, 1, 1) + timedelta(len(self.files))
        return f"{self.name}_{day}.csv" + self.random.choice(["", "", ".gz"])
