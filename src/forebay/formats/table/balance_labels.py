"""The words that label a row as a statement's balance, and a quick search for the rows that have one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forebay.arrays.buffers import flags, spans


class BalanceLabel(Enum):
    CARRIED = "carried"  # `Balance brought forward`, which only repeats a figure from another page, day or statement
    OPENING = "opening"  # `Opening balance`, which a ledger also books as an entry
    CLOSING = "closing"
    TURNOVER = "turnover"  # The sum of the debits or the credits, which is also a line in a firm's accounts
    BARE = "bare"  # `Balance`, which is also a category, and `New Balance`, which is also a shop


_CARRIED = (
    r"(?:balance )?(?:brought forward|carried forward|b/f|c/f)|balance forward|(?:previous|daily)(?: \w+)? balance"
    r"|saldovortrag|tagessaldo|(?:alter|neuer) (?:kontostand|saldo)|solde précédent|(?:ancien|nouveau) solde"
    r"|saldo (?:anterior|precedente|d[oe]l? d[ií]a|total disponível dia)|s a l d o|前月繰越|次月繰越"
)
_OPENING = (
    r"(?:opening|beginning|starting|start|initial)(?: \w+)? balance"
    r"|balance at (?:the )?(?:start|beginning)(?: of(?: the)? \w+)?"
    r"|(?:anfangs|eröffnungs|start|begin)saldo|anfangsbestand|solde (?:initial|d['’]ouverture|(?:de|en) début de \w+)"
    r"|saldo (?:inicial|iniziale|początkowe|otwarcia)|(?:ingående|inngående) (?:saldo|balans)"
    r"|počáteční zůstatek|входящий остаток|остаток на начало(?: \w+)?|期初余额|期首残高"
    r"|likutis pradžiai|sākuma atlikums|algsaldo"
)
_CLOSING = (
    r"(?:closing|ending|end|final)(?: \w+)? balance|balance at (?:the )?end(?: of(?: the)? \w+)?"
    r"|(?:end|schluss|eind|slut)saldo|endbestand|solde (?:final|de clôture|(?:de|en) fin de \w+)"
    r"|saldo (?:final|finale|końcowe|zamknięcia)|utgående (?:saldo|balans)"
    r"|konečný zůstatek|исходящий остаток|остаток на конец(?: \w+)?|期末余额|期末残高"
    r"|likutis pabaigai|beigu atlikums|lõppsaldo"
)
_TURNOVER = "(?:(?:debit|credit) )?turnover|apyvarta|apgrozījums|käive|обороты?"
BALANCE_WORD = "balance|saldo|solde|kontostand|zůstatek|остаток|余额|残高"
_DAY = r"(?: (?:as of|as at|at|on|am|per|vom|au|al|em|op|на))?(?: \w{3,9})? \d[\d ./,-]*(?:\w{3,9}[ ,-]+\d+)?"
_LABEL = (
    rf"(?:(?P<carried>{_CARRIED})|(?P<opening>{_OPENING})|(?P<closing>{_CLOSING})|(?P<turnover>{_TURNOVER})"
    rf"|(?P<bare>new balance|{BALANCE_WORD}))"
    rf"(?:{_DAY})?(?: \(\w{{3}}\))?"
)
# Arrow compiles a pattern at each call, and is slow to compile `\pL`. So here all outside ASCII counts as a letter.
_FOR_ARROW = "^[[:punct:] ]*{}[[:punct:] ]*$".format(_LABEL.replace(r"\w", r"[\w[:^ascii:]]"))
_STEMS = (  # Every label has one
    "balan|saldo|a l d o|solde|forward|[bc]/f|[eo]stand|statek|статок|余额|残高|繰越|likutis|atlikums"
    "|turnover|apyvarta|apgroz|käive|оборот"
)
_SPACES = "[\\s\u00a0]+"
_LONGEST = 80


def balance_label_of(cell: str) -> BalanceLabel | None:
    if len(cell) > _LONGEST or not any(map(str.isalpha, cell)):
        return None
    match = re.fullmatch(_LABEL, " ".join(cell.strip(" *:.#|=_-<>[]").lower().split()))
    return match and BalanceLabel(match.lastgroup)


def columns_for_balances(names: Sequence[str]) -> list[int]:
    """The columns that are themselves called `Opening Balance` or the like."""
    kinds = (BalanceLabel.OPENING, BalanceLabel.CLOSING)
    return [at for at, name in enumerate(names) if re.search(_STEMS, name.lower()) and balance_label_of(name) in kinds]


def columns_with_balances(data: pa.RecordBatch) -> list[int]:
    """The columns that may have a label. Each is searched as one text, so that a clean file pays next to nothing."""
    texts = {at: spans(cells)[0] for at, cells in enumerate(data.columns)}
    wordy = {at: codes.tobytes() for at, codes in texts.items() if codes.max(initial=0) >= ord("A")}
    if not wordy:
        return []
    found = pc.match_substring_regex(pa.array(wordy.values(), pa.string()), _STEMS, ignore_case=True)
    return list(compress(wordy, found.to_pylist()))


def rows_with_balances(data: pa.RecordBatch, columns: list[int]) -> NDArray[np.intp]:
    """The positions of the rows that may have a label in one of these columns."""
    labelled = np.zeros(data.num_rows, np.bool_)
    for at in columns:
        rows = _matching(data.column(at), _STEMS.replace(" ", _SPACES))
        cells = pc.replace_substring_regex(data.column(at).take(rows), _SPACES, " ")
        labelled[rows[_matching(cells, _FOR_ARROW)]] = True
    return np.flatnonzero(labelled)


def _matching(cells: pa.Array, pattern: str) -> NDArray[np.intp]:
    return np.flatnonzero(flags(pc.match_substring_regex(cells, pattern, ignore_case=True).fill_null(False)))
