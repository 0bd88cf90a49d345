"""What must hold of any document that is read: a clear refusal, or sound rows in order that make a table."""

from dataclasses import dataclass

from forebay.errors import BadFile, Misconfigured
from forebay.formats import Document, Parser, open_document
from forebay.model import Content
from forebay.model.options import FormatOptions, Limits
from forebay.schema import conform
from tests.schema.loading import Loaded, terms

LIMITS = Limits(record_bytes=4096, columns=100, json_depth=16)


@dataclass
class Outcome:
    parser: Parser
    rows: list
    lines: list
    rejects: list


def refusal(error):
    """None, once the message has proved to be a sentence that can be printed."""
    assert str(error).encode(errors="backslashreplace").rstrip(b"`\"'").endswith((b".", b"?")), str(error)


def values_of(column):
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):  # Python has no nanoseconds, and no year 10000.
        return list(column)


def read(data, name="file", **options):
    """The outcome, or None for a refusal."""
    try:
        (parser,) = open_document(Document(name, Content.of(data), FormatOptions(**options), LIMITS))
    except (BadFile, Misconfigured) as error:
        return refusal(error)
    return outcome_of(parser)


def outcome_of(parser):
    try:
        batches = list(parser.batches())
        table = Loaded()
        done = conform(lambda: batches, None, terms(max_bad_rows=1_000_000), table)
    except (BadFile, Misconfigured) as error:
        return refusal(error)
    for batch in batches:
        batch.data.validate(full=True)
        assert len(batch.lines) == batch.data.num_rows
    lines = [line for batch in batches for line in batch.lines.to_pylist()]
    rejects = [reject for batch in batches for reject in batch.rejects]
    assert lines == sorted(lines) and all(reject.reason for reject in rejects)
    assert done.rows + done.rejected == len(lines) + len(rejects)
    if done.contract:
        assert len(table.table(done.contract)) == done.rows
    rows = [row for batch in batches for row in zip(*map(values_of, batch.data.columns), strict=True)]
    return Outcome(parser, rows, lines, rejects)
