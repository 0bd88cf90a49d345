"""The fields of the set-up form: what each is called, and when it is shown."""

from __future__ import annotations

from forebay.web.inputs import Input, When, by_name

ARCHIVES = {"zip": "Zip archive", "7z": "7z archive", "tar": "Tar archive"}
CONTAINERS = ("", "text", *ARCHIVES)  # File types that leave the format open
TYPED_FILES = {
    "parquet": "Parquet",
    "avro": "Avro",
    "orc": "ORC",
    "excel": "Excel",
    "json": "JSON",
    "xml": "XML",
    "html": "HTML",
}
TEXT_FORMATS = {
    "delimited": "Delimited",
    "apache_log": "Apache log",
    "hive_text": "Hive text",
    "fixed_width": "Fixed width",
}
TYPES = ("text", "bigint", "decimal(18,2)", "double", "boolean", "date", "timestamp", "timestamptz")


def _formats(*names: str) -> When:
    """`format` is the file type or, where that leaves it open, the event format."""
    return {"format": names}


def _dated(**others: str) -> When:
    return {"incremental": ("true",), **{name: (value,) for name, value in others.items()}}


_DETECT = {"": "Detect"}
_DELIMITED = _formats("", "delimited")
_CELLS = _formats("", "delimited", "hive_text", "fixed_width", "excel", "html")
_TEXT = _formats("", *TEXT_FORMATS)
_ROWS = _formats("", *TEXT_FORMATS, "excel", "html")
_KEYED = {"write.mode": ("merge", "snapshot")}
_CODECS = {each: each for each in ("gzip", "bzip2", "xz", "zstd", "lz4", "snappy", "zlib")}

# fmt: off
FIELDS = by_name(
    Input("name", "Pipeline name", example="orders"),
    Input("match", "Choose files by", "choice", options={"pattern": "Pattern", "regex": "Regex", "both": "Both"}),
    Input("pattern", "File pattern", example="Every file", when={"match": ("pattern", "both")},
          hint="Such as orders_*.csv or eu/*.csv."),
    Input("regex", "File regex", when={"match": ("regex", "both")},
          hint="Matches the whole name. A group such as (?<kind>…) can name the table: ${kind}."),
    Input("file_type", "File type", "select",
          options=_DETECT | {"text": "Text"} | ARCHIVES | TYPED_FILES),
    Input("format.compression", "Compression", "select", options=_DETECT | {"none": "None"} | _CODECS),
    Input("members", "Pattern inside archives", example="Every file", when={"file_type": tuple(ARCHIVES)}),
    Input("archive_password", "Password of the archives", "secret", when={"file_type": ("zip", "7z")}),
    Input("event_format", "Event format", "select", options=_DETECT | TEXT_FORMATS | TYPED_FILES,
          when={"file_type": CONTAINERS}),
    Input("format.encoding", "Encoding", suggestions=("utf-8", "cp1252", "latin-1", "utf-16"),
          when=_formats("", *TEXT_FORMATS, "json", "xml", "html")),
    Input("format.delimiter", "Delimiter", "mark", suggestions=(",", ";", "|", "tab", "space"), when=_DELIMITED),
    Input("format.quote", "Quote", "mark", suggestions=('"', "'", "none"), when=_DELIMITED),
    Input("format.escape", "Escape", "mark", suggestions=("\\", "none"), when=_DELIMITED),
    Input("format.log_format", "Log format", suggestions=("common", "combined", "vhost_common", "vhost_combined"),
          when=_formats("apache_log"), hint="A name such as combined, or the server's own LogFormat string."),
    Input("format.regex", "Line regex", when=_formats("apache_log"),
          hint="In place of a log format. Its named groups are the columns."),
    Input("format.serde", "SerDe", when=_formats("hive_text"),
          suggestions=("LazySimpleSerDe", "MultiDelimitSerDe", "OpenCSVSerde", "RegexSerDe", "JsonSerDe")),
    Input("format.serde_properties", "SerDe properties", "properties", example="field.delim = \\t",
          when=_formats("hive_text"), hint="One on each line, as in SHOW CREATE TABLE."),
    Input("format.widths", "Column widths", "numbers", example="8, 20, 10", when=_formats("fixed_width")),
    Input("format.sheet", "Sheet", "number", example="Every sheet with a table", when=_formats("", "excel", "html")),
    Input("format.header", "Contains header", "switch", when=_CELLS),
    Input("format.skip_rows", "Lines to skip at the top", "number", when=_ROWS),
    Input("format.skip_footer", "Lines to skip at the end", "number", when=_ROWS),
    Input("format.decimal", "Decimal mark", "select", options=_DETECT | {".": "Point: 1.5", ",": "Comma: 1,5"}),
    Input("format.thousands", "Thousands mark", "mark", suggestions=(",", ".", "'", "space", "none")),
    Input("format.day_first", "Order of dates", "select",
          options=_DETECT | {"true": "Day first: 05/06 is 5 June", "false": "Month first: 05/06 is May 6"}),
    Input("format.nulls", "Cells that mean NULL", "list", example="NA, NULL and the like"),
    Input("format.header_rows", "Rows in the header", "number", when=_CELLS),
    Input("format.totals", "Rows of totals", "select", when=_CELLS,
          options={"": "Leave out if they add up", "keep": "Load them", "drop": "Leave them out"}),
    Input("format.short_rows", "Rows with too few cells", "select", when=_CELLS,
          options=_DETECT | {"reject": "Are bad rows", "pad": "Are filled with NULL"}),
    Input("format.options.records", "Records are in", example="Detect", when=_formats("", "json", "xml"),
          hint="The array or the element that holds them, such as result.data."),
    Input("format.options.envelope", "Members beside the records", "select", when=_formats("", "json", "xml"),
          options={"": "Become columns", "drop": "Are left out"}),
    Input("control.checksum", "Checksum file", suggestions=("${name}.sha256", "${name}.md5", "SHA256SUMS"),
          example="None", hint="Each file waits for it, and must match it."),
    Input("control.overdue_after", "Files may wait for", example="1h", hint="After that, the pipeline is unhealthy."),
    Input("control.manifest.pattern", "Manifest", example="None", suggestions=("manifest*.csv",),
          hint="The files that it lists load together, or not at all."),
    Input("control.manifest.file", "Its column of file names", example="file"),
    Input("control.manifest.rows", "Its column of row counts"),
    Input("control.manifest.checksum", "Its column of checksums"),
    Input("control.manifest.size", "Its column of sizes"),
    Input("control.manifest.sums", "Its totals", "named", example="amount: total",
          hint="A column of the files, and the manifest's column with its total."),
    Input("format.header_record", "Header record", example=r"HDR\|(?<statement>\d{8})", when=_TEXT,
          hint="A regex for a line above the table. Its named groups become columns."),
    Input("format.trailer.regex", "Trailer line", example=r"TRL\|(?<rows>\d+)", when=_TEXT,
          hint="A regex for the last line. Its groups rows and sum are checked."),
    Input("format.trailer.sum_column", "Column that it adds up", when=_TEXT),
    Input("format.trailer.implied_decimals", "Implied decimals of its sum", "number", when=_TEXT),
    Input("format.trailer.count", "Its count is of", "select", when=_TEXT,
          options={"": "Data rows", "lines": "All lines"}),
    Input("incremental", "Incremental load", "switch",
          hint="Reads a date from each name, for the _date column and for runs by date."),
    Input("frequency", "Files come", "choice", options={"daily": "Daily", "hourly": "Hourly"}, when=_dated()),
    Input("extraction", "Extract the date", "choice", when=_dated(),
          options={"search": "Anywhere", "index": "By index", "regex": "By regex"}),
    Input("date.pattern", "Date pattern", example="yyyyMMdd", when=_dated(),
          suggestions=("yyyyMMdd", "yyyy-MM-dd", "ddMMyyyy", "MMddyyyy", "yyyyMMddHH", "yyyy/MM/dd")),
    Input("date.shift_days", "Day shift", "number", example="0", when=_dated(), hint="-1 is the day before."),
    Input("date.index", "Date index", "span", example="5-12", when=_dated(extraction="index"),
          hint="First and last character, from 0."),
    Input("date.hour_index", "Hour index", "span", example="14-15",
          when=_dated(extraction="index", frequency="hourly")),
    Input("date.regex", "Date regex", example=r"_(\d{8})_(\d\d)", when=_dated(extraction="regex")),
    Input("date.group", "Date group", "number", example="1", when=_dated(extraction="regex")),
    Input("date.hour_group", "Hour group", "number", example="2", when=_dated(extraction="regex", frequency="hourly")),
    Input("schema.mode", "When columns change", "select",
          options={"": "Allow what loses nothing, in tables that forebay made",
                   "evolve": "Allow what loses nothing, in any table", "strict": "Quarantine the file"}),
    Input("schema.max_bad_rows", "Bad rows allowed", "number", example="0, or 1% of a log"),
    Input("schema.min_rows", "Fewest rows in a file", "number", example="0"),
    Input("schema.checks", "Checks of each row", "named", example="ships_after_order: shipped >= ordered",
          hint="One on each line: a name, a colon and a condition in SQL."),
    Input("schema.only", "Load only these columns", "list", example="All of them"),
    Input("schema.mask_key", "Key for hashes", "secret",
          hint="16 characters or more. Keep it safe: with another key, equal values no longer join."),
    Input("schema.keep_raw", "Raw copies of bad files", "select",
          options={"": "None, if a column is masked or left out", "true": "Keep them all the same"}),
    Input("into", "Target", example="forebay.duckdb",
          hint="A DuckDB file, or a postgresql://, mysql://, "
               "snowflake://, bigquery://, delta:// or iceberg:// URL."),
    Input("into.warehouse", "Warehouse", example="The user's", when={"target": ("snowflake",)}),
    Input("into.role", "Role", example="The user's", when={"target": ("snowflake",)}),
    Input("table", "Table", example="From each file's name"),
    Input("write.mode", "Write mode", "select", options={
        "": "Append: every row is added", "merge": "Merge: the last row of each key",
        "snapshot": "Snapshot: the latest file",
    }),
    Input("write.key", "Key", "list", example="order_id", when=_KEYED, hint="The columns that identify a row."),
    Input("write.order_by", "Last row by", "list", example="The order of the files", when={"write.mode": ("merge",)},
          hint="Such as updated_at."),
    Input("write.delete_when", "Delete a key when", "named_lists", example="op: D", when={"write.mode": ("merge",)},
          hint="A column, a colon, and the values that mark a deletion."),
    Input("write.per", "One snapshot for each", "list", example="The whole table", when={"write.mode": ("snapshot",)},
          hint="Such as branch."),
    Input("write.max_shrink", "Hold one that removes over", example="50%", when={"write.mode": ("snapshot",)}),
    Input("write.keep_versions", "Files can be undone for", example="90d", when=_KEYED),
    Input("write.history", "Keep each row's history", "switch", when=_KEYED),
    Input("on_change", "When a loaded file changes", "select", options={
        "": "The default", "ask": "Hold it, and ask", "replace": "Replace its rows", "append": "Add its rows",
        "tail": "Add only new lines", "ignore": "Ignore it",
    }),
    Input("expect.schedule", "Expect a file", example="Any time", hint="Cron, as in 0 6 * * MON-FRI."),
    Input("expect.grace", "It may be late by", example="0s", hint="Such as 30m or 2h."),
)
# Of one column: its mask, and the keys of its entry in `schema.columns`
COLUMN_FIELDS = by_name(
    Input("mask", "Mask", "select", options={
        "": "None", "last4": "All but the last 4", "hash": "Hash", "redact": "Redact", "drop": "Leave the column out",
    }),
    Input("required", "Required", "switch"),
    Input("unique", "Unique in its file", "switch"),
    Input("one_of", "One of", "list", example="open, paid"),
    Input("pattern", "Matches the regex", example="[A-Z][0-9]+"),
    Input("min", "At least", "number"),
    Input("max", "At most", "number"),
    Input("format", "Date format", example="dd/MM/yy HH:mm"),
    Input("century", "Two-digit years", "select",
          options=_DETECT | {"past": "Are in the past", "future": "Are in this century"}),
    Input("timezone", "Time zone", example="Europe/Berlin"),
    Input("language", "Language of months", example="Any common one"),
    Input("implied_decimals", "Implied decimals", "number"),
    Input("currency", "Currency", example="The first that it meets"),
)
# fmt: on
STEERING = ("name", "match", "file_type", "event_format", "incremental", "frequency", "extraction")
