"""Passes a batch through a pipeline's transforms, and keeps what the file said about each value that they leave alone.

A transform sees only Arrow data. The rest of a batch is put back afterwards: each row's line, which strings are text
and not cells, how JSON values were written, and which members a record lacked.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, flags, integers, present
from forebay.errors import ForebayError
from forebay.model import Batch
from forebay.model.types import holds_cells
from forebay.schema.rendering import as_json, to_json
from forebay.schema.typed import normalise

Transform = Callable[[pa.RecordBatch], pa.RecordBatch | pa.Table]
Transforms = Sequence[tuple[str, Transform]]


def transformed(batch: Batch, transforms: Transforms) -> Batch:
    """Raises ForebayError, with the transform's name, if one fails or returns something that cannot be loaded."""
    if not transforms:
        return batch
    data, lines = _apply(transforms, batch.data, batch.lines)
    data = _with_string_types(data, batch.data)
    spelling = _Spelling(batch, transforms, lines, data.schema.names)
    readers = [spelling.reader(name, column) for name, column in zip(data.schema.names, data.columns, strict=True)]
    named = zip(data.schema.names, data.columns, strict=True)
    absent = [partial(spelling.absent, name, column) for name, column in named] if batch.absent else []
    return Batch(data, lines, batch.rejects, readers, absent)


def _apply(transforms: Transforms, data: pa.RecordBatch, lines: pa.Array) -> tuple[pa.RecordBatch, pa.Array]:
    """The rows that the last transform returns, and their lines."""
    data = data.append_column("_line", lines)
    for name, transform in transforms:
        data = _call(name, transform, data)
        if found := data.schema.get_all_field_indices("_line"):
            lines = data.column(found[-1])
        elif data.num_rows != len(lines):
            raise ForebayError(f'The transform "{name}" adds or drops rows, so it must keep the `_line` column.')
    found = data.schema.get_all_field_indices("_line")
    return data.remove_column(found[-1]) if found else data, lines


def _call(name: str, transform: Transform, data: pa.RecordBatch) -> pa.RecordBatch:
    try:
        result = transform(data)
    except (ForebayError, MemoryError):
        raise
    except Exception as error:
        raise ForebayError(f'The transform "{name}" raised {type(error).__name__}: {error}') from error
    if isinstance(result, pa.Table):
        return pa.RecordBatch.from_arrays([column.combine_chunks() for column in result.columns], schema=result.schema)
    if not isinstance(result, pa.RecordBatch):
        returned = type(result).__name__
        raise ForebayError(f'The transform "{name}" returned {returned}. It must return an Arrow RecordBatch or Table.')
    return result


def _with_string_types(data: pa.RecordBatch, given: pa.RecordBatch) -> pa.RecordBatch:
    """Text and JSON that a transform has turned into plain strings, as what they were.

    Building a batch anew drops the metadata of its fields. Such strings would then be read as cells, so that "12"
    became a number and "" became NULL. A column is known by its name or, if it was renamed, by its values.
    """
    own = {
        field.name: (field, column.storage if field.type == pa.json_() else column)
        for field, column in zip(given.schema, given.columns, strict=True)
        if field.type in (pa.string(), pa.json_()) and not holds_cells(field)
    }
    gone = [own[name] for name in own if name not in data.schema.names]
    for place, (field, column) in enumerate(zip(data.schema, data.columns, strict=True)):
        if not holds_cells(field):
            continue
        for before, values in [own[field.name]] if field.name in own else gone:
            same_text = before.name == field.name and before.type == pa.string()
            if same_text or pc.all(pc.is_in(column, values)).as_py():
                restored = as_json(column) if before.type == pa.json_() else column
                data = data.set_column(place, before.with_name(field.name), restored)
                break
    return data


class _Spelling:
    """Finds the file's own text for the values that came through the transforms unchanged. See `Batch.as_written`."""

    def __init__(self, given: Batch, transforms: Transforms, lines: pa.Array, names: Sequence[str]) -> None:
        self._given, self._transforms, self._lines = given, transforms, lines
        self._gone = set(given.data.schema.names).difference(names)
        self._kinds = {kind.id for kind in given.data.schema.types[: len(given.as_written)]}

    def reader(self, name: str, column: pa.Array) -> Callable[[pa.DataType], pa.Array] | None:
        return partial(self._read, name, column) if column.type.id in self._kinds else None

    def absent(self, name: str, column: pa.Array) -> Vector:
        """A column is known by its name or, if it was renamed, by its values. No record lacks a computed one."""
        data = self._given.data
        sources = list(zip(data.schema.names, data.columns, self._given.absent, strict=False))
        named = (absent for each, _, absent in sources if each == name)
        renamed = (absent for each, values, absent in sources if each in self._gone and self._is(values, column))
        if not (absent := next(chain(named, renamed), None)):
            return np.zeros(len(column), bool)
        return flags(pa.array(absent()).take(self._rows)) & ~present(column)

    def _is(self, given: pa.Array, column: pa.Array) -> bool:
        return bool(given.take(self._rows).equals(column))

    def _read(self, name: str, column: pa.Array, wanted: pa.DataType) -> pa.Array:
        documents = to_json(normalise(column))
        for source_name, source, read in self._sources(name, column.type):
            before = to_json(normalise(source)).storage.take(self._rows)
            if before.equals(documents.storage):
                return read(wanted).take(self._rows)
            if source_name == name and wanted == pa.json_():
                written = to_json(read(wanted)).storage.take(self._rows)
                return as_json(pc.if_else(flags(pc.equal(before, documents.storage)), written, documents.storage))
        return documents if wanted == pa.json_() else column

    def _sources(self, name: str, kind: pa.DataType) -> list[tuple[str, pa.Array, Callable[[pa.DataType], pa.Array]]]:
        """The file's columns that this one may have come from: that of its name, or else any of its kind."""
        data = self._given.data
        columns = zip(data.schema.names, data.columns, self._given.as_written, strict=False)
        sources = [(each, column, read) for each, column, read in columns if read and column.type.id == kind.id]
        return [source for source in sources if source[0] == name] or sources

    @cached_property
    def _rows(self) -> pa.Array:
        """For each row that came out, the row that went in. It is NULL where that cannot be told."""
        before, after = integers(self._given.lines), integers(self._lines)
        if (np.diff(before) > 0).all():
            rows = np.searchsorted(before, after)
        else:
            # Records share a line in JSON without line ends, so the transforms run again with row numbers for lines.
            rows = integers(_apply(self._transforms, self._given.data, pa.array(np.arange(len(before))))[1])
        if len(rows) != len(after) or not len(before):
            return pa.nulls(len(after), pa.int64())
        rows = rows.clip(0, len(before) - 1)
        return pa.array(rows, mask=before[rows] != after)
