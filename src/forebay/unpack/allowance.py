"""How many bytes one file may unpack to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from forebay.model.options import Limits, MiB
from forebay.unpack.entry import PastLimit

# Small files can honestly be very compressible, and cost little even so. The ratio counts each as at least this large.
SMALLEST_COUNTED = MiB
Account = int | str


class Allowance:
    """Counts unpacked bytes against the limits.

    Each depth has a count of its own, and so do the results, so that a .tar.gz is not charged twice for its members.
    """

    def __init__(self, limits: Limits, packed_size: int) -> None:
        by_ratio = limits.expansion_ratio * max(packed_size, SMALLEST_COUNTED)
        self.most = min(limits.expanded_bytes, by_ratio)
        self._key = "expansion_ratio" if by_ratio < limits.expanded_bytes else "expanded_bytes"
        self._limits = limits
        self._used: Counter[Account] = Counter()

    def refusal(self) -> PastLimit:
        return PastLimit(self._key, self._limits)

    def check(self, account: Account, size: int) -> None:
        """Raise PastLimit if `size` more bytes would be too many."""
        if self._used[account] + size > self.most:
            raise self.refusal()

    def charge(self, account: Account, size: int) -> None:
        self.check(account, size)
        self._used[account] += size

    def counted(self, account: Account, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self.charge(account, len(piece))
            yield piece
