"""Reads rows that `undo` or a correction removed, when the file that they came from is gone."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, groupby

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from forebay import schema
from forebay.config.model import Pipeline
from forebay.engine.read.builder import PartBuilder, ResultBuilder
from forebay.engine.values.candidates import SavedRows, SavedTable
from forebay.engine.values.requests import Job
from forebay.engine.values.results import Piece
from forebay.engine.values.spool import Spool
from forebay.engine.workspace.feed import Feed
from forebay.errors import BadFile
from forebay.model import LINEAGE, Column, Contract
from forebay.model.types import from_arrow
from forebay.rows.censor import Censor
from forebay.schema.masks import mask_of, masked_once
from forebay.schema.names import Names
from forebay.schema.nulls import NULLS
from forebay.schema.selection import Selection


def restore(builder: ResultBuilder, rows: SavedRows, feed: Feed, job: Job, folder: str) -> None:
    """Fill in `builder` as reading the file did. Raises BadFile if a table has changed so that the rows do not fit."""
    terms = schema.Terms(feed.settings.schema_rules, feed.settings.format, job.traits)
    for saved in rows.tables:
        builder.version = builder.version._replace(digest=saved.digest, size=saved.size)
        dataset = ds.dataset(saved.file, format="parquet")
        fields = (field for field in dataset.schema if field.name not in (*LINEAGE, NULLS))
        stored = Contract(tuple(Column(field.name, from_arrow(field.type)) for field in fields))
        base, date = job.contracts.get(saved.table), builder.candidate.match.name_date
        if base is None and terms.rules.protects_values:
            cause = f'The table "{saved.table}" is gone, and only its contract says which saved values were masked.'
            raise BadFile(cause, remedy="Load another file into it first.")
        part = builder.parts[saved.table] = PartBuilder(base, base or stored, [], [saved.rows_digest], name_date=date)
        batches = dataset.to_batches(filter=pc.field("_load").isin(saved.loads), use_threads=False)
        fitted = (_fitted(batch, stored, base or stored, terms, saved, feed.settings) for batch in batches)
        for file, run in groupby(chain.from_iterable(map(_by_file, fitted)), lambda each: each[0]):
            with closing(Spool(folder)) as spool:
                count = 0
                for _, batch in run:
                    spool.write(batch.drop_columns(["_file", "_load"]))
                    count += batch.num_rows
            part.pieces.append(Piece(file, spool, count))
            part.rows += count
    builder.notes.append("The file is gone, so its rows were brought back as the table last held them.")


def _fitted(
    batch: pa.RecordBatch,
    stored: Contract,
    contract: Contract,
    terms: schema.Terms,
    saved: SavedTable,
    settings: Pipeline,
) -> pa.RecordBatch:
    names = {column.name for column in contract.columns}
    renames = {old: new for old, new in terms.rules.rename.items() if old not in names}
    for column in stored.columns:
        if renames.get(column.name, column.name) not in names and batch.column(column.name).null_count < len(batch):
            raise BadFile(
                f'Its saved rows have the column "{column.name}", which "{saved.table}" no longer has.',
                remedy=f"If the column was renamed, say so in `schema.rename`. The rows are in {saved.file}.",
            )
    edit = schema.Edit(contract=replace(contract, date=None), changes=[], rewrite=True, renames=renames, proposals=[])
    with Censor(settings, contract).guarding():
        batch, stored = _protected(batch, stored, edit, terms)
        return schema.retype(batch, stored, edit, terms)


def _protected(
    batch: pa.RecordBatch, stored: Contract, edit: schema.Edit, terms: schema.Terms
) -> tuple[pa.RecordBatch, Contract]:
    """The rows may have been saved before a column got its mask or was left out."""
    now = {column.name: column for column in edit.contract.columns}
    selection, columns = Selection(Names(edit.contract.columns, terms), now, terms), []
    for column in stored.columns:
        name, place = edit.renames.get(column.name, column.name), batch.schema.get_field_index(column.name)
        mask = mask_of(now[name]) if name in now else None
        if selection.is_left_out(name):
            batch = batch.set_column(place, column.name, pa.nulls(len(batch), batch.column(place).type))
        elif mask:
            batch = batch.set_column(place, column.name, masked_once(batch.column(place), mask, terms.rules.mask_key))
        columns.append(Column(column.name, "text", formats={"mask": mask}) if mask else column)
    return batch, Contract(tuple(columns))


def _by_file(batch: pa.RecordBatch) -> Iterator[tuple[str, pa.RecordBatch]]:
    """An archive's rows name its members."""
    files = batch.column("_file").cast(pa.string())
    for file in pc.unique(files).to_pylist():
        yield file, batch.filter(pc.equal(files, file))
