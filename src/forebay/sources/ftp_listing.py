"""Listing a folder on an FTP server, and reading the lines in which servers describe files."""

from __future__ import annotations

import ftplib
import re
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from forebay.sources.ftp_session import FtpSession, Truncated

Kind = Literal["file", "folder", "link", "other"]

# The usual form is tried first. With any word for a month, `1 daemon 4096` (owner, group and size) reads as a date.
_UNIX_IN_ENGLISH = re.compile(
    r"(?P<kind>[-dlbcpsD])[-\w]{9}\S?\s.*?(?P<size>\d+)\s+(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
    r"\s+\d{1,2}\s+(?:\d{1,2}:\d\d|\d{4}) (?P<name>.+)"
)
_UNIX = re.compile(
    r"(?P<kind>[-dlbcpsD])[-\w]{9}\S?\s.*?(?P<size>\d+)\s+"
    r"(?:(?:[^\d\s]\S*\s+\d{1,2}|\d{1,2}\.?\s+[^\d\s]\S*)\s+(?:\d{1,2}:\d\d|\d{4})|\d{4}-\d\d-\d\d \d\d:\d\d)"
    r" (?P<name>.+)"
)
_DOS = re.compile(r"\d+[-/]\d\d[-/]\d+\s+\d\d:\d\d\s?(?:[AP]M)?\s+(?:<(?P<kind>\w+)>\s+|(?P<size>\d+) )(?P<name>.+)")
_KINDS: dict[str | None, Kind] = {
    **dict.fromkeys(("file", "-", None), "file"),
    **dict.fromkeys(("dir", "cdir", "pdir", "d"), "folder"),
    **dict.fromkeys(("l", "junction", "symlink", "symlinkd", "os.unix=slink", "os.unix=symlink"), "link"),
}


class ListingLine(NamedTuple):
    name: str
    kind: Kind
    size: int | None = None
    mtime: float | None = None
    unique: str = ""


def list_folder(ftp: FtpSession) -> list[ListingLine]:
    """Every entry of the session's current folder. Raises OSError if the server will show only some."""
    try:
        return [*map(read_facts, ftp.lines("MLSD"))] if ftp.has_mlsd else _plain_listing(ftp)
    except Truncated as cut:
        # MLSD gives exact times, which saves asking for each one, so its lines are used as far as they go.
        exact = {line.name: line for line in map(read_facts, cut.lines)} if ftp.has_mlsd else {}
        return [exact.get(line.name, line) for line in _from_both_ends(ftp)]


def _plain_listing(ftp: FtpSession) -> list[ListingLine]:
    try:
        lines = ftp.lines("LIST -a")
    except (ftplib.error_perm, ftplib.error_temp):
        lines = []
    # A server that knows no options looks for a file called "-a".
    return _read_list(lines or ftp.lines("LIST"))


def _from_both_ends(ftp: FtpSession) -> list[ListingLine]:
    """List in the order of names and then in reverse. If the two parts meet, together they hold every entry.

    No other request reaches further: Pure-FTPd refuses every pattern in a folder of this size.
    """
    parts = []
    for command in ("LIST -a", "LIST -ar"):
        try:
            return _read_list(ftp.lines(command))
        except Truncated as cut:
            parts.append(_read_list(cut.lines))
    first, last = ([line.name for line in part if line.name not in (".", "..")] for part in parts)
    shared = len(set(first).intersection(last))
    if not shared or first[-shared:] != last[-shared:][::-1]:
        raise OSError(
            f"the server shows only {len(parts[0]):,} entries at a time, and the folder holds too many to list. "
            "Move older files into another folder, or have the limit raised (LimitRecursion in Pure-FTPd)"
        )
    return list({line.name: line for part in parts for line in part}.values())


def _read_list(lines: list[str]) -> list[ListingLine]:
    return [line for text in lines if (line := read_list_line(text))]


def read_facts(line: str) -> ListingLine:
    """A line of MLSD or MLST. The folder that is being listed and its parent are named `.`."""
    words, _, name = line.partition("; ")
    facts = {key.lower(): value for key, _, value in (fact.partition("=") for fact in words.split(";"))}
    kind = facts.get("type", "").lower().partition(":")[0]
    if not kind or not name or facts.get("size", "").lstrip().startswith("-"):
        raise ValueError(f"its listing has a line that cannot be read: {line!r}")
    return ListingLine(
        "." if kind in ("cdir", "pdir") else name,
        _KINDS.get(kind, "other"),
        int(facts["size"]) if "size" in facts else None,
        read_time(facts["modify"]) if "modify" in facts else None,
        facts.get("unique", ""),
    )


def read_list_line(line: str) -> ListingLine | None:
    """A line of LIST, in the style of Unix or DOS. Its time is left out, being coarse and in an unknown zone."""
    if re.fullmatch(r"total\s+\d+", line, re.IGNORECASE):
        return None
    if not (found := _UNIX_IN_ENGLISH.fullmatch(line) or _UNIX.fullmatch(line) or _DOS.fullmatch(line)):
        raise ValueError(f"it has no MLSD, and its listing is in neither the Unix nor the DOS style: {line!r}")
    kind = _KINDS.get(found["kind"] and found["kind"].lower(), "other")
    name = found["name"].partition(" -> ")[0] if kind == "link" else found["name"]
    return ListingLine(name, kind, int(found["size"] or 0))


def read_time(text: str) -> float:
    """`20310304101500`, in UTC. Fractions are dropped, as a server may give them in one answer and not in another."""
    try:
        month, day, hour, minute, second = (int(text[start : start + 2]) for start in range(4, 14, 2))
        return datetime(int(text[:4]), month, day, hour, minute, 59 if second == 60 else second, tzinfo=UTC).timestamp()
    except ValueError:
        raise ValueError(f"it gives a time that cannot be read: {text!r}") from None
