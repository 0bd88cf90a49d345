"""Which column of the table each column of a file goes to."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count

import xxhash

from forebay.model import Column, Traits
from forebay.model.types import SHEET
from forebay.schema.terms import Terms
from forebay.text.naming import snake_case

Heading = tuple[str, int]  # A name as written, and which of its repeats this is. For a blank one, its position


@lru_cache(maxsize=4096)
def table_name(name: str, traits: Traits) -> str:
    """A snake_case name within the target's limits. It depends on no other column, so every file agrees."""
    if traits.ascii_names:
        letters = (char for char in unicodedata.normalize("NFKD", name) if not "\u0300" <= char <= "\u036f")
        name = "".join(char if char.isascii() else f"u{ord(char):04x}" for char in letters)
    if name.startswith(traits.reserved_prefixes):
        name = f"c_{name}"
    encoded = name.encode()
    if len(encoded) <= traits.max_name_bytes:
        return name
    start = encoded[: traits.max_name_bytes - 9].decode(errors="ignore").rstrip("_")
    return f"{start}_{xxhash.xxh32_hexdigest(encoded)}"


def run_together(name: str) -> str:
    """A form of the name in which `OrderId` and `ORDERID` are equal, which their snake_case forms are not."""
    return re.sub(r"(?<![0-9])_|_(?![0-9])", "", snake_case(name))


class Names:
    """Gives each heading of one file its name in the table, batch by batch."""

    def __init__(self, columns: Sequence[Column], terms: Terms) -> None:
        self.columns = [column for column in columns if column.name != SHEET]  # No heading ever goes to that one
        self.traits = terms.traits
        self.renames = {snake_case(old) or old: new for old, new in terms.rules.rename.items()}
        self.exact_renames = terms.rules.rename
        self.given: dict[Heading, str] = {}
        self.headers: dict[str, str] = {}  # The spelling behind each name that does not tell it from another
        self.renamed: dict[str, str] = {}  # The file's name for each column that a rename applies to
        self.unnamed: set[str] = set()
        self.notes: list[str] = []
        self._known = {column.name for column in self.columns}
        self._seen: dict[tuple[str, ...], list[str]] = {}

    def of(self, written: Sequence[str]) -> list[str]:
        key = tuple(written)
        if key not in self._seen:
            repeats: Counter[str] = Counter()
            headings = []
            for position, text in enumerate(map(str.strip, written), 1):
                repeats[text] += 1
                headings.append((text, repeats[text] if text else position))
            self._assign(
                {each: self._wanted(each, at) for at, each in enumerate(headings, 1) if each not in self.given}
            )
            self._seen = {key: [self.given[heading] for heading in headings]}
        return self._seen[key]

    def origin_of(self, name: str) -> dict[str, str]:
        """The formats by which later files will find a new column, whatever becomes of `schema.rename`."""
        origin = {"header": self.headers.get(name), "was": self._plain_name(self.renamed.get(name, ""))}
        return {key: value for key, value in origin.items() if value and (key, value) != ("was", name)}

    def _plain_name(self, text: str) -> str:
        return table_name(snake_case(text), self.traits)

    def _wanted(self, heading: Heading, position: int) -> str:
        text = heading[0]
        name = snake_case(text) or f"column_{position}"
        renamed = self.exact_renames.get(text) or self.renames.get(name)
        return (snake_case(renamed) or name) if renamed else name

    def _assign(self, wanted: dict[Heading, str]) -> None:
        taken = set(self.given.values())
        renamed = {each for each in wanted if each[0] in self.exact_renames or snake_case(each[0]) in self.renames}
        order = sorted(wanted, key=renamed.__contains__)  # A column's own name beats another's new one

        def give(choose: Callable[[Heading], str | None]) -> None:
            for heading in order:
                if heading not in self.given and (name := choose(heading)) and name not in taken:
                    self.given[heading] = name
                    taken.add(name)

        # In reverse, so that the first of two columns with one key has it.
        spelt = {each.formats["header"]: each.name for each in self.columns[::-1] if "header" in each.formats}
        snake = {snake_case(each.name): each.name for each in self.columns[::-1]}
        usable = {heading: table_name(name, self.traits) for heading, name in wanted.items()}
        own = {each: name if name in self._known else snake.get(name, name) for each, name in usable.items()}
        give(lambda each: None if each in renamed else spelt.get(each[0]))
        give(lambda each: each[0] if each[0] in self._known and each not in renamed else None)
        give(lambda each: own[each] if own[each] in self._known else None)
        if any(heading not in self.given for heading in wanted):
            former = {each.formats["was"]: each.name for each in self.columns if "was" in each.formats}
            known_as = {each: self._known_formerly_as(each, usable[each], former) for each in wanted}
            give(lambda each: None if own[each] in taken else known_as[each])
            renamed |= {each for each in wanted if (known_as[each] or "") == self.given.get(each)}
            loose = {run_together(each.name): each.name for each in self.columns[::-1] if each.name not in taken}
            give(lambda each: None if own[each] in taken else loose.get(run_together(usable[each])))
            give(lambda each: own[each] if each[0] == own[each] else None)
            give(own.get)
            reserved = set(spelt.values())
            give(lambda each: self._numbered(wanted[each], snake, taken, reserved))
        self.renamed |= {self.given[each]: each[0] for each in renamed}
        self._remember(wanted, own)

    def _known_formerly_as(self, heading: Heading, wanted: str, former: dict[str, str]) -> str | None:
        """The column that once had the heading's own name, or the name that `schema.rename` gives it."""
        given_up = wanted in self.renames  # Then the name has passed from that column to this one.
        return former.get(self._plain_name(heading[0])) or (None if given_up else former.get(wanted))

    def _numbered(self, name: str, snake: dict[str, str], taken: set[str], reserved: set[str]) -> str:
        numbered = (table_name(f"{name}_{number}", self.traits) for number in count(2))
        return next(own for each in numbered if (own := snake.get(each, each)) not in taken and own not in reserved)

    def _remember(self, wanted: dict[Heading, str], own: dict[Heading, str]) -> None:
        shared = Counter(own.values())
        for heading, name in wanted.items():
            text, given = heading[0], self.given[heading]
            if given in self._known:
                continue
            if not text:
                self.unnamed.add(given)
            elif heading[1] == 1 and (shared[own[heading]] > 1 or given != own[heading] or has_symbol(text)):
                self.headers[given] = text
            if given != name:
                why = "the target cannot hold its name" if given == own[heading] else "its name is taken"
                self.notes.append(f'Column "{text or name}" is loaded as "{given}", because {why}.')


def has_symbol(text: str) -> bool:
    """Whether the heading has a symbol that its snake_case form loses, as `fee $` and `fee %` both become `fee`."""
    return any(char in "%#" or unicodedata.category(char) in ("Sc", "Sm") for char in text)
