"""Orders whose values nest, beside bare DuckDB, and every kind of JSON Lines beside dlt."""

from dataclasses import replace
from functools import partial

from bench.inputs import IRREGULAR, exported, made
from bench.loading import totals
from bench.timing import load, peer, ratio, script

NESTED = """order_id, amount, created_at, zip_code,
    {'id': customer_id, 'address': {'zip': zip_code, 'note': note}} AS customer,
    [{'sku': 'sku-' || (customer_id + n) % 5000, 'quantity': quantity, 'weight': weight} FOR n IN range(order_id % 4)]
        AS items"""
MAKERS = {
    "nested_parquet": exported("orders.parquet", "FORMAT parquet", 0.7, f"{NESTED}, MAP {{status: discount}} AS codes"),
    "nested_jsonl": exported("orders.jsonl", "FORMAT json", 0.45, NESTED),
    "mixed_jsonl": exported("orders.jsonl", "FORMAT json", 0.41, IRREGULAR.replace("'NaN'", "0")),  # dlt refuses NaN.
}


def beside_duckdb(name, reader, most, bench):
    data = made(name, bench, MAKERS[name])
    runs = bench.race({"forebay": load(data), "DuckDB": peer("bare_duckdb", reader, data)}, answer=totals)
    bench.tell(name, runs, ratio(runs, "DuckDB", most))


def json_beside_dlt(bench):
    """On a tenth of the usual size, as dlt would take minutes."""
    for name in ("jsonl", "mixed_jsonl", "nested_jsonl"):
        data = made(name, replace(bench, mb=bench.mb // 10), MAKERS.get(name))
        runs = bench.race({"forebay": load(data), "dlt": script("with_dlt_json", data)}, answer=totals)
        bench.tell(f"json_dlt {name}", runs, ratio(runs, "dlt", 1 / 2))


BENCHMARKS = {
    "nested_parquet": partial(beside_duckdb, "nested_parquet", "read_parquet", 2),
    "nested_jsonl": partial(beside_duckdb, "nested_jsonl", "read_json", None),
}
SLOW_BENCHMARKS = {"json_dlt": json_beside_dlt}
