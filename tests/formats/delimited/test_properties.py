import random
from dataclasses import replace

import pytest

from forebay.formats import text
from forebay.formats.delimited import DelimitedParser, reader
from forebay.formats.delimited.fast import read_fast
from forebay.formats.delimited.layout import RowLayout
from forebay.formats.delimited.records import TextDialect
from forebay.formats.delimited.strict import read_strictly
from forebay.formats.left_out import LeftOut
from forebay.formats.text import Chunk, count_line_ends
from tests.formats.delimited.reading import document, read, rows_of

DELIMITERS = [",", ";", "\t", "|", " ", ":", ", ", "||", "~|~", "§"]
PIECES = ["oak", "Müller", "7", "2.5", "1,5", " ", ",", ";", "|", "\t", '"', "'", "\\", "\n", "\r\n", "\r", "#", "単"]


def written(cell, delimiter, quote, escape, always):
    if not always and not any(mark in cell for mark in (*delimiter, quote, escape or quote, "\r", "\n", '"')):
        return cell
    inside = cell.replace(escape, escape * 2) if escape else cell
    return quote + inside.replace(quote, (escape or quote) + quote) + quote


def random_table(rng):
    names = rng.sample(["id", "name", "amount", "Größe", "note", "day"], rng.randint(2, 5))
    rows = [
        [str(number), *("".join(rng.choices(PIECES, k=rng.randint(0, 3))) for _ in names[1:])]
        for number in range(rng.randint(1, 25))
    ]
    return names, rows


def file_of(rng, names, rows, delimiter, quote='"', escape=""):
    always, end = rng.random() < 0.4 or quote == "'", rng.choice(["\n", "\r\n", "\r"])
    lines = [delimiter.join(written(cell, delimiter, quote, escape, always) for cell in row) for row in [names, *rows]]
    return end.join(lines) + rng.choice(["", end])


def test_any_table_reads_back_in_the_dialect_it_was_written_in():
    rng = random.Random(1)
    for _ in range(600):
        table = random_table(rng)
        marks = {"delimiter": rng.choice(DELIMITERS), "quote": rng.choice("\"'"), "escape": rng.choice(["", "\\"])}
        content, encoding = file_of(rng, *table, **marks), rng.choice(["utf-8", "utf-8-sig", "utf-16"])
        found = read(content.encode(encoding), encoding=encoding, **marks)
        assert (found.table, found.rejects) == (table, []), (content, marks)


def test_any_table_reads_back_with_no_settings():
    rng = random.Random(2)
    for _ in range(600):
        table = random_table(rng)
        content = file_of(rng, *table, rng.choice([",", ";", "\t", "|", ", ", "||", "~|~"]), rng.choice('""\''))
        found = read(content)
        assert (found.table, found.rejects) == (table, []), (content, found.parser.dialect)


def random_layout(rng):
    delimiter = rng.choice(DELIMITERS)
    aligned = delimiter == " " and rng.random() < 0.5
    dialect = TextDialect(
        delimiter, rng.choice(['"', '"', "'", ""]), rng.choice(["", "", "\\"]), rng.random() < 0.7, aligned
    )
    width, spare = rng.randint(1, 3), rng.choice([0, 0, 1])
    return RowLayout(dialect, ["a", "b", "c"][:width], width, spare, width + spare, multiline=False)


def random_text(rng, layout, rows, damage):
    """Rows in the layout, with stray characters put in and others taken out."""
    dialect = layout.dialect
    lines = []
    for _ in range(rows):
        cells = ["".join(rng.choices(PIECES, k=rng.randint(0, 2))) for _ in range(layout.width)]
        cells = rng.choices([cells, layout.names, [""] * layout.width], [8, 1, 1])[0] + [""] * layout.spare
        quoted = [
            written(cell, dialect.delimiter, dialect.quote or '"', dialect.escape, rng.random() < 0.2) for cell in cells
        ]
        lines.append(dialect.delimiter.join(quoted) + rng.choice(["\n", "\n", "\r\n", "\r", "\n\n"]))
    content = "".join(lines)
    for _ in range(damage):
        at = rng.randint(0, len(content))
        stray = rng.choice([*PIECES, '"', '"', "", "\0", "\ufeff", "\x1f", dialect.delimiter])
        content = content[:at] + stray + content[at + rng.randint(0, 1) :]
    return (content.rstrip("\r\n") if rng.random() < 0.2 else content).encode() or b"x"


def plainly(reading):
    batch = reading.batch
    return rows_of(batch), batch.lines.to_pylist(), list(batch.rejects), [*reading.blank], reading.headers, reading.rest


def test_the_fast_reader_agrees_with_the_strict_one_or_declines():
    rng, accepted = random.Random(3), 0
    for _ in range(6000):
        layout = random_layout(rng)
        data = random_text(rng, layout, rng.randint(1, 3), rng.randint(0, 2))
        chunk = Chunk(data, 5, count_line_ends(data))
        if fast := read_fast(chunk, layout):
            accepted += 1
            assert plainly(fast) == plainly(read_strictly(chunk, layout, 1 << 20)), (data, layout)
    assert accepted > 1500


@pytest.mark.parametrize("size", [1, 9, 60, 400])
def test_where_the_chunks_are_cut_changes_nothing(monkeypatch, size):
    monkeypatch.setattr(reader, "STRICT_BYTES", 20)
    rng = random.Random(size)
    for _ in range(150):
        layout = random_layout(rng)
        layout = replace(layout, multiline=bool(layout.dialect.quote) and rng.random() < 0.5)
        data = b"x\n" + random_text(rng, layout, 20, rng.randint(0, 4))
        whole = read_strictly(Chunk(data, 1, count_line_ends(data)), layout, 1 << 20, last=True).batch
        batches = list(reader.read_batches(text.chunks(document(data), "utf-8", size), layout, 1 << 20, LeftOut()))
        assert [row for batch in batches for row in rows_of(batch)] == rows_of(whole), (data, layout)
        assert [line for batch in batches for line in batch.lines.to_pylist()] == whole.lines.to_pylist()
        assert [reject for batch in batches for reject in batch.rejects] == whole.rejects, (data, layout)


ODDITIES = [
    "\n",
    "id,say\n",
    "Total,1\n",
    '1,"open\n',
    '2",x\n',
    "1\n",
    "1,2,\n",
    "'a','b'\n",
    "\x1a",
    '3,9"\n',
    "a;b,c\n",
]


def test_files_read_together_read_as_they_do_alone():
    rng, accepted = random.Random(4), 0
    for _ in range(700):
        files = []
        for _ in range(rng.randint(1, 4)):
            cells = (
                "".join(rng.choices(PIECES, k=rng.randint(0, 2))) for _ in range(rng.randint(rng.random() < 0.95, 3))
            )
            body = "".join(f"{rng.choice('1x')},{written(cell, ',', chr(34), '', False)}\n" for cell in cells)
            body += rng.choice(ODDITIES) if rng.random() < 0.15 else ""
            files.append(("id,say\n" + (body.rstrip("\n") if rng.random() < 0.2 else body)).encode())
        parser = DelimitedParser(document(files[0]))
        if together := parser.read_alike(files):
            accepted += 1
            (batch, counts), alone = together, [read(file) for file in files]
            assert rows_of(batch) == [row for each in alone for row in each.rows], files
            assert batch.lines.to_pylist() == [line for each in alone for line in each.lines]
            assert counts == [len(each.rows) for each in alone] and all(counts)
            for each in alone:
                assert (each.parser.dialect, each.parser.names) == (parser.dialect, parser.names), files
                assert (each.rejects, each.parser.notes) == ([], parser.alike_notes), files
    assert accepted > 60


@pytest.mark.parametrize(
    "others",
    [
        [b'id,say\n2,"b\n', b'id,say\nc"\n3,d\n'],
        [b"id,say\n,kg\n1,2\n3,4\n"],
        [b"say,id\na,1\n"],
        [b"id,say\n1,\xe9\n"],
    ],
    ids=["a quote closed by the next file", "units", "another header", "another encoding"],
)
def test_files_that_would_read_otherwise_alone_are_declined(others):
    files = [b"id,say\n1,a\n", *others]
    assert DelimitedParser(document(files[0])).read_alike(files) is None
