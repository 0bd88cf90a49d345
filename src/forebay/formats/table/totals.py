"""Take totals and subtotals out of a table's batches. Only a file that has a labelled row is read twice."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from heapq import merge
from itertools import chain

import numpy as np

from forebay.errors import BadFile
from forebay.formats.left_out import TOTALS, LeftOut
from forebay.formats.table.aggregates import aggregate_line
from forebay.formats.table.audit import MOST_HEADINGS, Audit
from forebay.formats.table.cells import is_value
from forebay.formats.table.claims import Claim, claim_of, keyless_claim, unlabelled_claim
from forebay.formats.table.labels import Label, is_result, label_of, labelled_rows
from forebay.formats.table.nested_totals import nested_total_lines
from forebay.formats.table.rows import Row, rows_at, rows_of, without_lines
from forebay.formats.table.sections import bare_rows
from forebay.formats.table.tally import NOTHING, Numbers
from forebay.formats.table.unlabelled import blanks_of_subtotals, is_a_ranking, opening_claim, subtotal_rows
from forebay.model import Batch, Reject
from forebay.model.options import FormatOptions

Batches = Iterable[tuple[Batch, bool]]  # Each with whether it is the last
_LAST_ROWS = 6  # A label in any column counts here, as does a statistic under a total
_CELLS_AT_ONCE = 200_000


def without_totals(
    batches: Batches, again: Callable[[], Batches], options: FormatOptions, left_out: LeftOut, found: list[int]
) -> Iterator[Batch]:
    """`again` gives the same batches once more. The lines of the totals are added to `found`."""
    if options.totals == "keep":
        yield from (batch for batch, _ in batches)
        return
    totals, doubt, blanks, marks = None, None, list[int](), options.decimal or ".,"
    for number, (batch, last) in enumerate(batches):
        blanks = blanks if number else blanks_of_subtotals(batch, marks)
        opening = None if number else opening_claim(batch, marks)
        if totals is None and (opening or next(_claims(batch, last, blanks), None)):
            lines, doubt = _audit([(batch, last)] if last and not number else again(), options, blanks, opening)
            found += lines
            totals = np.array(lines, np.intp)
            left_out.add(TOTALS, totals)
        if last and not number and not found and (line := aggregate_line(batch, marks, options.totals == "drop")):
            found.append(line)
            left_out.add(TOTALS, totals := np.array(found, np.intp))
        kept = batch if totals is None else without_lines(batch, totals)
        if last and not number and (nested := nested_total_lines(kept, marks, options.totals == "drop")):
            left_out.add(TOTALS, nested)
            kept = without_lines(kept, nested)
        yield _with_reject(kept, doubt) if doubt else kept


def _audit(
    batches: Batches, options: FormatOptions, blanks: list[int], opening: Claim | None
) -> tuple[list[int], BadFile | None]:
    """The lines of the totals. A total that does not add up raises BadFile, unless bad rows may be the reason."""
    marks = options.decimal or ".,"
    audit, rejects = None, set[int]()
    for batch, last in batches:
        audit = audit or Audit(batch.data.schema.names, marks, options.totals == "drop")
        numbers, start, claimed = Numbers(batch.data, marks), 0, set()
        headings = bare_rows(batch.data).tolist()
        first, opening = [(0, True, opening)] if opening else [], None
        for at, is_row, claim in chain(first, _claims(batch, last, blanks)):
            if audit.wants(claim):
                _add_rows(audit, numbers, range(start, at), headings)
                audit.add_claim(claim, numbers.tally(at, at + 1) if is_row else NOTHING)
                start = at + is_row
                claimed.add(claim.line)
                if not at and is_row and claim.is_explicit:
                    audit.opens_a_ranking = is_a_ranking(batch.data, marks, total=0)
                if last and not claim.text and at == batch.data.num_rows - 1:
                    audit.ends_a_ranking = is_a_ranking(batch.data, marks, total=-1)
        _add_rows(audit, numbers, range(start, batch.data.num_rows), headings)
        rejects = rejects or {reject.line for reject in batch.rejects} - claimed
    lines, doubt = audit.totals() if audit else ([], None)
    if doubt and not rejects:
        raise doubt
    return lines, doubt


def _add_rows(audit: Audit, numbers: Numbers, rows: range, headings: list[int]) -> None:
    """`headings` are the positions of the batch's rows without figures. Only the last few of a stretch can matter."""
    start = rows.start
    for at in headings[bisect_left(headings, start) : bisect_left(headings, rows.stop)][-MOST_HEADINGS:]:
        audit.add_rows(numbers.tally(start, at))
        audit.open_section()
        start = at
    audit.add_rows(numbers.tally(start, rows.stop))


def _with_reject(batch: Batch, doubt: BadFile) -> Batch:
    """A total that is off beside bad rows is one more bad row, so that the message is about the first of them."""
    at = int(np.searchsorted(batch.lines.to_numpy(), doubt.line or 0))
    for row in rows_of(batch, at, at + 1):
        if row.line == doubt.line:
            reject = Reject(row.line, ",".join(row.cells), f"{doubt.cause} {doubt.remedy}", cells=tuple(row.cells))
            rejects = sorted([*batch.rejects, reject], key=lambda each: each.line)
            return replace(without_lines(batch, [row.line]), rejects=rejects)
    return batch


def _claims(batch: Batch, last: bool, blanks: list[int]) -> Iterator[tuple[int, bool, Claim]]:
    """In the order of their lines: how many rows lie above each claim, and whether it is a row or a reject."""
    of_rows = _claims_of_rows(batch, last, blanks)
    return merge(of_rows, _claims_of_rejects(batch), key=lambda found: found[2].line)


def _claims_of_rows(batch: Batch, last: bool, blanks: list[int]) -> Iterator[tuple[int, bool, Claim]]:
    count, width = batch.data.num_rows, batch.data.num_columns
    positions = labelled_rows(batch.data)
    if blanks:
        positions = np.union1d(positions, subtotal_rows(batch.data, blanks))
    if last and width > 1:
        positions = np.union1d(positions, np.arange(max(count - _LAST_ROWS, 0), count))
    step, labelled = _CELLS_AT_ONCE // (width + 1) + 1, False
    for start in range(0, len(positions), step):
        some = positions[start : start + step]
        wanted = np.unique(np.clip(np.concatenate((some - 2, some - 1, some, some[:1] + 1)), 0, count - 1))
        rows = dict(zip(wanted.tolist(), rows_at(batch, wanted), strict=True))
        for at in some.tolist():
            near = [rows[each] for each in (at - 2, at - 1) if each >= 0] or [
                rows[each] for each in (1,) if each in rows
            ]
            final = last and at == count - 1
            nameless = blanks or (final and not rows[at].cells[0].strip())
            claim = claim_of(rows[at], near) or (unlabelled_claim(rows[at], near, blanks) if nameless else None)
            claim = claim or (keyless_claim(rows[at], near) if final else None)
            closing = last and at >= count - _LAST_ROWS
            if claim and (labelled or _may_stand_alone(claim, closing)) and (final or not _is_a_record(claim)):
                labelled = True
                yield at, True, claim


def _may_stand_alone(claim: Claim, closing: bool) -> bool:
    """Whether the claim is worth a look with no total above it in its batch. `closing` is one of the last rows."""
    return claim.label is not Label.STATISTIC or (closing and not is_result(claim.text) and not claim.is_record_like)


def _is_a_record(claim: Claim) -> bool:
    """Whether a row in mid-file is so plainly data that the file need not be read again for it."""
    named = claim.label is Label.PHRASE and not label_of(claim.text.split()[-1])
    return claim.is_record_like and (claim.keyed or named)


def _claims_of_rejects(batch: Batch) -> Iterator[tuple[int, bool, Claim]]:
    """Programs often write a total with a cell too many or too few."""
    width = batch.data.num_columns
    for reject in batch.rejects:
        cells = list(reject.cells or ())
        if len(cells) == width + 1 and not cells[0].strip() and label_of(cells[-1]):
            cells = [cells[-1], *cells[1:-1]]  # The label stands past the last column.
        if len(cells) < 2 or reject.unfinished or any(map(str.strip, cells[width:])):
            continue
        if not any(map(label_of, cells[:3])):
            continue
        at = int(np.searchsorted(batch.lines.to_numpy(), reject.line))
        missing = [""] * (width - len(cells))
        above = rows_of(batch, at - 1, at)
        # A short total has lost its empty cells either at the end or after the label.
        shifted = missing and above and is_value(cells[1]) and not is_value(above[0].cells[1])
        cells = [cells[0], *missing, *cells[1:]] if shifted else cells + missing
        claim = claim_of(Row(reject.line, cells[:width]), [])
        if claim and claim.figures and claim.label is not Label.STATISTIC and not claim.is_record_like:
            yield at, False, claim
