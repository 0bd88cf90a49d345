"""A log that grows, and is rotated."""

import json
from dataclasses import dataclass

from tests.soak.model.feed import Feed, File, counted, packed


@dataclass(eq=False)
class Log(File):
    unfinished: str = ""  # The start of a line that is still being written

    def content(self):
        return packed(self.name, "".join(f"{json.dumps(row)}\n" for row in self.rows) + self.unfinished)

    def loaded(self):
        return [row | {"_line": line} for line, row in enumerate(self.rows, 1)]


class Logs(Feed):
    """The table holds every finished line, under whichever name forebay first saw it."""

    settings = {"on_change": "tail", "pattern": "app.jsonl*"}  # noqa: RUF012
    unchecked = (*Feed.unchecked, "_file")

    def deliver(self):
        self.bring_back()
        if not self.files:
            self.files.append(Log("app.jsonl"))
        elif self.random.random() < 0.25 and not self.plain:
            self._rotate()
        self.change(self.files[-1])
        return self.files[-1]

    def change(self, file):
        for _ in range(self.random.choice([1, 3, 12])):
            file.rows.append({"n": next(self._numbers), "note": self._values()["note"]})
        file.unfinished = self.random.choice(["", '{"n": '])
        self.put(file)

    def _rotate(self):
        """As logrotate does: each older log gets the next number, and is compressed from the second on."""
        self.events["rotations"] += 1
        self.files[-1].unfinished = ""
        self.put(self.files[-1])
        logs = [file for file in self.files if file.age < 2]
        for number, file in zip(range(len(logs), 0, -1), logs, strict=True):
            old, file.name = file.name, f"app.jsonl.{number}" + ".gz" * (number > 1)
            if number > 2 or (number == 1 and self.random.random() < 0.5):
                self.source.rename(f"{self.name}/{old}", f"{self.name}/{file.name}")
                continue
            self.put(Log(file.name, file.rows[: len(file.rows) // 2]))  # A copy, which can be seen half made
            self.put(file)
            self.put(Log(old)) if number == 1 else self.remove(Log(old))
        self.files.append(Log("app.jsonl"))

    def impossible(self, table, rows):
        if extra := counted(rows, self.unchecked) - counted(self.expected()[table], self.unchecked):
            yield f"{table} has {extra.total()} rows twice or changed, such as {dict(next(iter(extra)))}."

    def next_round(self):
        super().next_round()
        for file in self.files[-1:]:
            file.age = 0
        return []
