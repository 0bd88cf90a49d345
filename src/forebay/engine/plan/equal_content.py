"""What it means that a file has the same content as one that is loaded under another name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from forebay.engine.plan.versions import Verdict
from forebay.engine.values.fates import Original, Relation
from forebay.engine.values.results import Rows
from forebay.engine.values.rules import Rules
from forebay.model import FileEntry, Receipt, version_of
from forebay.model.mail import MailPath
from forebay.paths.names import date_in, stem

# What the source has at the original's path now. It is unknown if forebay itself takes files away.
Whereabouts = Literal["there", "changed", "gone", "unknown"]

_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d_]+|\d+")
_RANDOM_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}")
_COPY_SUFFIX = re.compile(r"(?: ?\(\d+\)|[ _-]+copy(?: ?\(?\d+\)?)?)+$", re.IGNORECASE)
_REPLY_OR_FORWARD = re.compile(r"^(?:(?:\[[^]]*\] ?)*(?:re|fwd?|aw|wg|tr|rv|sv|vs|enc|i|r) ?: ?)+", re.IGNORECASE)
_TIME_AFTER_DATE = re.compile(
    r"(?<!\d)(?:19|20|21)\d\d[-_.]?\d\d[-_.]?\d\d"
    r"(?:T(?P<hour>[01]\d|2[0-3])(?![-_.:h]?\d)"
    r"|[-_ T]?(?P<time>(?:[01]\d|2[0-3])(?:[-_.:h]?[0-5]\d){1,2})(?:\d{3})?(?!\d))"
)


@dataclass(frozen=True, slots=True)
class PathMeaning:
    """What a file's place says about which delivery it is."""

    connection: str
    path: str
    folder: str
    series: Mapping[str, str]  # Its date, its groups and the like. Files that differ in one are different deliveries

    @classmethod
    def of(cls, connection: str, path: str, date: str, groups: Mapping[str, str]) -> PathMeaning:
        if mail := MailPath.of(path):
            return cls._of_attachment(connection, path, mail, date, groups)
        folder, _, _ = path.rpartition("/")
        series = {"date": date, "time": _time_in(path)} | {f"group {name}": value for name, value in groups.items()}
        for depth, part in enumerate(folder.split("/")):
            key, is_partition, value = part.partition("=")
            series[f"partition {key}" if is_partition else f"folder {depth} {_NUMBER.sub('#', part)}"] = value or part
        return cls(connection, path, folder, {key: value for key, value in series.items() if value})

    @classmethod
    def _of_attachment(
        cls, connection: str, path: str, mail: MailPath, date: str, groups: Mapping[str, str]
    ) -> PathMeaning:
        """Each day's mail is a delivery. The same sender and subject count as the same folder, so a resend repeats."""
        subject = _REPLY_OR_FORWARD.sub("", mail.subject)
        series = {f"group {name}": value for name, value in groups.items() if value != mail.variables.get(name)}
        if date != mail.date or date_in(mail.name):  # The subject or a name says which day it is for.
            series |= {"date": date, "time": _time_in(mail.name) or _time_in(subject)}
        elif subject == mail.subject:  # The day on which a mail was passed on says nothing about its data.
            series["date"] = date
        folder = f"{mail.sender}/{subject}" if date_in(mail.name) else f"{mail.sender}/{subject}/{mail.date}"
        return cls(connection, path, folder, {key: value for key, value in series.items() if value})

    def is_another_delivery(self, other: PathMeaning) -> bool:
        return any(other.series.get(key, value) != value for key, value in self.series.items())


class Equal(NamedTuple):
    """A loaded file that has the content of one of a new file's parts."""

    receipt: Receipt
    file: PathMeaning  # The new one's
    original: PathMeaning
    whereabouts: Whereabouts


def originals(
    rows: Rows, verdict: Verdict, equals: Mapping[str, Sequence[Equal]], rules: Rules, now: float
) -> dict[str, Original]:
    """By table, for the parts that are no deliveries of their own."""
    found = {}
    for table, some in equals.items():
        related = _related(rows, verdict, some, rules, now)
        if best := min(related, key=lambda each: get_args(Relation).index(each.relation), default=None):
            found[table] = best
    if any(part.rows and table not in found for table, part in rows.parts.items()):
        # A file that differs in another part is no mere copy, which settles the doubt.
        return {table: each for table, each in found.items() if each.relation != "doubtful"}
    return found


def _related(rows: Rows, verdict: Verdict, equals: Sequence[Equal], rules: Rules, now: float) -> Iterator[Original]:
    candidate, receipts = rows.request.candidate, [equal.receipt for equal in equals]
    if candidate.key.path != candidate.entry.path:  # An earlier delivery, which some of its tables may still have
        itself = candidate.entry.path, version_of(candidate.entry.stamp), rows.version.digest
        if candidate.again and not (candidate.known and "lost" in candidate.known.detail):
            return
        yield from (Original("duplicate", r) for r in receipts if (r.path, version_of(r.stamp), r.digest) == itself)
        return
    begun = {(receipt.table, receipt.number) for receipt in verdict.begun}
    yield from (Original("duplicate", r) for r in receipts if (r.table, r.number) in begun)
    known = candidate.known
    was_judged = known and known.digest == rows.version.digest and known.status != "quarantined"
    if verdict.returns or verdict.begun or (candidate.again and was_judged):
        return
    for receipt, file, original, whereabouts in equals:
        if (receipt.pipeline, original.connection, original.path) == (candidate.pipeline, *candidate.key):
            continue  # `judge` has dealt with what came under its own name.
        same_stamp = could_be_renamed(entry := candidate.entry, FileEntry.from_stamp("", receipt.stamp))
        if entry.etag and whereabouts == "changed" and _may_be_a_backup(file, original):
            same_stamp = False
        found = relation(file, original, whereabouts, same_stamp, rules)
        if found == "new" and whereabouts == "gone" and same_stamp and not entry.etag:
            # Its name says something else now, as when a date is mended. Whole seconds may be equal by chance.
            found = "renamed" if entry.mtime % 1 and not rules.appends else "doubtful"
        if was_judged and known and known.detail.get("lost_rows") and known.detail["lost"] == receipt.table:
            is_sibling = receipt.pipeline == candidate.pipeline and file.path != original.path
            found = "new" if is_sibling and found in ("duplicate", "doubtful") else found  # As before the loss
        if found in ("renamed", "moved") or (found != "new" and rules.within_window(receipt.at, now)):
            yield Original(found, receipt)


def relation(
    file: PathMeaning, original: PathMeaning, whereabouts: Whereabouts, same_stamp: bool, rules: Rules
) -> Relation:
    """`same_stamp` says that the file looks as the original did, which a rename preserves and a copy does not."""
    if file.is_another_delivery(original):
        return "new"
    if whereabouts == "changed" and same_stamp and not rules.appends:
        return "renamed"
    if whereabouts in ("gone", "changed") and same_stamp:
        return "moved"
    if file.path == original.path or rules.duplicate_window is not None:
        return "duplicate"
    if whereabouts == "changed" and rules.on_change == "replace":
        return "doubtful"  # Its rows are about to go. It may be the old file, or a backup of what is being corrected.
    same_folder = (file.connection, file.folder) == (original.connection, original.folder)
    are_siblings = _are_siblings(file.path, original.path)
    if same_folder and rules.write != "append" and (are_siblings or not _may_be_a_backup(file, original)):
        return "new"  # It may put back what came in between, and a keyed table cannot get a row twice.
    return "duplicate" if same_folder and not are_siblings else "doubtful"


def could_be_renamed(entry: FileEntry, before: FileEntry) -> bool:
    """A bucket renames by copying, which gives a new time and may give a new ETag."""
    return entry.size == before.size and bool(entry.etag or round(entry.mtime * 1e6) == round(before.mtime * 1e6))


def _may_be_a_backup(file: PathMeaning, original: PathMeaning) -> bool:
    """By its name alone, which is all that a bucket leaves to go by."""
    return file.folder != original.folder or stem(original.path.rpartition("/")[2]) in file.path.rpartition("/")[2]


def _are_siblings(one: str, other: str) -> bool:
    """Whether the names may be those of two senders, as with `till_1` and `till_2`, or `sales_north` and `sales_south`.

    A copy's name is the original's with something added, as in `sales (1)`, or with another random id.
    """
    names = [_COPY_SUFFIX.sub("", stem(path.rpartition("/")[2])).casefold() for path in (one, other)]
    if names[0] != names[1] and _NUMBER.sub("#", names[0]) == _NUMBER.sub("#", names[1]):
        return True
    first, second = (set(_WORD.findall(_RANDOM_ID.sub("", name))) - {"copy"} for name in names)
    return bool(first - second and second - first)


def _time_in(path: str) -> str:
    """The time of day that follows a date. `_0001` is more likely a counter, so no time before 00:10 counts."""
    found = _TIME_AFTER_DATE.search(path)
    if not found:
        return ""
    digits = "".join(_NUMBER.findall(found["hour"] or found["time"]))
    return "" if digits.startswith("000") and int(digits) else digits.ljust(6, "0")
