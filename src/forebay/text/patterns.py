"""Users' regexes and globs, read the same way wherever they occur."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable

_PIECE = re.compile(r"\\.|\[\^\]|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?<(?![=!])", re.DOTALL)
_REGEX_FAULTS = {
    "nothing to repeat": "a `*`, `+` or `?` has nothing before it to repeat. For the sign itself, put `\\` before it",
    "multiple repeat": "a `*`, `+` or `?` follows another. For the sign itself, put `\\` before it",
    "unterminated subpattern": "a `(` is not closed. For the bracket itself, write `\\(`",
    "unbalanced parenthesis": "a `)` closes nothing. For the bracket itself, write `\\)`",
    "unterminated character set": "a `[` is not closed. For the bracket itself, write `\\[`",
}


def compile_regex(pattern: str) -> re.Pattern[str]:
    """Python's syntax, plus `(?<name>...)`. Raises ValueError with a message for the user."""

    def translate(piece: re.Match[str]) -> str:
        if piece[0] == "[^]":
            raise ValueError("`[^]` does not mean any character here. Write `.`, or name what to exclude: `[^_]`")
        if named := re.fullmatch(r"\[.*(\[:[a-z]+:\])", piece[0]):
            raise ValueError(
                f"`{named[1]}` is no class of characters here. Write a range such as `[0-9]` or `[A-Za-z]`"
            )
        return "(?P<" if piece[0] == "(?<" else piece[0]

    try:
        return re.compile(_PIECE.sub(translate, pattern))
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"`{pattern}` is not a regex: {_regex_fault(pattern, error)}") from None


def _regex_fault(pattern: str, error: Exception) -> str:
    if re.match(r"\*|.*\*\*", pattern) and not re.search(r"[\\(\[^$+{|]", pattern):
        meant = re.sub(r"\*+", ".*", pattern.replace("**/", "*").replace(".", r"\.").replace("?", "."))
        return f"there, `*` repeats what stands before it, and `.*` is any text. Write `{meant}`"
    return next((words for sign, words in _REGEX_FAULTS.items() if sign in str(error)), str(error))


def compile_glob(glob: str) -> Callable[[str], bool]:
    """A test of relative paths, in any letter case: of the name alone, unless the glob has a `/`."""
    spellings = {glob, glob.replace("**/", "")}  # `**/` also stands for no folder at all
    match = re.compile("|".join(map(fnmatch.translate, spellings)), re.IGNORECASE).match
    if "/" in glob:
        return lambda path: match(path) is not None
    return lambda path: match(path.rpartition("/")[2]) is not None


REPORT_SUFFIX = ".forebay-report"  # Before `.html` or `.csv`, it marks a report on a file, which is never data.
_NEVER_DATA = re.compile(
    r"(?:^|/)(?:\.(?!\.?/)|__MACOSX/|_temporary/|(?:~\$[^/]*|_SUCCESS|Thumbs\.db|desktop\.ini)$)"
    r"|(?:\.(?:tmp|part|partial|filepart|crdownload)|_\$folder\$|/)$"
    rf"|{re.escape(REPORT_SUFFIX)}\.(?:html?|csv)$",
    re.IGNORECASE,
)
_PROSE = ("readme", "license", "licence")


def is_data(path: str, asked_for: bool = False) -> bool:
    """False for hidden, temporary and marker files, and for a README or LICENSE that no pattern `asked_for`."""
    if _NEVER_DATA.search(path):
        return False
    name = path.rpartition("/")[2].lower()
    # `licenses_20310304.csv` is a feed, and `LICENSE-MIT` is not.
    return asked_for or not name.startswith(_PROSE) or bool(re.search(r"\.(?:csv|tsv|json|parquet|avro|xls)", name))
