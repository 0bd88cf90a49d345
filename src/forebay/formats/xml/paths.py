"""The kinds of node that a document has, each known by the names that lead to it, and what is known of each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from forebay.formats.xml.leaf_types import LeafType

XSI = "http://www.w3.org/2001/XMLSchema-instance"


class Name(NamedTuple):
    """The name of an element or an attribute. It has no prefix, since senders change those freely."""

    local: str  # An attribute's starts with `@`
    namespace: str = ""


LOOSE_TEXT = Name("#text")  # Text that stands beside child elements


class Namespaces:
    """One table for the whole document, in which the first declaration of a prefix holds.

    A prefix that is bound anew further down can at worst make two siblings of one local name a list. No value is lost.
    """

    def __init__(self) -> None:
        self.by_prefix: dict[str, str] = {"xsi": XSI}

    def name(self, written: str, is_attribute: bool = False) -> Name:
        prefix, _, local = written.rpartition(":")
        if is_attribute:
            return Name(f"@{local}", self.by_prefix.setdefault(prefix, prefix) if prefix else "")
        return Name(local or prefix, self.by_prefix.setdefault(prefix, prefix))

    def prefix(self, namespace: str) -> str:
        """Empty for the document's own namespace."""
        if namespace in ("", self.by_prefix.get("")):
            return ""
        return next(prefix for prefix, each in self.by_prefix.items() if each == namespace)


@dataclass(eq=False)
class Path:
    """The way from the document to one kind of element or attribute. The document's own path has no parent."""

    name: Name
    parent: Path | None = None
    children: dict[Name, Path] = field(default_factory=dict)  # In order of appearance
    is_named_as_list: bool = False  # By the setting `lists`
    # The survey fills in the rest.
    line: int = 0  # Of the first
    count: int = 0
    owners: int = 0  # How many of the parent's elements have one
    nested: int = 0  # How many have child elements
    values: int = 0  # How many have text and no child elements
    size: int = 0  # The bytes of those values
    type: LeafType = field(default_factory=LeafType)

    @property
    def local(self) -> str:
        return self.name.local

    @property
    def is_element(self) -> bool:
        return not self.local.startswith(("@", "#"))

    @property
    def repeats(self) -> bool:
        return self.count > self.owners

    @property
    def elements(self) -> list[Path]:
        return [child for child in self.children.values() if child.is_element]

    @property
    def is_markup(self) -> bool:
        """Whether its children are marks within running text, as in `<b>` in a title."""
        return LOOSE_TEXT in self.children and 2 * self.children[LOOSE_TEXT].owners >= self.nested

    def chain(self) -> list[Path]:
        """From the document down to this path."""
        return [*self.parent.chain(), self] if self.parent else [self]

    def walk(self) -> Iterator[Path]:
        """This path and all below it."""
        yield self
        for child in self.children.values():
            yield from child.walk()

    def __str__(self) -> str:
        return "/".join(each.local for each in self.chain()[1:])
