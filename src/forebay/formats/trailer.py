"""The end of a text file: a Ctrl-Z, footer lines, and a trailer whose control totals the rows must match."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow.compute as pc

from forebay.arrays.buffers import flags
from forebay.errors import BadFile, Misconfigured
from forebay.formats.control_sums import ControlSum, position_of
from forebay.formats.left_out import BLANK, END_MARK, END_NUL, FOOTER, TRAILER, LeftOut
from forebay.formats.text import Chunk, count_line_ends, joined, lines_of
from forebay.model import Batch
from forebay.model.options import FormatOptions, Trailer
from forebay.text.patterns import compile_regex

_RESEND = "It may be cut off or altered: ask for it again."
_LONGEST_ENDING = 64 << 20
# One NUL ends a string in C. A run of them is what a crash leaves in place of rows.
_END_MARK = re.compile(rb"\x1a+[\r\n]*\Z|(?<![^\r\n])\0\Z")


@dataclass(frozen=True)
class TrailerOfImpliedColumn(Trailer):
    """The settings of a trailer whose `sum_column` is written without its decimal point."""

    column_decimals: int = 0


class Ending:
    """One reading's view of the end of a file. Pass the chunks through `body`, and their batches through `checked`."""

    def __init__(self, options: FormatOptions, left_out: LeftOut) -> None:
        self._options, self._left_out = options, left_out
        self._trailer: tuple[int, str] | None = None

    def body(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The chunks less the file's last lines: `skip_footer` of them, then the trailer. Blank lines do not count."""
        wanted = (self._options.skip_footer or 0) + bool(self._options.trailer)
        held: Chunk | None = None
        for chunk in chunks:
            # One line more than is wanted, because the last may be a Ctrl-Z.
            if held and wanted and not _start_of_last(chunk.data, wanted + 1):
                chunk = joined([held, chunk])
                if len(chunk.data) > _LONGEST_ENDING:
                    raise BadFile("The file's last lines, blank ones included, are over 64 MiB long.", remedy=_RESEND)
            elif held:
                yield held
            held = chunk
        if held and (last := self._trimmed(held, wanted)).data:
            yield last

    def _trimmed(self, chunk: Chunk, wanted: int) -> Chunk:
        data = chunk.data
        if mark := _END_MARK.search(data, max(0, len(data) - 512)):
            data = data[: mark.start()]
            self._left_out.add(END_NUL if mark[0] == b"\0" else END_MARK, [chunk.first_line + count_line_ends(data)])
        elif not wanted:
            return chunk
        start = _start_of_last(data, wanted)
        data, tail = data[:start], data[start:]
        line_ends = count_line_ends(data)
        lines = lines_of(Chunk(tail, 0, 0))
        numbers = np.arange(len(lines)) + chunk.first_line + line_ends
        blank = flags(pc.equal(pc.ascii_trim_whitespace(lines), ""))
        filled = list(zip(numbers[~blank].tolist(), lines.filter(~blank).to_pylist(), strict=True))
        if self._options.trailer and filled:
            self._trailer = filled.pop()
            self._left_out.add(TRAILER, [self._trailer[0]])
        self._left_out.add(FOOTER, [number for number, _ in filled])
        self._left_out.add(BLANK, numbers[blank])
        return Chunk(data, chunk.first_line, line_ends)

    def checked(self, batches: Iterable[Batch], names: list[str], header: bool) -> Iterator[Batch]:
        """The same batches. After the last, a missing trailer or a total that differs raises BadFile."""
        rule = self._options.trailer
        if rule is None:
            yield from batches
            return
        totals = _ControlTotals(rule, names, self._options.decimal)
        for batch in batches:
            totals.add(batch)
            yield batch
        totals.compare(self._trailer, header + bool(self._options.header_record))
        self._left_out.remarks.append(totals.agreement)


def _start_of_last(data: bytes, count: int) -> int:
    """Where the last `count` lines that are not blank begin. 0 if there are no more than that."""
    start = len(data)
    while count and start:
        end = len(data[:start].rstrip())
        after = data.rfind(b"\n", 0, end) + 1
        begin = data.rfind(b"\r", after, end) + 1 or after
        count, start = count - 1, begin
    return start


class _ControlTotals:
    def __init__(self, rule: Trailer, names: list[str], decimal: str | None) -> None:
        self._rule, self._pattern = rule, compile_regex(rule.regex)
        groups = self._pattern.groupindex
        if "rows" not in groups and "sum" not in groups:
            raise Misconfigured("format.trailer.regex needs a group named rows or sum, such as (?<rows>[0-9]+).")
        if ("sum" in groups) != bool(rule.sum_column):
            raise Misconfigured(
                "In format.trailer, a group named sum and sum_column go together. Give both or neither."
            )
        self._records = 0
        self._sum = ControlSum(decimal, rule.column_decimals if isinstance(rule, TrailerOfImpliedColumn) else 0)
        self._column = position_of(rule.sum_column, names) if rule.sum_column else None

    @property
    def agreement(self) -> str:
        """For the receipt of a file that passed `compare`."""
        checked = {"rows": f"count of {self._rule.count}", "sum": f"sum of {self._rule.sum_column}"}
        stated = [text for group, text in checked.items() if group in self._pattern.groupindex]
        return f"The rows agree with the trailer's {' and '.join(stated)}."

    def add(self, batch: Batch) -> None:
        """Rejects count too: the sender wrote them, whatever becomes of them here."""
        self._records += batch.data.num_rows + len(batch.rejects)
        if self._column is not None:
            self._sum.add(batch, self._column)

    def compare(self, trailer: tuple[int, str] | None, lines_above: int) -> None:
        line, text = trailer or (None, "")
        stated = self._pattern.fullmatch(text) or self._pattern.fullmatch(text.rstrip())
        if line is None or stated is None:
            raise BadFile("The file does not end with the trailer of format.trailer.", line, remedy=_RESEND)
        if (rows := stated.groupdict().get("rows")) is not None:
            found = self._records + (lines_above + 1 if self._rule.count == "lines" else 0)
            if re.sub(r"[\s,.']", "", rows).lstrip("0") != str(found).lstrip("0"):
                cause = f"The trailer states {rows.strip()} {self._rule.count}, but the file has {found}."
                raise BadFile(cause, line, remedy=_RESEND)
        if (total := stated.groupdict().get("sum")) is not None:
            self._compare_sum(total.strip(), line)

    def _compare_sum(self, stated: str, line: int) -> None:
        column = self._rule.sum_column
        if self._column is None and self._records:
            raise BadFile("The file has no such column to add up.", line, column, "Check format.trailer.sum_column.")
        places = self._sum.places if self._rule.implied_decimals is None else self._rule.implied_decimals
        if not self._sum.equals(stated, places):
            is_implied = places and re.fullmatch(r"[-+]?[0-9]{1,28}", stated)
            shown = f"{stated}, which means {Decimal(stated).scaleb(-places):f}" if is_implied else stated
            cause = f"The trailer states a sum of {shown}, but the column {self._sum.outcome(stated)}."
            raise BadFile(cause, line, column, _RESEND)
