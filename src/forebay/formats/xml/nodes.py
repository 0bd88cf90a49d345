"""The elements, attributes and loose text of a piece of XML, as one table with a row for each."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, cut, flags
from forebay.errors import BadFile
from forebay.formats.faults import past_limit
from forebay.formats.xml import values
from forebay.formats.xml.paths import LOOSE_TEXT, XSI, Name, Namespaces, Path
from forebay.formats.xml.tags import Tags
from forebay.model.options import Limits

_NIL = Name("@nil", XSI)
_ABOUT_THE_XML = (_NIL, Name("@schemaLocation", XSI), Name("@noNamespaceSchemaLocation", XSI))
_DECLARATION = Name("@xmlns")
_NAMING = Name("@name")
_CELLS, _OF_CELLS = ("field", "column"), (_NAMING, Name("@key"), _NIL)
_DEEPEST = 200  # Whatever the limit says, since paths are walked recursively


class Vocabulary:
    """What all the pieces of one document share."""

    def __init__(self, limits: Limits) -> None:
        self.limits, self.namespaces, self.document = limits, Namespaces(), Path(Name(""))
        self.has_named_cells: bool | None = None  # Whether `<field name="id">1</field>` stands for `<id>1</id>`
        self._paths = 0

    def child(self, parent: Path, name: Name) -> Path:
        if name not in parent.children:
            self._paths += 1
            if self._paths > self.limits.columns:
                cause = f"The XML has more than {self.limits.columns:,} kinds of element and attribute."
                raise BadFile(cause, remedy="If that is intended, raise limits.columns.")
            parent.children[name] = Path(name, parent)
        return parent.children[name]


class Nodes:
    """The nodes of one piece: its elements, then its attributes and then its loose text, each in document order."""

    def __init__(self, tags: Tags, vocabulary: Vocabulary) -> None:
        self._tags, self._vocabulary = tags, vocabulary
        self._numbers: dict[Name, int] = {}
        if tags.levels.max() > min(vocabulary.limits.json_depth, _DEEPEST):
            raise past_limit(vocabulary.limits, "json_depth")
        self._opening = opening = np.flatnonzero(~tags.is_end)  # The start tag of each element
        self._element_of_tag = np.cumsum(~tags.is_end) - 1
        attributes, loose = tags.attributes, self._loose_text()
        owners, levels = self._element_of_tag[attributes.tags], tags.levels[opening]
        gap_starts, gap_ends = tags.ends[loose] + 1, np.append(tags.starts, tags.end)[loose + 1]
        closing = self._closing_tags()
        inner_starts = tags.ends[opening] + 1
        inner_ends = np.where(closing == opening, inner_starts, np.append(tags.starts, tags.end)[closing])

        self.starts = np.concatenate([tags.starts[opening], attributes.opens, gap_starts])
        self.ends = np.concatenate([np.append(tags.ends + 1, tags.end)[closing], attributes.closes + 1, gap_ends])
        self.text_starts = np.concatenate([inner_starts, attributes.opens + 1, gap_starts])
        self.text_ends = np.concatenate([inner_ends, attributes.closes, gap_ends])
        self.is_nested, self.is_nil = np.zeros((2, len(self.starts)), bool)
        self.is_nested[: len(opening)] = (closing > opening + 1) | (closing == len(tags.starts))

        attribute_names = self._attribute_names()
        element_names = self._element_names()
        kept = ~self._among(attribute_names, lambda name: name in (*_ABOUT_THE_XML, _DECLARATION))
        self.is_nil[owners[self._among(attribute_names, lambda name: name == _NIL)]] = True
        kept &= ~self._name_cells(element_names, attribute_names, owners)
        self.names = np.concatenate([element_names, attribute_names, np.full(len(loose), self._number(LOOSE_TEXT))])
        self.name_list = list(self._numbers)

        # Attributes are put first, so that they are the first columns.
        count, others = len(opening), len(opening) + len(owners)
        order = np.concatenate([count + np.flatnonzero(kept), np.arange(count), others + np.arange(len(loose))])
        all_levels = np.concatenate([levels, levels[owners] + 1, tags.depths[loose]]).astype(np.uint8)[order]
        self.by_level = np.split(order[np.argsort(all_levels, kind="stable")], np.cumsum(np.bincount(all_levels))[:-1])
        self.parents = np.zeros(len(self.starts), np.int64)
        self.parents[count:others] = owners
        for above, whole in pairwise(self.by_level):
            elements, level = above[above < count], whole[(whole < count) | (whole >= others)]
            self.parents[level] = elements[np.searchsorted(self.starts[elements], self.starts[level]) - 1]

    def _closing_tags(self) -> Vector:
        """For each element its last tag, or the number of tags if it is still open."""
        tags = self._tags
        closing = np.where(tags.is_empty[self._opening], self._opening, len(tags.starts))
        # Among the tags of one level, each end tag comes right after its start tag.
        order = np.argsort(tags.levels.astype(np.uint8), kind="stable")
        ends = np.flatnonzero(tags.is_end[order])
        closing[self._element_of_tag[order[ends - 1]]] = order[ends]
        return closing

    def _loose_text(self) -> Vector:
        """The tags that are followed by text which is neither white space nor an element's whole content."""
        tags = self._tags
        starts, ends = tags.ends + 1, np.append(tags.starts[1:], tags.end)
        is_content = ~tags.is_end & ~tags.is_empty & np.append(tags.is_end[1:], False)
        gaps = np.flatnonzero(~is_content & (ends > starts))
        if len(gaps):
            gaps = gaps[~flags(pc.ascii_is_space(cut(tags.codes, starts[gaps], ends[gaps])))]
        if len(gaps):  # Most of these are comments.
            text = pc.ascii_trim_whitespace(values.element_text(tags.codes, starts[gaps], ends[gaps]))
            gaps = gaps[flags(pc.not_equal(text, ""))]
        return gaps

    def _attribute_names(self) -> Vector:
        """Also learns the namespaces that are declared."""
        tags, namespaces = self._tags, self._vocabulary.namespaces
        in_tags, opens, closes = tags.attributes
        after = np.maximum(np.append(0, closes[:-1] + 1)[: len(opens)], tags.starts[in_tags])
        before_values, which = self._distinct(after, opens)
        written = [text.replace("=", " ").split()[-1] for text in before_values]
        declaring = [name == "xmlns" or name.startswith("xmlns:") for name in written]
        for number in np.flatnonzero(declaring).tolist():
            prefix = written[number][len("xmlns:") :]
            if prefix not in namespaces.by_prefix:
                first = int(np.argmax(which == number))
                if prefix or in_tags[first] == 1:  # Only the root's default namespace is the document's own.
                    namespaces.by_prefix[prefix] = tags.data[opens[first] + 1 : closes[first]].decode()
        names = (
            _DECLARATION if drop else namespaces.name(name, True) for name, drop in zip(written, declaring, strict=True)
        )
        numbers: Vector = np.array([self._number(name) for name in names], np.int64)[which]
        return numbers

    def _element_names(self) -> Vector:
        tags, namespaces = self._tags, self._vocabulary.namespaces
        ends = tags.ends.copy()
        in_tags = tags.attributes.tags
        firsts = np.flatnonzero(np.diff(in_tags, prepend=-1))
        ends[in_tags[firsts]] = tags.attributes.opens[firsts]
        heads, which = self._distinct(tags.starts[self._opening[1:]] + 1, ends[self._opening[1:]])
        names = [self._number(namespaces.name(head.rstrip("/").split()[0])) for head in heads]
        return np.append(0, np.array(names, np.int64)[which])

    def _name_cells(self, element_names: Vector, attribute_names: Vector, owners: Vector) -> Vector:
        """Rename each `<field name="id">` to `id`, as database dumps mean it. Returns the attributes that were used."""
        if not any(name.local in _CELLS for name in self._numbers):
            return np.zeros(len(owners), bool)
        cells = self._among(element_names, lambda name: name.local in _CELLS) & ~self.is_nested[: len(element_names)]
        cells[owners[~self._among(attribute_names, lambda name: name in _OF_CELLS)]] = False
        naming: Vector = self._among(attribute_names, lambda name: name == _NAMING) & cells[owners]
        chosen, vocabulary = owners[naming], self._vocabulary
        if len(chosen) and vocabulary.has_named_cells is None:
            vocabulary.has_named_cells = bool((self.text_ends[chosen] > self.text_starts[chosen]).any())
        if not len(chosen) or not vocabulary.has_named_cells:
            return np.zeros_like(naming)
        _, opens, closes = self._tags.attributes
        labels = values.attribute_text(self._tags.codes, opens[naming] + 1, closes[naming]).dictionary_encode()
        names = (Name(label.lstrip("@#.") or "field") for label in labels.dictionary.to_pylist())
        element_names[chosen] = np.array(list(map(self._number, names)))[labels.indices.to_numpy()]
        return naming

    def _distinct(self, starts: Vector, ends: Vector) -> tuple[list[str], Vector]:
        """The distinct texts among these stretches, and which of them each stretch is."""
        encoded: pa.DictionaryArray = cut(self._tags.codes, starts, ends).dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    def _number(self, name: Name) -> int:
        return self._numbers.setdefault(name, len(self._numbers))

    def _among(self, names: Vector, test: Callable[[Name], bool]) -> Vector:
        passing: Vector = np.array([*map(test, self._numbers), False])[names]
        return passing
