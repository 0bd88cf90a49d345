"""Files that are corrected, and whose columns change."""

from decimal import Decimal

from tests.soak.model.feed import Correctable


class Corrections(Correctable):
    """The table holds the last version of each file. Columns come, go, change places and widen."""

    settings = {"on_change": "replace"}  # noqa: RUF012
    _changes = 0

    def _new_rows(self):
        if self.random.random() < 0.12:
            self._changes += 1
            self.events["columns added or widened"] += 1
        # The newest extra column starts with whole numbers, and has fractions after the next change.
        extra, places = f"extra_{self._changes // 2}", self._changes % 2
        columns = [
            "delivery",
            "n",
            "amount",
            "day",
            *self.random.sample(["note", extra], self.random.choice([1, 2, 2])),
        ]
        self.random.shuffle(columns)

        def shape(row):
            row[extra] = Decimal(self.random.randrange(1, 10**6)).scaleb(-places)
            return {name: row[name] for name in columns}

        return super()._new_rows(shape=shape)
