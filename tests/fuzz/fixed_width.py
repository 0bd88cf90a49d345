"""Fixed-width text, header records and trailers. The first byte picks the settings."""

from decimal import Decimal
from itertools import accumulate, pairwise

from forebay.control.totals import open_with_records
from forebay.errors import BadFile, Misconfigured
from forebay.formats import Document
from forebay.model import Content
from forebay.model.options import FormatOptions, Trailer
from tests.fuzz.outcome import LIMITS, outcome_of, refusal
from tests.schema.loading import terms

WIDTHS, HEADER = (3, 6, 5), r"H(?<day>\d{8})(?<bank>.*)"
TRAILER = Trailer(r"T(?<rows>[^ ]*) (?<sum>.*)", "column_3")
SETTINGS = [
    {"widths": WIDTHS},
    {"widths": WIDTHS, "header": False, "header_record": HEADER, "trailer": TRAILER},
    {"widths": WIDTHS, "short_rows": "pad", "skip_footer": 1},
    {"type": "fixed_width"},
    {"header_record": HEADER, "trailer": Trailer(TRAILER.regex, "n", "lines", implied_decimals=2)},
]
SEEDS = [
    b"\0Stock report\n\nid name  n    \n1  Ann   1.50 \n2  Bob   2.50 \n   Total 4.00 \n\nNote: in kg.\n",
    "\0001  Zoë   1,5\r\n2  Bob   2,5\r\n\x1a".encode(),
    b"\1H20310304North  \n001Ann   00150\n002Bob   00250\nT002 400\n",
    b"\2id name  n\n1  Ann\n\fid name  n\n2  Bob   2\nend\n",
    b"\3id  name   n\n--- ------ ---\n1   Ann    1.5\n2\t   2.5\n\n(2 rows affected)\n",
    b'\4H20310304\nid,n\n1,"1,001.50"\n2,-2.25\nT5 99925\n',
]


def check_cells(lines, found):
    """Each row is its line cut at the widths, and no line goes missing without a word."""
    spans = list(pairwise(accumulate(WIDTHS, initial=0)))
    for line, row in zip(found.lines, found.rows, strict=True):
        assert row[:3] == tuple(lines[line - 1][start:end].strip(" ") for start, end in spans)
    missing = sum(bool(line.strip()) for line in lines) - len(found.lines) - len(found.rejects)
    assert missing <= found.parser._top.first_row or found.parser.notes


def check_totals(lines, found):
    count, _, total = next(line for line in reversed(lines) if line.strip())[1:].partition(" ")
    assert not count.isdigit() or int(count) == len(found.lines) + len(found.rejects)
    cells = [row[2] for row in found.rows]
    if not found.rejects and all(map(str.isdigit, [total, *cells])):
        assert sum(map(Decimal, cells)) == Decimal(total)


def check(data):
    options, content = FormatOptions(**SETTINGS[data[0] % len(SETTINGS) if data else 0]), data[1:]
    try:
        (parser,) = open_with_records(Document("file", Content.of(content), options, LIMITS), None, terms())
    except (BadFile, Misconfigured) as error:
        return refusal(error)
    found = outcome_of(parser)
    if found and options.widths and content.isascii() and not set(content) & {0, 0x1A}:
        lines = [line.decode() for line in content.splitlines()]
        check_cells(lines, found)
        if options.trailer:
            check_totals(lines, found)
    return bool(found)
