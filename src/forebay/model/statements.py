"""What a control file says about one data file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple


class Statement(NamedTuple):
    """Whatever is empty or None was not stated. The ledger keeps it as a JSON array, so new fields go last."""

    source: str  # The path of the control file
    algorithm: str = ""  # As `hashlib` names it
    checksum: str = ""  # In lower-case hex
    size: int | None = None
    rows: int | None = None
    sums: Sequence[tuple[Sequence[str], str]] = ()  # The columns that a total may refer to, and that total as written
    counts_header: bool = False  # `rows` includes the header
    fault: str = ""  # Why the control file's entry cannot be understood, as a whole sentence

    @property
    def counts_rows(self) -> bool:
        return self.rows is not None or bool(self.sums)
