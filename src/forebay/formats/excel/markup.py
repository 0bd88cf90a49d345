"""Parses the XML inside a workbook, and refuses what would fill the memory with elements that hold no values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO, Any, Literal
from xml.etree.ElementTree import Element, XMLPullParser

from forebay.errors import BadFile

_READ_BYTES = 1 << 16
# Estimates, in bytes of memory: a tag that is held, and an element that has been emptied.
_HELD, _EMPTIED, _MOST = 300, 80, 300 << 20


class Markup:
    """An XML parser that is fed in pieces. Its caller has to `discard` the elements that it has finished with."""

    def __init__(self, *events: Literal["start", "end"]) -> None:
        self._parser: Any = XMLPullParser(events)
        self._held = self._emptied = 0

    def feed(self, data: bytes) -> Iterator[tuple[str, Element]]:
        self._held += data.count(b"<")
        if self._held * _HELD + self._emptied * _EMPTIED > _MOST:
            cause = "The workbook has far more markup than its cells need."
            raise BadFile(cause, remedy="Open it in a spreadsheet program, and save it again.")
        self._parser.feed(data)
        if hasattr(self._parser, "flush"):  # Newer parsers may otherwise put off part of the data.
            self._parser.flush()
        events: Iterator[tuple[str, Element]] = self._parser.read_events()
        return events

    def close(self) -> None:
        """Raises ParseError if the document is cut off."""
        self._parser.close()

    def read(self, part: IO[bytes]) -> Iterator[tuple[str, Element]]:
        while data := part.read(_READ_BYTES):
            yield from self.feed(data)
        self.close()

    def discard(self, element: Element, parent: Element | None = None) -> None:
        """Free an element's memory. Unless its `parent` is given, an empty element stays behind."""
        (element if parent is None else parent).clear()
        self._held, self._emptied = 0, self._emptied + (parent is None)


def root_of(part: IO[bytes]) -> Element:
    """A small part, as a whole."""
    events = Markup("start").read(part)
    _, root = next(events)
    for _ in events:
        pass
    return root


def local_name(name: str) -> str:
    """The name of an element or an attribute, without its namespace."""
    return name.rpartition("}")[2]


def attributes(element: Element) -> dict[str, str]:
    return {local_name(name): value for name, value in element.items()}
