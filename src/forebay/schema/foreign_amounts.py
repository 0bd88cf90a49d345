"""Finds amounts whose currency varies from row to row by nature, even if one file has only one."""

from __future__ import annotations

import re
from collections.abc import Collection

from forebay.schema.amounts import currency_in_name, may_be_one_currency
from forebay.schema.tally import ColumnEvidence

_FOREIGN = re.compile(r"(?:^|_)(?:orig(?:_|$)|origin|oorspronkelijk|urspr|foreign|fremd|fx(?:_|$))|étrang|extranjer")


def mark_foreign_amounts(tallies: Collection[ColumnEvidence]) -> None:
    """A card statement gives the original amount only for payments abroad. No one currency suits that column."""
    for tally in tallies:
        if tally.open and (currency := tally.units.currency):
            tally.units.foreign = _is_foreign(tally, currency, tallies)


def _is_foreign(tally: ColumnEvidence, currency: str, tallies: Collection[ColumnEvidence]) -> bool:
    """It takes two signs of three: empty cells, a name that says so, and other amounts in another currency."""
    amounts = [each for each in tallies if each.family == "number" and not _FOREIGN.search(each.before.name)]
    written = (each.units.currency for each in amounts if each is not tally)
    named = (currency_in_name(each.before.name) for each in (*amounts, tally))
    usual = [each for each in (*written, *named) if each]
    if any(may_be_one_currency(currency, each) for each in usual):
        return False
    return tally.has_gaps + bool(_FOREIGN.search(tally.before.name)) + bool(usual) > 1
