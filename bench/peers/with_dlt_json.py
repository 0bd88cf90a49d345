# /// script
# dependencies = ["dlt[duckdb,filesystem,parquet]==1.31.0"]
# ///
"""with_dlt_json.py FOLDER: dlt's reader of JSON Lines into DuckDB. Nested values stay JSON, which saves it work."""

import os
import sys
from pathlib import Path

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import dlt
from dlt.sources.filesystem import filesystem, read_jsonl

folder, db = Path(sys.argv[1]).resolve(), Path("forebay.duckdb").resolve()
os.environ["DLT_DATA_DIR"] = str(db.parent / "dlt_data")
rows = filesystem(str(folder), file_glob="*.jsonl") | read_jsonl(chunksize=10_000)
rows.max_table_nesting = 0
pipeline = dlt.pipeline(
    "bench",
    pipelines_dir=str(db.parent / "dlt_state"),
    destination=dlt.destinations.duckdb(str(db)),
    dataset_name="main",
)
pipeline.run(rows, table_name="t", loader_file_format="parquet")
