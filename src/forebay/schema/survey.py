"""The columns of one file: what they have shown so far, and each batch in the types that follow."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector
from forebay.errors import Misconfigured
from forebay.model import Batch, Column, Contract
from forebay.model.types import SHEET, sheet_position, to_arrow
from forebay.schema.casting import BadValues, fault_for, hold, limit_faults, type_faults
from forebay.schema.dashes import DASHES_ARE_ZERO, defines_dash_as_zero, with_zeros
from forebay.schema.date_neighbours import compare_dates
from forebay.schema.declarations import declared_columns, key_of, with_settings
from forebay.schema.evolution import widens
from forebay.schema.foreign_amounts import mark_foreign_amounts
from forebay.schema.grammars import Given, given, read, read_documents
from forebay.schema.head_start import HeadStart
from forebay.schema.hidden import HiddenColumns
from forebay.schema.names import Names
from forebay.schema.nested import differ_in_json
from forebay.schema.notes import note_on_spaces, notes_on, notes_on_currencies
from forebay.schema.reading import ColumnReading, Sign, Way
from forebay.schema.rules.bounded import BoundedEvidence
from forebay.schema.selection import Selection
from forebay.schema.styles import Styles, set_style
from forebay.schema.tally import ColumnEvidence
from forebay.schema.terms import Terms
from forebay.schema.typed import normalise
from forebay.text.naming import snake_case


class ColumnJob(NamedTuple):
    batch: Batch
    names: list[str]
    ways: list[Way]  # The best guess when the job was made. The outcome does not depend on it


@dataclass(slots=True)
class BatchColumn:
    """One column of one batch."""

    name: str
    given: Given
    way: Way
    reading: ColumnReading
    absent: Vector | None = None  # In a merge, the records that lack it


@dataclass(slots=True)
class Converted:
    given: dict[str, pa.Array] = field(default_factory=dict)
    values: dict[str, pa.Array] = field(default_factory=dict)
    faults: list[BadValues] = field(default_factory=list)
    texts: dict[str, pa.Array] = field(default_factory=dict)  # Of the hidden columns that have no declared type
    absent: dict[str, Vector] = field(default_factory=dict)  # Empty unless a merge's records may lack members


class FileColumns:
    def __init__(
        self, contract: Contract | None, terms: Terms, all_text: bool = False, head_start: HeadStart | None = None
    ) -> None:
        self.contract, self.terms, self.all_text = contract, terms, all_text
        self.head_start = head_start or HeadStart(batches=0)
        self.known = {column.name: column for column in contract.columns} if contract else {}
        self.columns = list(self.known.values())
        self.protected = terms.protects(contract)
        self.frozen = self.protected or terms.strict  # Whether a file may change no type
        self.names = Names(self.columns, terms)
        self.selection = Selection(self.names, self.known, terms)
        self.hidden = HiddenColumns(self.selection, contract, terms)
        self.tallies: dict[str, ColumnEvidence] = {}
        self.declared = declared_columns(terms)
        self.spoilt = False  # Whether some rows of this pass were, or may have been, read wrongly
        self.settled = False  # Whether a whole pass has shown the styles
        self._dash_is_zero = False
        self._held: set[str] = set()  # The columns that have given a value in this pass

    def start_again(self) -> None:
        self.spoilt, self.settled = False, True
        self._held.clear()
        for tally in self.tallies.values():
            tally.start_again()

    def plan(self, batch: Batch) -> ColumnJob:
        sheet = sheet_position(batch.data.schema)
        if sheet is not None and not self._takes_sheet():
            batch, sheet = replace(batch, data=batch.data.remove_column(sheet)), None
        names = self._names_of(batch.data.schema.names, sheet) if len(batch.data) else []
        self.selection.has_sheet, width = sheet is not None, len(names)
        batch, names = self.hidden.without_unread(batch, names)
        if new := [name for name in names if name not in self.tallies]:
            styles = Styles((), self.contract, self.terms, width)
            for name in new:
                tally = self.tallies[name] = self._tally(name)
                tally.style = styles.of(tally)
                tally.extent.signs |= self.head_start.signs.get(name, Sign.NONE)
        return ColumnJob(batch, names, [self.tallies[name].way for name in names])

    def _takes_sheet(self) -> bool:
        """A table that may not gain a column goes without `_sheet`, which is no reason to refuse a workbook."""
        return SHEET in self.known or self.contract is None or not self.frozen

    def _names_of(self, written: list[str], sheet: int | None) -> list[str]:
        if sheet is None:
            return self.names.of(written)
        own = self.names.of(written[:sheet] + written[sheet + 1 :])
        return [*own[:sheet], SHEET, *own[sheet:]]

    def declaration_for(self, name: str) -> str:
        """Its key in `declared`: a column is declared by its name in the table or, if renamed, in the file."""
        if name == SHEET:
            return name
        key = snake_case(name)
        in_file = key_of(self.names.renamed.get(name, name), self.terms.traits)
        # A name that a rename gives to another column means only that column.
        given_away = in_file in {key_of(new, self.terms.traits) for new in self.terms.rules.rename.values()}
        return key if key in self.declared or given_away else in_file

    def _tally(self, name: str) -> ColumnEvidence:
        is_hidden, rule = name in self.hidden, self.selection.rule(name)
        known = None if is_hidden else self.known.get(name)  # The table says nothing of a hidden column's raw values.
        column = known or Column(name, "text", empty=True, formats=self.names.origin_of(name))
        theirs = self.protected and known is not None
        if (declared := self.declared.get(self.declaration_for(name))) and declared.type:
            column = with_settings(_as_declared(column, declared.type, theirs), declared)
        stated = bool(declared or column.declared or column.native or theirs)
        fixed = stated or name == SHEET or (self.all_text if column.empty else self.terms.strict)
        is_bounded = rule is not None and (rule.min is not None or rule.max is not None)
        if is_hidden:
            fixed = stated or not (is_bounded or self.selection.is_checked(name))
        return (BoundedEvidence if is_bounded else ColumnEvidence)(column, fixed, stated, self.terms.dialect)

    def look(self, job: ColumnJob) -> tuple[Batch, list[BatchColumn]]:
        """The costly part, which changes nothing here and so can run on any thread."""
        data, looks = job.batch.data, []
        as_written = iter(job.batch.as_written)
        for name, way, each, array in zip(job.names, job.ways, data.schema, data.columns, strict=False):
            column = given(each, array, self.terms.options, next(as_written, None))
            looks.append(BatchColumn(name, column, way, self._read(name, column, way)))
        for look, absent in zip(looks, job.batch.absent if self.terms.key.merges else (), strict=False):
            look.absent = absent()
        return job.batch, looks

    def _read(self, name: str, column: Given, way: Way) -> ColumnReading:
        if column.cells and self.tallies[name].before.type == "json":
            return read_documents(column.array)
        if self._dash_is_zero and column.cells and way.family == "number":
            column = column._replace(array=with_zeros(column.array))
        return read(column, way, self.terms.options)

    def _heed_the_legend(self) -> None:
        """It comes with the last batch, so the file is read again."""
        has_placeholders = any(each.placeholders and each.family == "number" for each in self.tallies.values())
        if has_placeholders and not self._dash_is_zero and defines_dash_as_zero(self.terms.text_around):
            self._dash_is_zero = self.spoilt = True

    def take(self, looks: list[BatchColumn], lines: pa.Array) -> Converted:
        """Learn from the next batch, and give it in the types as they then stand."""
        for look in looks:
            tally = self.tallies[look.name]
            if tally.family == "nested":
                self._keep_json_parts(look, to_arrow(tally.type))
            self._type_leaves(look)
            self._skip_blanks(look)
            tally.meet(look.given, look.reading)
            self._bring_up_to_date(look, styled=False)
            tally.witness(look.given, look.reading, lines)
        self._heed_the_legend()
        mark_foreign_amounts(self.tallies.values())
        if self.terms.options.day_first is None:
            compare_dates([(self.tallies[look.name], look.given, look.reading) for look in looks])
        styles = Styles(self.tallies.values(), self.contract, self.terms, len(self.tallies) + len(self.hidden.unread))
        for tally in self.tallies.values():
            if tally.style_key and not (self.settled and tally.styled):
                self.spoilt |= tally.restyle(styles.of(tally))
        converted = Converted(absent={look.name: look.absent for look in looks if look.absent is not None})
        for look in looks:
            self._convert(look, converted)
        for column in () if self.terms.key.merges else self.columns:  # In a merge, the table refuses only a new row.
            if column.required and not column.has_default and len(lines) and column.name not in converted.given:
                converted.given[column.name] = absent = pa.nulls(len(lines))
                converted.faults += limit_faults(column, absent, self.terms.traits)
        return converted

    def _keep_json_parts(self, look: BatchColumn, held: pa.DataType) -> None:
        array, as_written = look.given.array, look.given.as_written
        if as_written and array.null_count < len(array) and differ_in_json(held, array.type):
            look.given = Given(normalise(as_written(held)), False, as_written)
            look.reading = self._read(look.name, look.given, look.way)

    def _type_leaves(self, look: BatchColumn) -> None:
        tally, array = self.tallies[look.name], look.given.array
        is_nested = tally.family in (None, "nested") and pa.types.is_nested(array.type)
        if is_nested and self.terms.dialect.get("type") == "json" and look.name not in self.hidden:
            typed, to_text = tally.leaves.typed(array)
            look.given = look.given._replace(array=typed, inferred=to_text)
            look.reading = self._read(look.name, look.given, look.way)

    def _skip_blanks(self, look: BatchColumn) -> None:
        """A column that has had nothing but padding is empty. Should it turn out to be text, it is read again."""
        tally, array = self.tallies[look.name], look.given.array
        may_be_blank = tally.open and not tally.filled and look.given.cells and look.reading.family is None
        if may_be_blank and array.null_count < len(array) and pc.all(pc.utf8_is_space(array)).as_py():
            look.given, tally.skipped_blanks = Given(pa.nulls(len(array), pa.string()), True), True
            look.reading = self._read(look.name, look.given, look.way)

    def _bring_up_to_date(self, look: BatchColumn, styled: bool) -> None:
        way, reading = self.tallies[look.name].way, look.reading
        same_family = way.family == reading.family or (reading.family is None and way.family == look.way.family)
        if not same_family or way.exact != look.way.exact or (styled and reading.styled and reading.style != way.style):
            look.way, look.reading = way, self._read(look.name, look.given, way)

    def _convert(self, look: BatchColumn, converted: Converted) -> None:
        name, tally = look.name, self.tallies[look.name]
        self._bring_up_to_date(look, styled=True)
        reading = look.reading
        tally.add(look.given, reading)
        self.spoilt |= not tally.decide() and name in self._held
        self.spoilt |= tally.takes_back()
        if self.spoilt and tally.type == "double":
            return None  # The check of every digit is costly, and the next pass makes it.
        as_text = tally.type == "text" and tally.family != "text"
        values, lost = hold(self._read(name, look.given, Way("text")) if as_text else reading, to_arrow(tally.type))
        if len(lost) and tally.open and not tally.inexact:
            tally.inexact = True
            return self._convert(look, converted)
        if look.given.array.null_count < len(values):
            self._held.add(name)
        if as_text and Sign.CODE in reading.signs:
            reading.misfits = np.setdiff1d(reading.misfits, reading.codes)
            reading.unread = np.setdiff1d(reading.unread, reading.codes)
        if not (as_text and tally.open):
            # Until the file ends, a later cell may yet give these a reading.
            doubtful = len(reading.unread) > len(reading.misfits) and set_style(tally, self.terms) is None
            self.spoilt |= doubtful and not self.settled
            if len(reading.unread) or len(lost):
                column = tally.before if as_text else replace(tally.before, type=tally.type)
                converted.faults += type_faults(column, reading, lost, self._how_to_change(tally, bool(len(lost))))
        if tally.family == "number" and not as_text:
            strays = tally.units.strays(reading, typed=look.given.array.type != pa.string())
            converted.faults += (fault_for(name, rows, reason) for reason, rows in strays)
        converted.faults += (each for each in limit_faults(tally.before, values, self.terms.traits) if len(each.rows))
        converted.given[name], converted.values[name] = look.given.array, values
        if name in self.hidden and not tally.declaration.stated:
            converted.texts[name] = values if tally.fixed else self._read(name, look.given, Way("text")).values
        return None

    def _how_to_change(self, tally: ColumnEvidence, needs_room: bool) -> str:
        """The way to give this column another type, as the end of a remedy."""
        name = tally.before.name
        if name not in self.known or name in self.hidden:
            return "change the column's type in `schema.columns`"
        if self.protected or tally.before.native:
            return "have the table's owner change the column"
        if self.declaration_for(name) in self.declared:
            return "change the column's type in `schema.columns`"
        if needs_room and self.terms.strict and not tally.before.declared:
            return "change the column with `forebay schema apply`, or set `schema.mode: evolve`"
        return "declare another type for the column in `schema.columns`"

    def file_columns(self) -> dict[str, Column]:
        """The columns that the file gives to the table. One with no name and no value is only a trailing delimiter."""
        return {
            name: self.hidden.stored_as(name, self.names.origin_of(name)) if name in self.hidden else tally.column()
            for name, tally in self.tallies.items()
            if name not in self.hidden.left_out and (tally.filled or name not in self.names.unnamed)
        }

    def value_notes(self) -> list[str]:
        mark_is_set = self.terms.decimal_mark is not None
        shown = [tally for name, tally in self.tallies.items() if name not in self.hidden]
        own = [note for tally in shown for note in notes_on(tally, mark_is_set)]
        own += [DASHES_ARE_ZERO] if self._dash_is_zero else []
        return [*own, *notes_on_currencies(shown), *note_on_spaces(shown)]


def _as_declared(column: Column, kind: str, protected: bool) -> Column:
    if kind == column.type and not column.empty:
        return column
    clash = f'`schema.columns` declares "{column.name}" as {kind}, but the table has it as {column.type}'
    if protected and kind != column.type:
        remedy = "Change the declaration, or set `schema.mode: evolve`."
        raise Misconfigured(f"{clash}, and forebay did not make the table. {remedy}")
    if not widens(column, kind):
        raise Misconfigured(f"{clash}. Change the table with `forebay schema apply`, or change the declaration.")
    return replace(column, type=kind, empty=False, declared=True)
