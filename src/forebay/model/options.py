"""The settings that stages read. The config model embeds them, so each is described once, here."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

T = TypeVar("T")
OnChange = Literal["ask", "replace", "append", "tail", "ignore"]
Mask = Literal["last4", "hash", "redact"]
FORGOTTEN_KEY = "(not remembered)"  # Stands for a `mask_key` that was given to `load`, as no secret is stored
GiB = 1 << 30
MiB = 1 << 20


def setting(default: T, description: str) -> T:
    if isinstance(default, dict):
        return field(default_factory=dict, metadata={"description": description})  # type: ignore[return-value]
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class Trailer:
    """A last line that states a count or a sum. A file that lacks it, or differs from it, is quarantined."""

    regex: str = field(metadata={"description": "Matches the whole last line, with groups named `rows` and/or `sum`."})
    sum_column: str | None = setting(None, "The column that `sum` adds up, as the header spells it, or `column_3`.")
    count: Literal["rows", "lines"] = setting("rows", "Whether `rows` counts data rows, or header and trailer too.")
    implied_decimals: int | None = setting(
        None, "Decimal places of `sum` that are not marked. Default: those of its column."
    )


@dataclass(frozen=True)
class FormatOptions:
    """How to read a file. Whatever is left out is detected."""

    type: str | None = setting(
        None,
        "`delimited`, `fixed_width`, `apache_log`, `hive_text`, `json`, `xml`, `html`, `parquet`, `orc`, `avro`, "
        "`excel`, or a registered parser.",
    )
    compression: str | None = setting(None, "`gzip`, `bzip2`, `xz`, `zstd`, `lz4`, `snappy`, `zlib` or `none`.")
    encoding: str | None = setting(None, "Any encoding that Python knows.")
    delimiter: str | None = setting(
        None, "One or more characters between cells. `tab`, `space`, `\\t` and `\\001` work too."
    )
    quote: str | None = setting(None, "The quote character. Empty for none.")
    escape: str | None = setting(None, "The escape character. Empty for none: a quote is then doubled.")
    header: bool | None = setting(None, "Whether the first row holds the column names.")
    header_rows: int | None = setting(None, "How many rows the header has. Their names are joined.")
    skip_rows: int | None = setting(None, "Lines to leave out above the header.")
    skip_footer: int | None = setting(None, "Lines to leave out at the end.")
    totals: Literal["keep", "drop"] | None = setting(
        None, "Whether rows labelled as totals are loaded. Default: their sums decide."
    )
    short_rows: Literal["reject", "pad"] | None = setting(
        None,
        "`pad` fills a row that has too few cells with NULL. Default: only where full rows show what it lacks.",
    )
    nulls: tuple[str, ...] | None = setting(None, "Cells that mean NULL in every column, in place of the usual ones.")
    decimal: Literal[".", ","] | None = setting(None, "The decimal mark.")
    thousands: str | None = setting(None, "The thousands mark. Empty for none.")
    day_first: bool | None = setting(None, "Whether `05/06/2031` is 5 June.")
    sheet: str | int | None = setting(
        None, "A workbook's sheet: its name, its number from 1, or `*`. Default: every sheet that holds a table."
    )
    widths: tuple[int, ...] | None = setting(None, "The width of each fixed-width column, in characters.")
    header_record: str | None = setting(
        None, "A regex for one whole line above the table. Its named groups become columns."
    )
    trailer: Trailer | None = setting(None, "Control totals on the last line.")
    log_format: str | None = setting(None, "`common`, `combined`, `vhost_combined`, or an Apache `LogFormat` string.")
    regex: str | None = setting(None, "A pattern for each line of a log. Its named groups are the columns.")
    serde: str | None = setting(None, "The Hive SerDe, by its short or full class name.")
    serde_properties: dict[str, str] = setting({}, "The SerDe's properties, as Hive names them.")
    options: dict[str, Any] = setting({}, "Settings of one parser: `records` for JSON and XML, or a plugin's own.")


@dataclass(frozen=True)
class DeclaredColumn:
    """A column's type, how its cells are read, and the rules that its values must keep."""

    type: str | None = setting(None, "A type, as in `columns`. Default: detected.")
    format: str | None = setting(None, "How its dates are written: Java style (`yy/MM/dd HH:mm`) or strftime.")
    century: Literal["past", "future"] | None = setting(
        None, "For two-digit years: `past` puts no date after today, and `future` puts all in this century."
    )
    language: str | None = setting(None, "The language of its month names, such as `pl`. Default: any common one.")
    timezone: str | None = setting(None, "For `timestamptz`: the zone of times without an offset, as `Europe/Berlin`.")
    implied_decimals: int | None = setting(None, "Decimal places that are not marked: 2 reads `1250` as 12.50.")
    currency: str | None = setting(None, "The only currency allowed, or `any`. Default: the first one seen.")
    required: bool = setting(False, "Every row must have a value. The other rules let NULL pass.")
    unique: bool = setting(False, "No value may come twice in one file. Each repeat is a bad row.")
    one_of: tuple[str, ...] | None = setting(None, "The allowed values.")
    min: int | float | str | None = setting(None, "The least value: a number, or a date or time in ISO form.")
    max: int | float | str | None = setting(None, "The greatest value, written as for `min`.")
    pattern: str | None = setting(None, "A regex that the whole cell must match.")

    @property
    def has_rules(self) -> bool:
        limits = (self.one_of, self.min, self.max, self.pattern)
        return self.required or self.unique or any(limit is not None for limit in limits)


@dataclass(frozen=True)
class SchemaRules:
    """A table's types, the rules for its rows, and the columns to mask or leave out."""

    mode: Literal["evolve", "strict"] | None = setting(
        None,
        "`evolve` adds and widens columns, and `strict` does not. Default: only tables that forebay made evolve.",
    )
    columns: dict[str, str | DeclaredColumn] = setting(
        {},
        "Declared types by column: `text`, `bigint`, `decimal(p,s)`, `double`, `boolean`, `date`, `timestamp`, "
        "`timestamptz`. A mapping can also say how to read its cells, and give it rules.",
    )
    rename: dict[str, str] = setting({}, "A column's name in the file, and the name that it gets in the table.")
    max_bad_rows: int | str | None = setting(None, "A count, or a share such as `2%`. Default: 0, and 1% for logs.")
    checks: dict[str, str] = setting(
        {}, "Named conditions in DuckDB's SQL, such as `shipped >= ordered`. A row for which one is false is bad."
    )
    min_rows: int | None = setting(None, "A file with fewer good rows is quarantined.")
    only: tuple[str, ...] | None = setting(None, "The columns to load. All others are left out.")
    drop: tuple[str, ...] = setting((), "Columns to leave out.")
    mask: dict[str, Mask] = setting(
        {}, "Columns to disguise: `last4` keeps their last four characters, `hash` gives an HMAC, and `redact` `***`."
    )
    mask_key: str | None = field(
        default=None, repr=False, metadata={"description": "The secret for `hash`, of 16 characters or more."}
    )
    keep_raw: bool = setting(False, "Keep copies of whole files, although `only`, `drop` or `mask` is set.")

    @property
    def protects_values(self) -> bool:
        """Whether files hold values that must reach no output. Cells can shift, so no cell may then be quoted."""
        return bool(self.only or self.drop or self.mask)

    @property
    def keeps_raw_files(self) -> bool:
        """Whether a file's own bytes may be kept in the state folder or in `error_to`."""
        return self.keep_raw or not self.protects_values


@dataclass(frozen=True)
class RowKey:
    """What the way of writing a table asks of each row. No user sets this: it follows from other settings."""

    columns: tuple[str, ...] = ()  # Each must have a value
    unique: bool = False  # Whether two rows of one file must differ in one of `columns`
    not_null: tuple[str, ...] = ()  # Further columns that must have a value
    merges: bool = False  # Whether a column that a file lacks keeps its values
    delete_when: tuple[tuple[str, tuple[str, ...]], ...] = ()  # Columns, and the values that mark a row as a deletion


@dataclass(frozen=True)
class Limits:
    """A file that exceeds one of these is quarantined."""

    archive_depth: int = setting(8, "Archives, codecs and encryption inside one another.")
    members: int = setting(100_000, "Files in one archive, nested ones included.")
    expanded_bytes: int = setting(256 * GiB, "The size of one file once it is unpacked.")
    expansion_ratio: int = setting(
        500, "How many times its own size a file may unpack to. A file under 1 MiB counts as 1 MiB."
    )
    record_bytes: int = setting(32 * MiB, "The size of one record.")
    columns: int = setting(10_000, "Columns in one file.")
    json_depth: int = setting(64, "Nesting in one record.")
    sheet_cells: int = setting(50_000_000, "Rows times columns in one sheet of a workbook, leaving out blank ones.")


@dataclass(frozen=True)
class Pgp:
    """The key that opens encrypted files."""

    key_file: str = field(metadata={"description": "The secret key, armoured or binary."})
    passphrase: str | None = field(default=None, repr=False, metadata={"description": "The key's passphrase."})
    signed_by: str | None = setting(None, "A file of public keys. A file that none of them signed is quarantined.")

    def relative_to(self, folder: Path) -> "Pgp":
        """The same settings, with paths that start at the config's folder made whole."""
        signed_by = self.signed_by and str(folder / self.signed_by)
        return replace(self, key_file=str(folder / self.key_file), signed_by=signed_by)


@dataclass(frozen=True)
class DateRule:
    """Where a file's name has its date. Default: in the group `date` of `regex`, or else anywhere."""

    pattern: str = setting("yyyyMMdd", "Java style (`yyyy-MM-dd`) or strftime. It may include the hour.")
    index: tuple[int, int] | None = setting(None, "The date's first and last character in the name, from 0.")
    hour_index: tuple[int, int] | None = setting(None, "The same for the hour.")
    regex: str | None = setting(None, "Finds the date in the name. With a `/`, it searches the path.")
    group: int | str | None = setting(None, "The date's group, in this `regex` or else in the pipeline's.")
    hour_group: int | str | None = setting(None, "The hour's group.")
    shift_days: int = setting(0, "Days to add to `_date`.")
