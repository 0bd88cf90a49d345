"""Files that forebay takes away, and whose names are then used again."""

import itertools

from tests.soak.model.feed import Feed, File


class Moves(Feed):
    """The table holds every delivery, and forebay moves each file into a folder."""

    settings = {"after_load": {"move_to": "done"}}  # noqa: RUF012

    def __init__(self, source, random):
        super().__init__(source, random)
        self.lost = []

    def deliver(self):
        taken = {*self.source.names(self.name), *(file.name for file in self.away + self.troubled())}
        taken |= {file.name for file in self.files if self.plain}
        name = next(name for number in itertools.count(1) if (name := f"drop_{number}.csv") not in taken)
        self.files.append(file := File(name, self._new_rows(), bad=self.random.random() < 0.05))
        self.events["bad files"] += file.bad
        self.put(file)
        return file

    def change(self, file):
        """Only its stamp. New content under a name that may be unread would overwrite a delivery."""
        self.put(file)

    def at_source(self):
        return [file.name for file in self.files if file.bad]

    def troubled(self):
        return super().troubled() + self.lost

    def next_round(self):
        self.events["deleted files that a restore lost, and `status` named"] += len(self.lost)
        given_up, self.lost = self.troubled(), []
        for file in given_up:
            self.remove(file)
        self.files = [file for file in self.files if not file.bad]
        return [file.name for file in given_up]


class Drops(Moves):
    """forebay deletes each file. So a restore loses deliveries, and forebay must name each of them."""

    settings = {"after_load": "delete"}  # noqa: RUF012

    def restored(self, tables):
        kept, there = {row["delivery"] for row in tables[self.name]}, self.source.names(self.name)
        latest = {file.name: file for file in self.files}
        to_come = [*self.away, *(latest[name] for name in there)]
        lost = [file for file in self.files if file.rows[0]["delivery"] not in kept and file not in to_come]
        self.files, self.lost = [file for file in self.files if file not in lost], self.lost + lost

    def seen(self, tables):
        """forebay may have kept a copy, as it does of a file that came twice, and have loaded that instead."""
        there = {row["delivery"] for row in tables[self.name]}
        self.files[:0] = [file for file in self.lost if file.rows[0]["delivery"] in there]
        self.lost = [file for file in self.lost if file not in self.files]
