"""Reads an XML document: a survey of all of it, and then its records a piece at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import Vector, present
from forebay.errors import BadFile, Misconfigured
from forebay.formats.parser import Document
from forebay.formats.values import own_batch
from forebay.formats.xml.columns import Columns
from forebay.formats.xml.guessing import is_schema, weight
from forebay.formats.xml.layout import Kept, Part, Scope, fields_of, members_of, restored
from forebay.formats.xml.locating import locate, without_records
from forebay.formats.xml.paths import Path
from forebay.formats.xml.pieces import Pieces, WholePiece
from forebay.formats.xml.source import XmlSource
from forebay.formats.xml.survey import Survey
from forebay.formats.xml.tree import Tree
from forebay.model import Batch
from forebay.model.types import inferred_field
from forebay.text.naming import snake_case

LONGEST_REPEATED = 4096  # Bytes of values in one member of the envelope
_BATCH_BYTES = 8 << 20
_MOST_CELLS = 60_000_000  # In one piece, counting those that are empty
_SHOWN = 10


class _Level(NamedTuple):
    """An element around the records, and its members."""

    path: Path
    parts: list[Part]


class XmlReading:
    def __init__(self, document: Document, every_type: bool = False) -> None:
        """Raises TypeWanted if it has to be made again with `every_type`."""
        options = document.options.options
        if options.get("envelope", "keep") not in ("keep", "drop"):
            raise Misconfigured("format.options.envelope must be `keep` or `drop`.")
        if not isinstance(lists := options.get("lists", ()), list | tuple):
            raise Misconfigured("format.options.lists must be a list of the names of elements, such as [phone].")
        self._document, source = document, XmlSource(document)
        self.encoding, self.notes = source.text.encoding, list(source.text.notes)
        survey = Survey(document, source, every_type)
        for path in survey.vocabulary.document.walk():
            path.is_named_as_list = path.local in lists
        usual = restored(document.usual.get("elements"))
        self._record = record = locate(survey.vocabulary.document, options.get("records"), usual)
        # Slots are found from the record outwards, so they still hold if the root gets another name.
        is_same = usual and usual.records.rpartition("/")[2] == record.local
        self.kept = usual if usual and is_same else Kept("", has_envelope=not document.strict)
        self.kept.records = str(record)
        self.kept.have_repeated |= record.repeats
        self.kept.levels += [[] for _ in record.chain()[len(self.kept.levels) :]]
        scope = Scope((slot for level in self.kept.levels for slot in level), survey.vocabulary.namespaces, self.notes)
        self._parts = scope.parts(self.kept.levels[0], record, fields_of(record))
        self._levels = self._envelope(scope) if record.count else []
        members = [part for level in self._levels for part in level.parts]
        self.names = [name for part in (*self._parts, *members) for name in part.names()]
        self._once = {part.path for part in members if _is_long(part.path)}
        self._pieces = Pieces(source, survey, record, {part.path for part in members}, self._once)
        self._describe()

    def _envelope(self, scope: Scope) -> list[_Level]:
        """A table that can take no new column, and was made without those of an envelope, keeps its shape."""
        dropped = self._document.options.options.get("envelope") == "drop"
        closed = self._document.strict and not self.kept.has_envelope
        levels, left_out = [], []
        for slots, (outer, paths) in zip(self.kept.levels[1:], members_of(self._record), strict=False):
            label = outer.local if len(outer.chain()) > 2 else "envelope"
            parts = [] if dropped else scope.parts(slots, outer, paths, label=label)
            parts = [part for part in parts if not closed or snake_case(part.slot.name) in self._document.columns]
            left_out += [path for path in paths if all(part.path is not path for part in parts)]
            levels.append(_Level(outer, parts))
        if left_out:
            why = "as format.options.envelope says" if dropped else "as the table takes no new columns"
            self.notes.append(f"Left out, {why}: {_listed(left_out)}.")
        return levels

    def _describe(self) -> None:
        record, document = self._record, self._record.chain()[0]
        if record.count:
            self.notes.insert(0, f'The records are the elements "{record}".')
        if (bare := without_records(record)) and record.count:
            self.notes.append(
                f'Left out, as they hold no "{record.local}": {bare:,} of the elements around the records.'
            )
        if not record.count and weight(document):
            members = [path for _, paths in members_of(record) for path in paths]
            self.notes.append(f"There are no records, and so no row to hold: {_listed(members)}.")
        for schema in (path for outer in record.chain()[:-1] for path in outer.elements if is_schema(path)):
            self.notes.append(f"Left out the schema of the records: line {schema.line}.")
        self.notes += [
            f'"{path}" is longer than {LONGEST_REPEATED:,} bytes, so only the first row of its envelope has it.'
            for path in sorted(self._once, key=str)
        ]

    def batches(self) -> Iterator[Batch]:
        if self._record.count:
            for piece, (own, lines), continued in self._pieces.read(self._rows_of):
                yield from self._with_envelope(piece.tree, own, lines, continued)

    def _rows_of(self, piece: WholePiece) -> tuple[list[pa.Array], pa.Array]:
        """The records' own columns, and their lines. This runs on any thread."""
        tree = piece.tree
        records = tree.found(self._record).nodes
        lines = pa.array(tree.lines(tree.nodes.starts[records], piece.start, piece.line), pa.int64())
        if sum(len(tree.found(path).nodes) * len(path.children) for path in tree.paths) > _MOST_CELLS:
            cause = "The elements have thousands of different children between them, and each has few."
            raise BadFile(cause, piece.line, remedy="Have the names that vary sent as values.")
        return Columns(tree, self._document.options.nulls).of(self._parts, self._record), lines

    def _with_envelope(
        self, tree: Tree, own: list[pa.Array], lines: pa.Array, continued: Collection[Path]
    ) -> Iterator[Batch]:
        columns, owners = Columns(tree, self._document.options.nulls), tree.found(self._record).owners
        members: list[tuple[pa.Array, pa.Array]] = []  # Each with the row of it that each record takes
        row_bytes = 1
        for outer, parts in self._levels:
            for part in parts:
                is_once = part.path in self._once
                rows = _first_rows(owners, outer in continued) if is_once else pa.array(owners)
                for array in columns.of([part], outer):
                    members.append((array, rows))
                    row_bytes += 0 if is_once else array.nbytes
            owners = tree.found(outer).owners[owners]
        step = max(_BATCH_BYTES // min(row_bytes, LONGEST_REPEATED * len(members) + 1), 1)
        lacking = cache(partial(columns.absent, self._parts, self._record))

        def absent(place: int, start: int, array: pa.Array) -> Vector:
            return lacking()[place][start : start + step] if place < len(own) else ~present(array)

        for start in range(0, len(lines), step):
            arrays = [array.slice(start, step) for array in own]
            arrays += [array.take(rows.slice(start, step)) for array, rows in members]
            some = lines.slice(start, step)
            flaggers = [partial(absent, place, start, array) for place, array in enumerate(arrays)]
            yield Batch(_record_batch(self.names, arrays, len(some)), some, absent=flaggers)


def _record_batch(names: list[str], arrays: list[pa.Array], rows: int) -> pa.RecordBatch:
    """Its strings are cells, which the table's contract types."""
    if not arrays:
        return own_batch([], [], rows)
    kinds = zip(names, (array.type for array in arrays), strict=True)
    fields = [(inferred_field if pa.types.is_nested(kind) else pa.field)(name, kind) for name, kind in kinds]
    return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))


def _is_long(member: Path) -> bool:
    return sum(path.size for path in member.walk()) > LONGEST_REPEATED * member.owners


def _first_rows(owners: Vector, continued: bool) -> pa.Array:
    """`owners`, with NULL for every record but the first of each."""
    return pa.array(owners, mask=np.diff(owners, prepend=0 if continued else -1) == 0)


def _listed(paths: list[Path]) -> str:
    more = f" and {len(paths) - _SHOWN:,} more" if len(paths) > _SHOWN else ""
    return ", ".join(f'"{path}"' for path in paths[:_SHOWN]) + more
