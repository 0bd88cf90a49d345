"""Saves reading a large file twice because a column's first exponent came a little late.

Until then the column was a decimal, and its rows cannot become doubles without their text. The rest of the file would
be read only to learn from it. Near its start it is quicker to begin again, knowing of the exponent.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from forebay.schema.reading import Sign
from forebay.schema.tally import ColumnEvidence


@dataclass
class HeadStart:
    batches: int = 24  # How many more may be read in vain
    signs: dict[str, Sign] = field(default_factory=dict)  # By column, what the file is known to show

    def learns(self, columns: Mapping[str, ColumnEvidence], batches_read: int) -> bool:
        """Whether the columns have shown something new, so that the file is worth beginning again."""
        doubles = (name for name, column in columns.items() if column.open and column.type == "double")
        new = [name for name in doubles if name not in self.signs and Sign.EXPONENT in columns[name].extent.signs]
        if not new or batches_read > self.batches:
            return False
        self.signs |= dict.fromkeys(new, Sign.EXPONENT)
        self.batches -= batches_read
        return True
