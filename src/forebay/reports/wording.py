"""Says what is wrong in words for a file's sender, who knows neither forebay nor its settings."""

from __future__ import annotations

import re
from functools import lru_cache

from forebay.model.content import CellFault
from forebay.reports.checks import FileCheck
from forebay.reports.faults import Problem
from forebay.text.wording import counted

WHOLE_FILE = Problem("file", "The file as a whole")
INCOMPLETE = "The check ended early, so there may be more problems than are listed here."
UNREAD = "The cause lies with the receiver, and not with the file."

_TITLES = {
    "type": "Wrong kind of value",
    "required": "Missing value",
    "unique": "Repeated value",
    "one_of": "Unknown value",
    "min": "Value too low",
    "max": "Value too high",
    "pattern": "Value in the wrong form",
    "length": "Value too long",
    "check": "Row that breaks a rule",
}
_TYPES = {
    "smallint": "a whole number",
    "integer": "a whole number",
    "bigint": "a whole number",
    "decimal": "a number",
    "double": "a number",
    "float": "a number",
    "boolean": "true or false",
    "date": "a date",
    "time": "a time of day",
    "timestamp": "a date and time, without a time zone",
    "timestamptz": "a date and time, with its offset from UTC",
    "text": "text",
}
_WRONG_WIDTH = re.compile(r"The row has (?:over )?(?P<count>[\d,]+) cells?, but .* (?P<width>\d[\d,]*)\.")

# Text in double quotes comes from a file. Each pattern below steps over it, so that it stays as it is.
_QUOTED = r'"[^"]*"'
_SETTING = r"`|\b(?:format|limits|schema|control|pgp)\.[a-z_]+|(?<!\w)--[a-z]|\b(?:forebay|retry|target|[Dd]eclare)\b"
_SENTENCE = re.compile(rf"(?:{_QUOTED}|.)+?(?:\.(?= )|$)", re.DOTALL)
_PLAIN_WORDS = {
    r" \((?:`[^`]*`|(?:format|limits|schema|control)\.[a-z_.]+)\)": "",
    r", and forebay did not make the table": "",
    r"which the table lacks": "which is not among the agreed columns",
    r"The contract is strict, and": "The columns must be the agreed ones, and",
    r"another table's file": "another kind of file",
    r"among the table's": "among the expected",
    r"that forebay knows": "that can be read",
    r"The table requires a value": "The cell is empty",
    r"\bthe target\b": "the receiver's database",
    r"\bis not an integer": "is not a whole number",
    r"does not fit \w+(?:\([\d,]+\))? unchanged": "has more digits or detail than the column can hold",
    r"the trailer of format\.trailer": "the agreed trailer line",
    r"the header record of format\.header_record": "the agreed header line",
    r"that the pipeline's `[a-z_.]+` describes": "that was agreed",
    r"`write\.keep_versions`|`keep_versions`": "the time for which files can be changed",
    r"^forebay cannot write": "The receiver cannot store",
    r"format\.widths adds up to": "the agreed widths add up to",
    r", and `pgp\.signed_by` lets no other file in": "",
    r"(?:a|the) key in `pgp\.\w+`": "the agreed key",
    r"`members: (?:\"[^\"]*\")`": "the expected names",
    r"`[a-z_]+(?:\.[a-z_]+)*`": "the agreed layout",
}
_JARGON = re.compile("|".join([*(f"({pattern})" for pattern in _PLAIN_WORDS), _QUOTED]))
_REPLACEMENTS = list(_PLAIN_WORDS.values())


def for_sender(reason: str) -> str:
    """A reason, reworded for the sender. Advice that names one of forebay's settings is left out."""
    cause, *advice = _SENTENCE.findall(reason) or [""]
    useful = [each for each in advice if not re.search(_SETTING, re.sub(_QUOTED, "", each))]
    return _JARGON.sub(_plain_words, "".join([cause, *useful]))


def _plain_words(found: re.Match[str]) -> str:
    return _REPLACEMENTS[found.lastindex - 1] if found.lastindex else found[0]


def cell_problem(fault: CellFault, heading: str) -> Problem:
    return _cell_problem(fault.kind, heading, fault.expected, fault.type)


@lru_cache(maxsize=1024)
def _cell_problem(kind: str, heading: str, expected: str, column_type: str) -> Problem:
    if kind == "type" and not expected:
        expected = _TYPES.get(column_type.partition("(")[0], "a value like those in earlier files")
    if kind == "check":
        name, colon, condition = expected.partition(": ")
        expected = f"{name.replace('_', ' ')} ({condition})" if colon else expected
    return Problem(kind, _TITLES.get(kind, "Value that is not allowed"), heading, expected)


def row_problem(reason: str, heading: str) -> Problem:
    """For a record that could not be split into the right cells."""
    if not (found := _WRONG_WIDTH.match(reason)):
        return Problem("row", "Cell that cannot be read" if heading else "Row that cannot be read", heading)
    count, width = (int(found[name].replace(",", "")) for name in ("count", "width"))
    title = "Row with too few cells" if count < width else "Row with too many cells"
    return Problem("row", title, "", f"{counted(width, 'cell')} in every row")


def verdict(file: FileCheck) -> tuple[str, str]:
    """The result in a few words, and what follows from it."""
    if file.outcome == "fail":
        return "The file could not be checked.", UNREAD
    if not file.faults and file.outcome == "wait":
        return "No problems were found, but the file cannot be accepted yet.", for_sender(file.reason)
    if not file.faults:
        return "No problems were found.", f"The file has {counted(file.good_rows, 'row')}." if file.good_rows else ""
    found = f"It has {counted(len(file.faults), 'problem')}"
    if file.bad_rows:
        rows = f"{file.bad_rows:,} of its {counted(file.good_rows + file.bad_rows, 'row')}"
        rows = rows if file.complete else counted(file.bad_rows, "row")
        in_rows_only = all(problem.kind != "file" for problem, _ in file.faults.problems())
        found += f", in {rows}" if in_rows_only else f", which include those in {rows}"
    if file.outcome == "quarantine":
        return "The file cannot be accepted.", f"{found}. Please send the whole file again once it is corrected."
    return "Some rows cannot be accepted.", f"{found}. The other rows are fine."


def visible(text: str) -> str:
    """Spell out characters that are invisible or reverse the text, since they may well be the fault."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
