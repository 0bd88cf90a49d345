"""Which delimiter, quote and escape a sample is written with: each candidate is tried, and the tidiest table wins."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from forebay.formats.delimited.frames import framed_dialect
from forebay.formats.delimited.records import AFTER_QUOTE, MOST_CELLS, UNCLOSED, Record, TextDialect, scan
from forebay.formats.table.cells import are_names, is_caption, kind
from forebay.formats.table.header import Verdict, judge
from forebay.model.options import FormatOptions

COMMON = ",;\t|"
_RARE = " :#~^\x01\x1f§¦þ"
_RECORDS, _CELLS, _WIDE_RECORDS = 120, 1500, 25
_COMMENTS = re.compile(r"(?:#[^\r\n]*+[\r\n]++(?=.)|[\r\n]++)*+")
_LOOK_AHEAD = 64 << 10
_MARKS = r"[|~^;:#*@$!,\t]"
_RUN = re.compile(rf"{_MARKS}{{2,6}}")
_WHOLE_LINE = re.compile(r"^q+\n", re.MULTILINE)  # Where `q` stands for quoted text
_QUOTED = re.compile(r'"[^"]*"')
# What is left in a cell when the line was split in the wrong place. A comma in prose or in a number is no such sign.
_DEBRIS = re.compile(r'[\t|"]|;(?! )|,(?! )|^[~^]|[~^]$')
_NUMBERS = re.compile(r"[-+$€£]?\d[\d.]*(?:,\d{3})*(?:[.,]\d+)?(?:[eE][-+]?\d+)? ?[%€]?")


@dataclass(frozen=True)
class TextSample:
    """The first lines of a file. The table is looked for from `start` on, which is on `line`."""

    text: str
    whole: bool
    start: int = 0
    line: int = 1
    most_cells: int = MOST_CELLS

    def records(self, dialect: TextDialect) -> list[Record]:
        """The first records that are not blank. Comments at the top do not use up the allowance."""
        found: list[Record] = []
        comments = cells = 0
        for record in scan(self.text, replace(dialect, most_cells=self.most_cells), self.line, self.start):
            if record.fault == UNCLOSED and found and not self.whole:
                break
            if record.blank:
                continue
            found.append(record)
            if comments + 1 == len(found) and self.text.startswith("#", record.start):
                comments += 1
                continue
            cells += len(record.cells)
            if len(found) - comments >= (_RECORDS if cells < _CELLS else _WIDE_RECORDS):
                break
        return found


class _DialectTrial:
    """The sample as one dialect reads it."""

    def __init__(self, sample: TextSample, dialect: TextDialect) -> None:
        self.dialect, self.all = dialect, sample.records(dialect)
        first = next((at for at, row in enumerate(self.all) if not sample.text.startswith("#", row.start)), 0)
        self.records = self.all[first:]
        widths = Counter(len(record.cells) for record in self.records if len(record.cells) > 1)
        self.width = max(widths, key=lambda width: (widths[width], width), default=1)
        self.table = [record for record in self.records if len(record.cells) == self.width]
        self.split = widths.total()
        self.titles = self.records.index(self.table[0]) if self.table else 0
        self.faults = sum(1 for record in self.records if record.fault)
        self.quoted = sum(1 for record in self.records if record.quoted)

    @property
    def sound(self) -> float:
        """The share of records that have the usual width and no broken quote."""
        return sum(not record.fault for record in self.table) / max(1, len(self.records))

    def evenness(self) -> float:
        """1 when every record has the same width. A title costs less than a ragged row, and that less than no split."""
        titles = self.titles if len(self.table) > 1 else 0
        ragged = sum(len(record.cells) > 1 for record in self.records[titles:]) - len(self.table)
        return (len(self.table) + 0.6 * ragged + 0.6 * titles) / len(self.records)

    def tidiness(self) -> float:
        """The share of cells that show no sign of a wrong split."""
        rows = self.records[:: 1 + len(self.records) // 25]
        return sum(map(_tidiness, rows)) / len(rows)

    def verdict(self) -> Verdict:
        return judge(self.table[0].cells, [record.cells for record in self.table[1:]])


def _tidiness(record: Record) -> float:
    cells = [cell for at, cell in enumerate(record.cells[:60]) if at not in record.quoted]
    untidy = sum(1 for cell in cells if _DEBRIS.search(cell) and not _NUMBERS.fullmatch(cell.strip()))
    return (1 - untidy / min(60, len(record.cells))) * (0.6 if record.fault else 1)


def plain_delimiter(first_line: str) -> str | None:
    """The delimiter of a line that can only be a header. If the rows below agree with it, nothing else is tried."""
    bare = _QUOTED.sub("q", first_line)
    found = [mark for mark in COMMON if mark in bare]
    if len(found) != 1 or _RUN.search(bare) or bare.count(found[0]) == bare.count(found[0] + " ") or bare[0] == "#":
        return None
    record = next(scan(first_line, TextDialect(found[0])))
    plain = not record.fault and are_names(record.cells) and not is_caption(record.cells)
    return found[0] if plain else None


def sniff(sample: TextSample, options: FormatOptions, usual: Mapping[str, Any]) -> tuple[TextDialect, list[Record]]:
    """The dialect, and the sample's records in it."""
    framed = framed_dialect(sample.text, sample.start)
    if framed and options.delimiter in (None, framed.delimiter) and not options.quote and not options.escape:
        return framed, sample.records(framed)
    quote = '"' if options.quote is None else options.quote
    given = TextDialect(
        options.delimiter or ",", quote, "" if options.escape in (None, quote) else options.escape or ""
    )
    trial = _with_marks(sample, given, options) if options.delimiter else _best(sample, given, options, usual)
    quote, delimiter = trial.dialect.quote, trial.dialect.delimiter
    # Under `, ` a quoted cell that lacks its space must show as a fault, or it would be split at its own comma.
    unspaced = delimiter.strip(" ") not in ("", delimiter) and (
        not trial.faults or delimiter.strip(" ") + quote in sample.text
    )
    if trial.quoted or not quote or unspaced or trial.dialect.wrapped:
        return trial.dialect, trial.all
    dialect = replace(trial.dialect, quoting=False)
    return dialect, sample.records(dialect) if trial.faults else trial.all


def _best(sample: TextSample, given: TextDialect, options: FormatOptions, usual: Mapping[str, Any]) -> _DialectTrial:
    def tried(delimiter: str) -> _DialectTrial:
        return _with_marks(sample, replace(given, delimiter=delimiter), options)

    comments = _COMMENTS.match(sample.text, sample.start)
    top = comments.end() if comments else sample.start
    lines = sample.text[top : top + _LOOK_AHEAD].replace("\r", "\n")
    if (plain := plain_delimiter(lines.partition("\n")[0])) and (trial := tried(plain)).sound == 1:
        return trial
    bare = _QUOTED.sub("q", lines)
    if wrapped := _wrapped(sample, given, bare):
        return wrapped
    runs = [run for run in _runs(bare, usual) if not given.quote or given.quote not in run]
    for run in runs:
        if _is_a_delimiter(trial := tried(run)):
            return _with_padding(sample, trial, options)
    best, best_score = None, 0.0
    for mark in dict.fromkeys((*COMMON, usual.get("delimiter", ",").strip(" ") or " ", *_RARE)):
        if mark in lines and mark not in (given.quote, given.escape) and not (mark in _RARE and best_score > 0.84):
            trial = tried(mark)
            if (score := _score(trial, usual)) > best_score:
                best, best_score = trial, score
    if best and not _is_one_column(best):
        return _with_padding(sample, best, options)
    return tried(_idle_delimiter(bare, usual))


def _wrapped(sample: TextSample, given: TextDialect, bare: str) -> _DialectTrial | None:
    """The table inside lines that are quoted whole, if it has a header and is even throughout."""
    if given.quote != '"' or not _WHOLE_LINE.search(bare):
        return None
    trials = (_DialectTrial(sample, replace(given, delimiter=mark, wrapped=True)) for mark in ",;")
    return next((each for each in trials if each.sound == 1 and each.width > 2 and each.verdict() == "header"), None)


def _runs(bare: str, usual: Mapping[str, Any]) -> Iterator[str]:
    """Runs of punctuation whose marks are seen mostly in that run. Those of commas or tabs are empty cells."""
    counts = Counter(_RUN.findall(bare))
    for run in dict.fromkeys(_shortest_repeat(run) for run, _ in counts.most_common(3)):
        rest = bare.replace(run, "")
        if set(run) not in ({","}, {"\t"}, {usual.get("delimiter")}) and min(map(rest.count, run)) < bare.count(run):
            yield run


def _shortest_repeat(run: str) -> str:
    """`||` for `||||`, which has an empty cell in it."""
    half = run[: len(run) // 2]
    return half if len(half) > 1 and run == half * 2 else run


def _is_a_delimiter(trial: _DialectTrial) -> bool:
    """Whether a run splits the rows evenly and leaves none of its marks in the first. `1;;3` has an empty cell."""
    run = trial.dialect.delimiter
    if trial.width == 1 or trial.evenness() < 0.75 or (trial.titles and len(trial.table) == 1):
        return False
    first = trial.table[0]
    if any(
        mark in cell for at, cell in enumerate(first.cells) if at not in first.quoted for mark in set(run) & set(COMMON)
    ):
        return False
    if not any(mark in run for mark in COMMON) and (trial.tidiness() < 0.8 or _is_one_column(trial)):
        return False
    return (
        len(set(run)) > 1 or run[0] not in COMMON or (all(first.cells) and (trial.width > 2 or are_names(first.cells)))
    )


def _score(trial: _DialectTrial, usual: Mapping[str, Any]) -> float:
    delimiter = trial.dialect.delimiter
    if trial.width == 1:
        return 0
    score = trial.evenness() * (0.3 + 0.7 * trial.tidiness())
    if delimiter == (usual.get("delimiter") or "").strip(" ") or delimiter == usual.get("delimiter"):
        return score * 1.05
    if delimiter in _RARE:
        return score * 0.8 if _is_believable(trial) else 0
    rows = trial.table[:25]
    # Commas that all sit in prose, or between digits beside another delimiter, lose a close call.
    if delimiter in ",;" and all(cell.startswith(" ") for row in rows for cell in row.cells[1:]):
        score *= 0.95
    return score * (1.02 if delimiter == "\t" else 1)


def _is_believable(trial: _DialectTrial) -> bool:
    """Spaces and colons are in ordinary text too, so they need more than even rows to pass for delimiters."""
    delimiter, rows = trial.dialect.delimiter, trial.table[:25]
    if trial.records[0].quoted and trial.quoted * 2 > len(trial.records) and not trial.faults:
        return True
    if sum(kind(delimiter.join(row.cells)) != "word" for row in rows) * 2 >= len(rows) and trial.verdict() != "header":
        return False
    cells = [cell for row in rows for cell in row.cells]
    numeric = sum(kind(cell) == "number" for cell in cells) / len(cells)
    if numeric > 0.6 and len(rows) > 1:
        return len(trial.table) >= 0.9 * (len(trial.records) - trial.titles)
    if trial.titles or len(trial.table) < 0.9 * len(trial.records):
        return False
    if delimiter not in " :":
        return len(rows) > 1 or trial.width > 2
    return trial.verdict() == "header" or (trial.width > 2 and len(rows) > 2)


def _is_one_column(trial: _DialectTrial) -> bool:
    """Whether the delimiter is better taken as part of the values."""
    if len(trial.records[0].cells) > 1:
        return False
    if len(trial.table) > 1 and trial.verdict() == "header":
        return False
    if trial.split * 2 < len(trial.records) and len(trial.table) < 0.9 * (len(trial.records) - trial.titles):
        return True
    if len(trial.table) == 1:
        return trial.split == 1 and not (trial.width > 2 and are_names(trial.table[0].cells))
    first, second = trial.records[:2]
    under_a_name = trial.titles == 1 and second.line == first.line + 1 and not first.cells[0].startswith("#")
    ragged = trial.split < len(trial.records) - trial.titles
    if trial.dialect.delimiter != ",":
        return under_a_name and (ragged or first.cells[0].islower()) and not trial.quoted
    return (under_a_name or ragged) and all(map(_is_one_value, trial.records))


def _is_one_value(record: Record) -> bool:
    prose = not record.quoted and all(cell.startswith(" ") for cell in record.cells[1:])
    return prose or bool(_NUMBERS.fullmatch(",".join(record.cells)))


def _idle_delimiter(bare: str, usual: Mapping[str, Any]) -> str:
    """For a file of one column. A comma that is in no prose and in few numbers stays one, and makes its row bad."""
    lines = [line for line in bare.split("\n") if line and not line.startswith("#")]
    split = [line for line in lines if "," in line]
    prose = all(line.count(",") == line.count(", ") or re.fullmatch(r"\S*\d,\d{3}(\.\d+)?", line) for line in split)
    numbers = len(split) * 3 >= len(lines) and all(map(_NUMBERS.fullmatch, split))
    if split and not prose and not numbers:
        return ","
    return next((mark for mark in (usual.get("delimiter") or ",", *COMMON) if mark not in bare), "\x1f")


def _with_marks(sample: TextSample, dialect: TextDialect, options: FormatOptions) -> _DialectTrial:
    """The delimiter with the quote and escape that suit it. Each must earn its place against the ordinary ones."""
    trial = _DialectTrial(sample, dialect)
    delimiter, text = dialect.delimiter, sample.text
    if delimiter == " " and re.search(r"  |^ | $", text, re.MULTILINE):
        aligned = _DialectTrial(sample, replace(dialect, aligned=True))
        trial = aligned if aligned.sound >= trial.sound and aligned.width > 1 else trial
    if options.quote is None and "'" in text and re.search(rf"(?:^|\r|{re.escape(delimiter)}) *'", text, re.MULTILINE):
        single = _DialectTrial(sample, replace(trial.dialect, quote="'"))
        throughout = single.quoted * 2 >= len(single.records) and single.quoted > max(
            trial.quoted, len(single.records) > 1
        )
        if single.quoted and (single.sound > trial.sound or (throughout and single.sound >= 0.75 * trial.sound)):
            trial = single
    if options.escape is None and trial.sound < 1 and "\\" in text:
        escaped = _DialectTrial(sample, replace(trial.dialect, escape="\\"))
        trial = escaped if escaped.sound > trial.sound and escaped.faults <= trial.faults else trial
    if options.quote is None and not trial.quoted and _quotes_are_text(trial):
        bare = _DialectTrial(sample, replace(trial.dialect, quote=""))
        trial = bare if bare.sound == 1 else trial
    return trial


def _quotes_are_text(trial: _DialectTrial) -> bool:
    """Whether cells go on after a quoted word, as in `"Blue" Train`. Once only may be a slip, except in TSV."""
    broken = [record for record in trial.records if record.fault in (AFTER_QUOTE, UNCLOSED)]
    paired = all(cell.count('"') % 2 == 0 for record in broken for cell in record.cells if cell.startswith('"'))
    return paired and len(broken) >= (1 if trial.dialect.delimiter == "\t" else 2)


def _with_padding(sample: TextSample, trial: _DialectTrial, options: FormatOptions) -> _DialectTrial:
    """A space beside every delimiter is part of it."""
    mark = trial.dialect.delimiter
    bare = _QUOTED.sub("\0", "\n".join(sample.text[row.start : row.end].rstrip("\r\n") for row in trial.table))
    for padded in (f" {mark} ", f"{mark} "):
        if mark != " " and padded in bare.partition("\n")[0] and bare.count(padded) * 2 > bare.count(mark):
            # Some writers leave the space out at the end of a line, or before a quote.
            spaced = re.sub(rf"{re.escape(padded.rstrip())}(?: |$|\0)", "", bare, flags=re.MULTILINE)
            if mark not in spaced:
                return _with_marks(sample, replace(trial.dialect, delimiter=padded), options)
    return trial
