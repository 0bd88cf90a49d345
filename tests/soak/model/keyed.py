"""Files that keep a table current by key, with its history."""

from collections import Counter
from datetime import datetime, timedelta

from tests.soak.model.feed import Correctable


class Keyed(Correctable):
    def __init__(self, source, random):
        super().__init__(source, random)
        self.tables.append(f"{self.name}_history")

    def changes(self):
        """In order: a time, a key, and its row from then on, which is None once it is deleted."""
        raise NotImplementedError

    def expected(self):
        current, open_versions, history, versions = {}, {}, [], Counter()
        for at, key, row in self.changes():
            if _values(row) == _values(current.get(key)):
                continue
            if current.pop(key, None):
                open_versions[key]["_valid_to"] = at
            if row:
                versions[key] += 1
                current[key], open_versions[key] = row, row | {"_version": versions[key], "_valid_from": at}
                history.append(open_versions[key])
        return {self.name: list(current.values()), f"{self.name}_history": history}

    def impossible(self, table, rows):
        for key, count in Counter((row["id"], row.get("_version")) for row in rows).items():
            if count > 1:
                yield f"{table} has {count} rows with the key and version {key}."

    def _keys(self, count):
        """Some of ten keys. The ten move on as files come, so that no key's history grows without end."""
        first = 100 + len(self.files) // 2
        return self.random.sample(range(first, first + 10), count)


def _values(row):
    return row and {name: value for name, value in row.items() if not name.startswith("_")}


class Merges(Keyed):
    """A change feed, whose rows come out of order."""

    write = {"mode": "merge", "key": ["id"], "order_by": "changed_at", "delete_when": {"op": "D"}}  # noqa: RUF012
    settings = {"on_change": "replace", "write": write | {"history": True}}  # noqa: RUF012

    def changes(self):
        rows = sorted((row for file in self.files for row in file.loaded()), key=lambda row: row["changed_at"])
        return [(row["changed_at"], row["id"], None if row["op"] == "D" else row) for row in rows]

    def _new_rows(self):
        def new_time():  # The seconds make each one differ from all others.
            return datetime(2020, 1, 1) + timedelta(self.random.randrange(999), next(self._numbers))

        return [
            {"op": self.random.choice("UUUUD"), "id": key, "changed_at": new_time(), **self._values()}
            for key in self._keys(self.random.randint(4, 6))
        ]


class Snapshots(Keyed):
    """All the rows each day, of which most are as they were."""

    settings = {"on_change": "replace", "write": {"mode": "snapshot", "key": ["id"], "history": True}}  # noqa: RUF012

    def changes(self):
        before = {}
        for file in self.files:
            if now := {row["id"]: row for row in file.loaded()}:
                day = datetime.fromisoformat(file.name.partition("_")[2][:10])
                yield from ((day, key, now.get(key)) for key in before | now)
                before = now

    def _new_rows(self):
        before = {row["id"]: row for file in self.files[-1:] for row in file.rows}
        keys = self._keys(8)
        return [(key in keys[2:] and before.get(key)) or {"id": key, **self._values()} for key in keys]
