"""Finds the tags and attributes in well-formed XML, a whole block at a time.

A parser that calls Python for each element is several times too slow. So expat proves that the text is well-formed, and
this module only has to find its parts. That is simple in such text: outside comments, CDATA sections and processing
instructions, every `<` starts a tag.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from forebay.arrays.buffers import NO_ROWS, Vector

_LESS, _MORE, _SLASH, _DOUBLE, _SINGLE = b"<>/\"'"
_NO_TAGS = re.compile(rb"<!--.*?(?:-->|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<\?.*?(?:\?>|\Z)", re.DOTALL)
_VALUE_OR_END = re.compile(rb""""[^"]*"|'[^']*'|>""")


class Attributes(NamedTuple):
    """The attributes of the tags, in the order of the text."""

    tags: Vector  # The number of the tag that each is in
    opens: Vector  # Where its value's quotes are
    closes: Vector


class Tags:
    """The tags before the last one that starts in `data`, since that may be incomplete. `end` is where that starts."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.codes = codes = np.frombuffer(data, np.uint8)
        starts = _tag_starts(data, codes)
        self.starts, self.end = starts[:-1], int(starts[-1])
        self.ends = _first_after(self.starts, np.flatnonzero(codes == _MORE))  # Where each one's `>` is
        self.attributes = self._find_attributes()
        self.is_end = codes[self.starts + 1] == _SLASH
        self.is_empty = (codes[self.ends - 1] == _SLASH) & ~self.is_end  # As in `<a/>`
        steps = np.where(self.is_end, -1, ~self.is_empty)
        self.depths = np.cumsum(steps)  # How many elements are open after each tag
        self.levels = self.depths - (steps > 0)  # How many elements enclose the tag's own

    def keep_first(self, count: int) -> None:
        """Forget the tags from number `count` on."""
        self.end = int(self.starts[count])
        self.starts, self.ends, self.is_end = self.starts[:count], self.ends[:count], self.is_end[:count]
        self.is_empty, self.depths, self.levels = self.is_empty[:count], self.depths[:count], self.levels[:count]
        kept = np.searchsorted(self.attributes.tags, count)
        self.attributes = Attributes(*(each[:kept] for each in self.attributes))

    def _find_attributes(self) -> Attributes:
        """Pair the quotes in each tag. A tag with a `>` in a value, or with both kinds of quotes, is read by itself."""
        codes = self.codes[: self.end]
        is_quote = codes == _DOUBLE
        if has_single := self.data.find(b"'", 0, self.end) >= 0:
            is_quote |= codes == _SINGLE
        quotes = np.flatnonzero(is_quote)
        if len(quotes) > len(self.starts):  # The same either way, but it is quicker to search for the fewer.
            sizes = np.diff(np.searchsorted(quotes, self.starts), append=len(quotes))
            tags = np.repeat(np.arange(len(self.starts)), sizes)
        else:
            tags = np.searchsorted(self.starts, quotes) - 1
        if not (inside := quotes < self.ends.take(tags)).all():
            quotes, tags = quotes[inside], tags[inside]
        if not len(quotes):
            return Attributes(NO_ROWS, NO_ROWS, NO_ROWS)
        if not has_single and np.array_equal(tags[::2], tags[1::2]):
            return Attributes(tags[::2], quotes[::2], quotes[1::2])
        firsts = np.flatnonzero(np.diff(tags, prepend=-1))
        sizes, marks = np.diff(firsts, append=len(tags)), codes[quotes]
        delimits = marks == np.repeat(marks[firsts], sizes)
        counted = np.cumsum(delimits)
        in_value = (counted - np.repeat(counted[firsts] - 1, sizes)) % 2 == 1
        unclosed = tags[firsts][in_value[firsts + sizes - 1]]
        irregular = np.union1d(unclosed, tags[~delimits & ~in_value])
        if not len(irregular):
            quotes, tags = quotes[delimits], tags[delimits]
            return Attributes(tags[::2], quotes[::2], quotes[1::2])
        by_hand = [place for tag in irregular.tolist() for place in self._quotes_of(tag)]
        quotes = np.sort(np.concatenate([quotes[delimits & ~np.isin(tags, irregular)], by_hand]))
        return Attributes(np.searchsorted(self.starts, quotes[::2]) - 1, quotes[::2], quotes[1::2])

    def _quotes_of(self, tag: int) -> list[int]:
        """Also corrects where the tag ends."""
        places: list[int] = []
        for found in _VALUE_OR_END.finditer(self.data, self.starts[tag]):
            if found[0] == b">":
                self.ends[tag] = found.start()
                break
            places += found.start(), found.end() - 1
        return places


def _tag_starts(data: bytes, codes: Vector) -> Vector:
    starts = np.flatnonzero(codes == _LESS)
    seconds = codes.take(starts + 1, mode="clip")
    if not ((seconds == ord("!")) | (seconds == ord("?"))).any():
        return starts
    bounds = np.array([place for found in _NO_TAGS.finditer(data) for place in found.span()], np.int64)
    outside: Vector = starts[np.searchsorted(bounds, starts, "right") % 2 == 0]
    return outside


def _first_after(starts: Vector, marks: Vector) -> Vector:
    """For each of `starts`, the first of `marks` after it. Usually they simply alternate."""
    paired = marks[: len(starts)]
    if len(paired) == len(starts) and (paired > starts).all():
        return paired
    first: Vector = marks[np.searchsorted(marks, starts)]
    return first
