"""What the next pass would do to a pipeline's tables for its `schema` and `write` settings. Nothing is changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from forebay import schema
from forebay.engine.commands.check import TargetView
from forebay.engine.config_changes.settings_edit import SettingsEdit
from forebay.engine.receipts.synced_target import SyncedTarget, kept_by_key
from forebay.engine.workspace import keys
from forebay.engine.workspace.feed import Feed
from forebay.engine.workspace.workspace import Workspace
from forebay.errors import BadFile, Misconfigured
from forebay.model import Contract, Traits

CHECKED_ROWS = 200_000  # Of a table that is to be rewritten. The pass itself checks them all


class ForeseenTable(NamedTuple):
    stored: Contract | None
    contract: Contract | None  # That the next files will be read under
    changes: Sequence[str] = ()
    renames: Mapping[str, str] = {}
    refusal: str = ""  # Why the pass would stop instead
    refused: str = ""  # The setting at which it would stop


def foresee(workspace: Workspace, feed: Feed, others: set[str]) -> tuple[dict[str, ForeseenTable], Traits]:
    """For the tables that the pipeline has fed, and for `others` that it is about to. Raises Transient."""
    fed = {t for each in workspace.ledger.tallies() if each.pipeline == feed.name for t in each.table.split(", ")}
    last = workspace.ledger.value(keys.shape(feed.name))
    is_known = last and (last["target"], last["table"]) == (feed.target_id, feed.settings.table)
    found = {}
    with closing(TargetView(workspace, feed, [])) as synced:
        for table in sorted({*others, *filter(feed.selector.may_feed, fed)} - {""}):
            stored = synced.table(table).contract
            found[table] = ForeseenTable(stored, stored)
            if stored and table in fed:
                found[table] = _followed(synced, feed, table, stored, last["rename"] if is_known else None)
        return found, synced.target.traits


def _followed(
    synced: SyncedTarget, feed: Feed, table: str, stored: Contract, renamed: Mapping[str, str] | None
) -> ForeseenTable:
    found = ForeseenTable(stored, stored)
    try:
        if edit := SettingsEdit(synced, feed, table, renamed).edit():
            _check_stored_rows(synced, feed, table, stored, edit)
            found = ForeseenTable(stored, edit.contract, edit.proposals, edit.renames)
    except (BadFile, Misconfigured) as error:
        return found._replace(refusal=str(error), refused="schema.columns")
    try:
        keying = _keying_changes(feed, table, edit.contract if edit else stored, synced.target.traits)
    except (BadFile, Misconfigured) as error:
        return found._replace(refusal=str(error), refused="write")
    return found._replace(changes=[*found.changes, *keying])


def _keying_changes(feed: Feed, table: str, contract: Contract, traits: Traits) -> list[str]:
    if not feed.settings.write.is_keyed:
        if contract.keying:
            raise kept_by_key(table, contract.keying)
        return []
    from forebay.keyed.layout import keying_for

    if (keying := keying_for(table, contract, feed.settings, traits)) == contract.keying:
        return []
    each = f" for each {', '.join(keying.per)}" if keying.per else ""
    kept = f"the last row of each {', '.join(keying.key)}" if keying.mode == "merge" else f"the latest file{each}"
    return [f"Would derive the table anew, with only {kept}. The other rows stay among its versions."]


def _check_stored_rows(synced: SyncedTarget, feed: Feed, table: str, stored: Contract, edit: schema.Edit) -> None:
    terms = schema.Terms(feed.settings.schema_rules, feed.settings.format, synced.target.traits)
    if edit.rewrite:
        for batch in synced.target.scan(table, CHECKED_ROWS).read_all().to_batches():
            schema.retype(batch, stored, edit, terms)
