"""Seeded inputs: orders of twelve columns, in each shape that is timed. Each is a folder, made when first wanted."""

import gzip
import io
import json
import os
import shutil
import tarfile
import zipfile
from itertools import islice

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

HEADER = "order_id,customer_id,quantity,amount,discount,weight,order_date,created_at,is_gift,status,note,zip_code\n"
GERMAN_HEADER = "Nr;Kunde;Menge;Betrag;Rabatt;Gewicht;Datum;Gebucht am;Geschenk;Status;Bemerkung;PLZ\r\n"
GERMAN_STATUS = ["neu", "bezahlt", "versandt", "zugestellt", "zurück", "storniert"]
GERMAN_NOTES = ['"Vor die Tür legen; zweimal läuten #', '"Kunde sagt ""eilig"" #', '"Café Müller, 2. Stock #']
STATUS = ["new", "paid", "shipped", "delivered", "returned", "cancelled"]
NOTES = [
    '"Leave at door, ring twice #',
    '"Customer said ""urgent"", call first #',
    '"Standard delivery #',
    '"Café Müller, 2nd floor #',
    '"24"" monitor, fragile #',
]
AGENTS = ["Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0", "curl/8.5.0", "feed-reader/2.1"]
IRREGULAR = """* REPLACE (
    if(order_id % 100 = 0, 'NaN', weight::DOUBLE) AS weight,
    if(order_id % 10 = 0, to_json('unknown'), to_json(quantity)) AS quantity
), MAP {'option_' || customer_id % 2000: status} AS options"""
DOUBLES = "*, sin(order_id) AS x, cos(order_id) AS y, exp(-weight) AS p"
EPOCH = 1_704_067_200
ROW_BYTES = 120


class Columns:
    def __init__(self, rng, rows):
        self.rng, self.rows = rng, rows

    def ints(self, low, high):
        return text(self.rng.integers(low, high, self.rows))

    def digits(self, count):
        return pc.utf8_lpad(self.ints(0, 10**count), count, "0")

    def pick(self, values):
        return pa.array(values).take(self.rng.integers(0, len(values), self.rows))

    def holes(self, column, share):
        return pc.if_else(pa.array(self.rng.random(self.rows) < share), "", column)

    def seconds(self):
        return EPOCH + self.rng.integers(0, 730 * 86400, self.rows)


def text(values):
    return pc.cast(pa.array(values), pa.string())


def join(*parts, mark=""):
    return pc.binary_join_element_wise(*parts, mark)


def orders(rng, first, rows, delimiter=",", point="."):
    make = Columns(rng, rows)
    seconds = make.seconds()
    numbers = [
        join(make.ints(0, 5000), make.digits(2), mark="."),
        make.holes(text(rng.random(rows).round(4)), 0.10),
        text((rng.random(rows) * 100).round(6)),
    ]
    cells = [
        text(np.arange(first, first + rows)),
        make.ints(1, 1_000_000),
        make.holes(make.ints(1, 50), 0.02),
        *(pc.replace_substring(number, ".", point) for number in numbers),
        text((seconds // 86400).astype("datetime64[D]")),
        text(seconds.astype("datetime64[s]")),
        make.pick(["true", "false"]),
        make.pick(STATUS),
        make.holes(join(make.pick(NOTES), make.ints(0, 100_000), '"'), 0.15),
        make.digits(5),
    ]
    return join(join(*cells, mark=delimiter), "\n")


def german_orders(rng, first, rows):
    """As a German program exports them: `-1.234,56 €`, `12,50%` and `31.12.2024`, between semicolons."""
    make = Columns(rng, rows)
    times = pa.array(make.seconds().astype("datetime64[s]"))
    euros = pc.replace_substring_regex(make.ints(0, 5000), r"(\d)(\d{3})$", r"\1.\2")
    cells = [
        text(np.arange(first, first + rows)),
        make.ints(1, 1_000_000),
        make.holes(make.ints(1, 50), 0.02),
        join(make.pick(["", "", "-"]), euros, ",", make.digits(2), " €"),
        make.holes(join(make.ints(0, 100), ",", make.digits(2), "%"), 0.10),
        join(make.ints(0, 100), ",", make.digits(6)),
        pc.strftime(times, "%d.%m.%Y"),
        pc.strftime(times, "%d.%m.%Y %H:%M:%S"),
        make.pick(["true", "false"]),
        make.pick(GERMAN_STATUS),
        make.holes(join(make.pick(GERMAN_NOTES), make.ints(0, 100_000), '"'), 0.15),
        make.digits(5),
    ]
    return join(join(*cells, mark=";"), "\r\n")


def requests(rng, first, rows):
    make = Columns(rng, rows)
    times = pc.strftime(pa.array(make.seconds().astype("datetime64[s]")), "%d/%b/%Y:%H:%M:%S")
    start = join("192.0.2.", make.ints(1, 255), " - - [", times, ' +0000] "GET /orders/', make.ints(1, 1_000_000))
    result = join(' HTTP/1.1" ', make.pick(["200", "200", "304", "404"]), " ", make.ints(1, 90_000))
    return join(start, result, ' "https://example.org/', make.pick(STATUS), '" "', make.pick(AGENTS), '"\n')


def with_long_notes(rng, first, rows):
    """About 1 kB each."""
    make = Columns(rng, rows // 8 + 1)
    note = join(*(make.pick(STATUS) for _ in range(130)), mark=" ")
    return join(text(np.arange(first, first + make.rows)), ",", note, "\n")


def as_xml(style):
    """The rows of `big` as `elements`, as `attributes`, or `nested` two deep."""

    def lines(rng, first, rows):
        names = HEADER.strip().split(",")
        text = io.BytesIO(as_bytes(orders(rng, first, rows // 3 + 1)))
        as_text = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        table = csv.read_csv(text, csv.ReadOptions(column_names=names), convert_options=as_text).combine_chunks()
        cells = {name: pc.replace_substring(table[name].chunk(0), '"', "&quot;") for name in names}
        if style == "attributes":
            return join("<order", *(join(f' {name}="', cell, '"') for name, cell in cells.items()), "/>\n")
        children = [join(f"  <{name}>", cell, f"</{name}>\n") for name, cell in cells.items()]
        if style == "nested":
            children[4:8] = ["  <shipment>\n", *children[4:8], "  </shipment>\n"]
        return join("<order>\n", *children, "</order>\n")

    header = '<?xml version="1.0"?>\n<orders><sent>2031-03-04</sent>\n'
    return one_file("orders.xml", b"<checked>true</checked></orders>\n", header=header, lines=lines)


def as_bytes(lines):
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer().to_pybytes()


def fill(file, size, first=1, header=HEADER, lines=orders, encoding="utf-8"):
    """Write about `size` bytes, and return the next id."""
    rng = np.random.default_rng(first)
    file.write(header.encode())
    while size > 0:
        rows = min(100_000, size // ROW_BYTES + 1)
        data = as_bytes(lines(rng, first, rows))
        file.write(data if encoding == "utf-8" else data.decode().encode(encoding))
        size, first = size - len(data), first + rows
    return first


def one_file(name, tail=b"", **how):
    def make(folder, bench):
        with open(folder / name, "wb") as file:
            fill(file, bench.mb * 10**6, **how)
            file.write(tail)

    return make


def small_files(files, rows):
    def make(folder, bench):
        lines = orders(np.random.default_rng(1), 1, files * rows)
        for number in range(files):
            path = folder / f"orders_{number:07}.csv"
            path.write_bytes(HEADER.encode() + as_bytes(lines.slice(number * rows, rows)))
            os.utime(path, (EPOCH + number,) * 2)

    return make


def gzip_files(folder, bench):
    first = 1
    for number in range(20):
        with gzip.GzipFile(folder / f"orders_{number:02}.csv.gz", "wb", compresslevel=4, mtime=0) as file:
            first = fill(file, bench.mb * 10**6 // 20, first)


def documents(folder, bench):
    """The first rows of `jsonl`, one to a file."""
    with open(made("jsonl", bench) / "orders.jsonl", encoding="utf-8") as lines:
        for number, line in enumerate(islice(lines, 5000)):
            (folder / f"order_{number:04}.json").write_text(json.dumps(json.loads(line), indent=2))


def exported(name, options, share=1, columns="*"):
    """The rows of `big` in another format. `share` keeps a wordy format's file near the same size."""

    def make(folder, bench):
        types = "{amount: 'DECIMAL(18,2)', discount: 'DECIMAL(18,4)', weight: 'DECIMAL(18,6)'}"
        source, out = (str(path).replace("'", "''") for path in (made("big", bench) / "orders.csv", folder / name))
        count = int(bench.mb * 10**6 / ROW_BYTES * share)
        rows = f"SELECT {columns} FROM read_csv('{source}', types={types}) LIMIT {count}"
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
            database.execute(f"COPY ({rows}) TO '{out}' ({options})")

    return make


def zipped(folder, bench):
    with zipfile.ZipFile(folder / "orders.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.write(made("big", bench) / "orders.csv", "orders.csv")


def tarred(folder, bench):
    with tarfile.open(folder / "orders.tar", "w") as archive:
        archive.add(made("gz", bench), "orders")


MAKERS = {
    "big": one_file("orders.csv"),
    "gz": gzip_files,
    "many": small_files(5000, 50),
    "two_thousand": small_files(2000, 50),
    "noop": small_files(100_000, 1),
    "million": small_files(1_000_000, 1),
    "cp1252": one_file("orders.csv", encoding="cp1252"),
    "commas": one_file("orders.csv", header=HEADER.replace(",", ";"), lines=lambda *some: orders(*some, ";", ",")),
    "export": one_file("orders.csv", header=GERMAN_HEADER, lines=german_orders, encoding="cp1252"),
    "log": one_file("access.log", header="", lines=requests),
    "late": one_file("orders.csv", b"0,unknown,1,1.00,0.1,1.0,2024-01-01,2024-01-01 00:00:00,true,new,,00000\n"),
    "long": one_file("orders.csv", header="order_id,note\n", lines=with_long_notes),
    "parquet": exported("orders.parquet", "FORMAT parquet"),
    "jsonl": exported("orders.jsonl", "FORMAT json", 0.45),
    "irregular": exported("orders.jsonl", "FORMAT json", 0.41, IRREGULAR),
    "documents": documents,
    "doubles": exported("orders.csv", "FORMAT csv", 0.7, DOUBLES),
    "array": exported("orders.json", "FORMAT json, ARRAY true", 0.45),
    "xml": as_xml("elements"),
    "xml_attributes": as_xml("attributes"),
    "xml_nested": as_xml("nested"),
    "zip": zipped,
    "tar": tarred,
}


def made(name, bench, make=None):
    folder = bench.data / f"{name}-{bench.mb}"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        (make or MAKERS[name])(draft, bench)
        draft.rename(folder)
    return folder


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())
