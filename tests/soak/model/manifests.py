"""Sets of files, each listed by a manifest."""

import hashlib
from dataclasses import dataclass, field

from tests.soak.model.feed import Feed, File


@dataclass(eq=False)
class Set(File):
    """It goes by the name of its first member."""

    manifest: str = ""
    members: list = field(default_factory=list)

    def files(self):
        listed = [
            {
                "file": member.name,
                "rows": len(member.rows),
                "total": sum(row["amount"] for row in member.rows),
                "sha256": hashlib.sha256(member.content()).hexdigest(),
            }
            for member in self.members
        ]
        return [File(self.manifest, listed), *self.members]


class Manifests(Feed):
    """Each set has two files for one table and one for another. None of them loads unless all can."""

    columns = {"rows": "rows", "sums": {"amount": "total"}, "checksum": "sha256"}  # noqa: RUF012
    settings = {  # noqa: RUF012
        "regex": r"(?<kind>orders|refunds)_.*",
        "table": "${kind}",
        "on_change": "replace",
        "control": {"manifest": {"pattern": "manifest_*.csv", **columns}},
    }
    can_be_undone = True

    def __init__(self, source, random):
        super().__init__(source, random)
        self.tables = ["orders", "refunds"]

    def deliver(self):
        number = len(self.files) + 1
        members = [File(f"{name}_{number}.csv") for name in ("orders_east", "orders_west", "refunds_all")]
        self.files.append(file := Set(members[0].name, manifest=f"manifest_{number}.csv", members=members))
        self._fill(file, bad=self.random.random() < 0.08)
        self.events.update({"manifests": 1, "bad files": file.bad})
        return file

    def change(self, file):
        self.events["corrections"] += 1
        self._fill(file, bad=False)

    def _fill(self, file, bad):
        delivery = f"d{next(self._numbers)}"
        for member in file.members:
            member.rows = self._new_rows(_table(member), delivery)
        file.bad = file.members[0].bad = bad
        self.put(file)

    def put(self, file):
        for each in self.random.sample(file.files(), 4):
            super().put(each)

    def remove(self, file):
        for each in file.files():
            super().remove(each)

    def expected(self):
        members = [member for file in self.files if not (file.bad or file.undone) for member in file.members]
        return {name: [row for m in members if _table(m) == name for row in m.loaded()] for name in self.tables}

    def at_source(self):
        return [each.name for file in self.files if file.age < 2 for each in file.files()]


def _table(member):
    return member.name.partition("_")[0]
