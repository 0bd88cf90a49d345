"""A table's stored rows under an edit of its contract."""

from __future__ import annotations

from dataclasses import replace

import pyarrow as pa

from forebay.arrays.buffers import empty_as_null
from forebay.errors import Misconfigured
from forebay.model import Column, Contract
from forebay.model.declared_columns import can_be_declared
from forebay.model.types import table_schema, to_arrow
from forebay.schema.bad_rows import first_bad
from forebay.schema.casting import BadValues, fault_for, hold, limit_faults, type_faults
from forebay.schema.declarations import declared_columns, key_of, with_settings
from forebay.schema.editing import Edit
from forebay.schema.grammars import Given, read, read_documents
from forebay.schema.masks import mask_of, masked, needs_masking, with_mask
from forebay.schema.nested import widen
from forebay.schema.nulls import NULLS, edited_nulls, with_nulls
from forebay.schema.reading import EITHER
from forebay.schema.styles import Styles
from forebay.schema.tally import ColumnEvidence
from forebay.schema.terms import Terms
from forebay.schema.typed import normalise

_REMEDY = "Choose a type that holds it, or give the column the key that it needs, such as `day_first` or `decimal`."


def retype(batch: pa.RecordBatch, before: Contract, edit: Edit, terms: Terms) -> pa.RecordBatch:
    """Stored rows under the edit. Raises BadFile for the first value that would not survive.

    The currency that it finds in a column goes into the formats of `edit.contract`, which holds later batches to it.
    So does the id of the key that it hashes a column with.
    """
    olds = {edit.renames.get(column.name, column.name): column for column in before.columns}
    stored = {name: batch.column(column.name) for name, column in olds.items()}
    schema, styles = table_schema(edit.contract), Styles((), edit.contract, terms)
    arrays: list[pa.Array] = []
    faults: list[BadValues] = []
    for column in edit.contract.columns:
        array, arrow = stored.get(column.name, pa.nulls(len(batch))), to_arrow(column.type)
        if (mask := mask_of(column)) and column.name in olds and needs_masking(olds[column.name], column):
            _refuse_other_spelling(olds[column.name], column, terms)
            arrays.append(masked(array, mask, terms.rules.mask_key))
            column.formats.update(with_mask(column, mask, terms.rules.mask_key).formats)
            continue
        if array.type == arrow or array.null_count == len(array):
            arrays.append(widen(array, arrow))
            continue
        tally = _tally(column, olds[column.name], array, styles, terms)
        values, found = _retyped(array, tally, terms)
        column.formats.update(tally.units.kept_in({}))
        arrays.append(values)
        faults += (fault for fault in found if len(fault.rows))
    if faults:
        fault = min(faults, key=lambda each: each.rows[0])
        bad = first_bad((), [fault], stored, batch.column("_line"))
        bad.member, bad.remedy = batch.column("_file")[fault.rows[0]].as_py(), _REMEDY
        raise bad
    if NULLS in batch.schema.names:
        edited = {column.name: array for column, array in zip(edit.contract.columns, arrays, strict=True)}
        arrays.append(edited_nulls(batch.column(NULLS), edit.renames, stored, edited))
        schema = table_schema(with_nulls(edit.contract))
    lineage = [batch.column(name) for name in schema.names[len(arrays) :]]
    return pa.RecordBatch.from_arrays(arrays + lineage, schema=schema)


def _refuse_other_spelling(old: Column, new: Column, terms: Terms) -> None:
    """A table has `2031-03-04` where files may write `04/03/2031`. Only a declared type gives the two one hash."""
    declared = declared_columns(terms).get(key_of(new.name, terms.traits))
    has_spellings = can_be_declared(old.type) and old.type not in ("text", "bigint")
    if mask_of(new) == "hash" and has_spellings and not (declared and declared.type == old.type):
        raise Misconfigured(
            f'Column "{new.name}" is stored as {old.type}, and files may spell its values in another way. So that both '
            f"get the same hash, first declare it as {old.type} in `schema.columns`."
        )


def _tally(column: Column, old: Column, array: pa.Array, styles: Styles, terms: Terms) -> ColumnEvidence:
    declared = declared_columns(terms).get(key_of(column.name, terms.traits))
    if declared and declared.type == column.type:
        column = replace(column, formats=with_settings(column, declared).formats | column.formats)
    tally = ColumnEvidence(column, fixed=True, declared=True, dialect={})
    if old.formats.get("implied_decimals") and array.type != pa.string():  # The point was moved when they were loaded.
        tally.declaration = tally.declaration._replace(implied_decimals=None)
    if tally.family == "number":
        # A rewrite cannot be undone, so it keeps leading zeros unless the settings too say that these are numbers.
        stated = bool(declared and declared.type == column.type) or bool(tally.declaration.implied_decimals)
        tally.declaration = tally.declaration._replace(stated=stated)
    # Stored rows are from many files, so the mark that one of them proves says nothing about the others.
    tally.style = (styles.of(tally) or EITHER) if tally.family == "number" else styles.of(tally)
    return tally


def _retyped(array: pa.Array, tally: ColumnEvidence, terms: Terms) -> tuple[pa.Array, list[BadValues]]:
    column = tally.before
    if array.type == pa.string() and column.type == "json":
        reading = read_documents(empty_as_null(array))
    else:
        reading = read(Given(normalise(array), False), tally.way, terms.options)
    values, lost = hold(reading, to_arrow(column.type))
    tally.units.see(reading)
    strays = [fault_for(column.name, rows, reason) for reason, rows in tally.units.strays(reading, typed=False)]
    return values, [*type_faults(column, reading, lost, ""), *strays, *limit_faults(column, values, terms.traits)]
