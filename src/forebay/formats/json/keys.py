"""Which keys of JSON records are columns.

Some senders use keys as data, with a key for each product or each day. A column for each of those would cost memory in
every row, and most databases would refuse the table. So rare keys get columns only while the table has room.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from forebay.formats.json.tree import Members
from forebay.text.naming import snake_case

ROOM = 1_000
OTHER_KEYS = "other keys"  # The JSON column that holds the rest
_COMMON = 10  # A key is common if one record in so many has it


class Keys:
    """Decides which keys get columns, in the order in which they appear in the file.

    Only the thread that reads in that order may give out a column.
    """

    def __init__(self, table: Collection[str] = ()) -> None:
        self._names = set(table)
        self._columns: set[str] = set()
        self.overflowed = False

    def take_common(self, sample: Members) -> None:
        """Give a column to every key that is common among a file's first records, however many such keys there are."""
        for key, count in zip(sample.names, sample.counts.tolist(), strict=True):
            if count * _COMMON >= len(sample.sizes):
                self._take(key)

    def are_settled(self, keys: Sequence[str]) -> bool:
        """Whether `columns_among` would give out no new column for them, and so may run on any thread."""
        return len(self._names) >= ROOM or self._columns.issuperset(keys)

    def columns_among(self, keys: Sequence[str]) -> set[str]:
        for key in keys:
            if len(self._names) >= ROOM:
                break
            self._take(key)
        columns = {key for key in keys if key in self._columns or snake_case(key) in self._names}
        self.overflowed |= len(columns) < len(keys)
        return columns

    @property
    def note(self) -> str | None:
        told = f'The table has {ROOM:,} columns or more, so further rare keys are in the JSON column "other_keys".'
        return told if self.overflowed else None

    def _take(self, key: str) -> None:
        self._columns.add(key)
        self._names.add(snake_case(key))
