"""Local files into DuckDB, beside bare DuckDB and dlt."""

import os
from functools import partial

import duckdb

from bench.inputs import made, size_of
from bench.timing import FOREBAY, load, median, peer, ratio, script, timed

CHECK = "SELECT count(*), sum(amount::DECIMAL(18, 2)), min(zip_code) FROM main.t"


def totals(name, folder):
    with duckdb.connect(folder / "forebay.duckdb", True, {"autoinstall_known_extensions": False}) as database:
        return database.execute(CHECK).fetchall()[0]


def dlt(*arguments):
    return script("with_dlt", *arguments)


def beside_duckdb(name, reader, most, faster_than_dlt, bench):
    data = made(name, bench)
    commands = {"forebay": load(data), "DuckDB": peer("bare_duckdb", reader, data)}
    if bench.dlt and faster_than_dlt:
        commands["dlt"] = dlt(data)
    runs = bench.race(commands, answer=totals)
    goals = [ratio(runs, "dlt", 1 / faster_than_dlt)] if "dlt" in runs else []
    bench.tell(name, runs, ratio(runs, "DuckDB", most), *goals)


def beside_clean_csv(title, most, bench):
    """`most` has the goal for each input."""
    folders = {name: made(name, bench) for name in ("big", *most)}
    runs = bench.race({f"forebay {name}": load(folder) for name, folder in folders.items()})
    cost = {name: runs[f"forebay {name}"].seconds / size_of(folder) for name, folder in folders.items()}
    goals = [(f"times clean CSV's time per byte: {name}", cost[name] / cost["big"], most[name]) for name in most]
    bench.tell(title, runs, *goals)


def beside_lxml(bench):
    for name in ("xml", "xml_attributes", "xml_nested"):
        data = made(name, bench)
        runs = bench.race({"forebay": load(data), "lxml": peer("bare_lxml", data / "orders.xml")})
        cpu = "times the CPU time of lxml", runs["forebay"].cpu / runs["lxml"].cpu, None
        bench.tell(name, runs, ratio(runs, "lxml", 2), cpu)


def idle_passes(bench, name):
    """The first pass over many files, and the median of later ones."""
    command, folder = load(made(name, bench)), bench.scratch / name
    return timed(command, folder), median([timed(command, folder) for _ in range(bench.repeats)])


def noop(bench):
    first, idle = idle_passes(bench, "noop")
    runs = {"forebay": idle, "forebay, first pass": first}
    if bench.dlt:
        data, folder = made("noop", bench), bench.scratch / "noop-dlt"
        timed(dlt(data, max(os.listdir(data))), folder)  # Its state is one cursor, which the newest file alone sets.
        runs["dlt"] = median([timed(dlt(data), folder) for _ in range(bench.repeats)])
    bench.tell("noop", runs, *([ratio(runs, "dlt", 1 / 10)] if bench.dlt else []))


def start_up(bench):
    runs = bench.race({"forebay": [FOREBAY, "--help"]})
    bench.tell("help", runs, ("seconds", runs["forebay"].seconds, 0.3))


BENCHMARKS = {
    "big": partial(beside_duckdb, "big", "read_csv", 1.15, 2),
    "gz": partial(beside_duckdb, "gz", "read_csv", 0.85, 2.3),
    "many": partial(beside_duckdb, "many", "read_csv", 0.45, 30),
    "noop": noop,
    "parquet": partial(beside_duckdb, "parquet", "read_parquet", 1.3, None),
    "jsonl": partial(beside_duckdb, "jsonl", "read_json", 1.5, None),
    "irregular": partial(beside_duckdb, "irregular", "read_json", 2, None),
    "documents": partial(beside_duckdb, "documents", "read_json", None, None),
    "doubles": partial(beside_duckdb, "doubles", "read_csv", 2, None),
    "export": partial(beside_clean_csv, "export", {"export": 1.5}),
    "text": partial(beside_clean_csv, "text", {"log": 2, "cp1252": 1.5, "commas": 1.5}),
    "xml": beside_lxml,
    "help": start_up,
}
