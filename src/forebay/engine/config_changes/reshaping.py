"""Changes a table's columns, for `schema apply` and when a pipeline's `schema` settings change.

Every stored value is checked first. pyarrow is imported late, because most passes find the settings as they were.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING, Any

from forebay.engine.receipts.synced_target import SyncedTarget, commit_on
from forebay.engine.workspace import keys
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.workspace import Workspace
from forebay.errors import BadFile, Misconfigured
from forebay.model import Contract, Receipt
from forebay.model.details import ReceiptDetail
from forebay.model.report import Report

if TYPE_CHECKING:
    from forebay.schema import Edit


def follow_settings(workspace: Workspace, feed: Feed, report: Report) -> None:
    """Bring the pipeline's tables to its `schema.rename` and declared types. Call it before any file is read.

    Raises Misconfigured, with what to do, for a table that cannot follow, and Transient if the target is down. Either
    way no file may be loaded. While the settings stay as they are, it costs one look at the ledger.
    """
    rules, key = feed.settings.schema_rules, keys.shape(feed.name)
    types = {name: kind for name, declared in rules.columns.items() if (kind := getattr(declared, "type", declared))}
    now = {"target": feed.target_id, "table": feed.settings.table, "rename": dict(rules.rename), "types": types}
    if rules.mask:
        now["masks"] = {name: str(mask) for name, mask in rules.mask.items()}
    if feed.rules.copies_only or (before := workspace.ledger.value(key)) == now:
        return
    # What another table was brought to says nothing of this one.
    is_known = before and all(before[place] == now[place] for place in ("target", "table"))
    renamed = before["rename"] if is_known else None
    if rules.rename or types or renamed or rules.mask:
        with closing(SyncedTarget(workspace, feed, report)) as synced, workspace.scratch() as folder:
            synced.catch_up()
            for table in tables_of(workspace, feed):
                _follow_table(synced, feed, table, renamed, folder)
    workspace.ledger.set_value(key, now)


def tables_of(workspace: Workspace, feed: Feed) -> list[str]:
    tallies = [tally for tally in workspace.ledger.tallies() if tally.pipeline == feed.name]
    fed = {tally.table for tally in tallies if tally.rows or tally.status in ("loaded", "undone")}
    return sorted({table for tables in fed for table in tables.split(", ") if table and feed.selector.may_feed(table)})


def _follow_table(synced: SyncedTarget, feed: Feed, table: str, renamed: dict[str, str] | None, scratch: str) -> None:
    from forebay.engine.config_changes.settings_edit import SettingsEdit

    make_edit = SettingsEdit(synced, feed, table, renamed).edit
    try:
        _commit_edit(synced, feed, table, make_edit, scratch, {"rename": dict(feed.settings.schema_rules.rename)})
    except BadFile as error:
        error.remedy = None
        raise Misconfigured(
            f'Table "{table}" cannot follow the pipeline\'s `schema` settings, so nothing is loaded. {error} '
            "Declare a type that holds every stored value, or take out that file with `forebay undo`. To say how the "
            f"values are written, use `forebay schema show {table}` and `forebay schema apply`."
        ) from error


def apply(synced: SyncedTarget, feed: Feed, table: str, document: dict[str, Any], scratch: str) -> list[str]:
    """Returns the changes. Raises BadFile, having changed nothing, for the first value that would not survive."""
    from forebay.schema import edited

    def edit() -> Edit:
        if not (contract := synced.table(table)[1]):
            raise Misconfigured(f'There is no table called "{table}" yet.')
        return edited(contract, document)

    return _commit_edit(synced, feed, table, edit, scratch, {})


def _commit_edit(
    synced: SyncedTarget,
    feed: Feed,
    table: str,
    make_edit: Callable[[], Edit | None],
    scratch: str,
    detail: ReceiptDetail,
) -> list[str]:
    """`make_edit` is called again whenever another writer got in first. `detail` is for the receipt."""
    tried: dict[str, list[str]] = {}

    def attempt() -> list[str]:
        if landed := synced.landed.intersection(tried):
            return tried[landed.pop()]
        edit, state = make_edit(), synced.table(table)
        before = state.contract
        if not (before and edit and edit.changes):
            return []
        receipt = Receipt(table, 0, "", "schema", 0, feed.name, detail=ReceiptDetail(changes=edit.changes) | detail)
        rewrite = _rewritten(synced, feed, table, before, edit, scratch) if edit.rewrite else {}
        commit = commit_on(table, state, edit.contract, [receipt], **rewrite)
        tried[commit.head.token] = edit.changes
        synced.commit(commit)
        return edit.changes

    return synced.retry_on_conflict(attempt)


def _rewritten(
    synced: SyncedTarget, feed: Feed, table: str, before: Contract, edit: Edit, scratch: str
) -> dict[str, Any]:
    """The fields of a commit that puts the edited rows in place of the stored ones."""
    import pyarrow as pa

    from forebay import schema
    from forebay.engine.values.spool import Spool
    from forebay.model.types import table_schema
    from forebay.schema.nulls import with_nulls

    # The whole table is checked before the commit begins, as one connection cannot both read and write it.
    spool = Spool(scratch)
    terms = schema.Terms(feed.settings.schema_rules, feed.settings.format, synced.target.traits)
    with closing(spool):
        for batch in synced.target.scan(table):
            spool.write(schema.retype(batch, before, edit, terms))

    def rows() -> pa.RecordBatchReader:
        contract = with_nulls(edit.contract) if before.keying else edit.contract
        return pa.RecordBatchReader.from_batches(table_schema(contract), spool.batches())

    return {"rows": rows, "rewrite": True, "renames": edit.renames}
