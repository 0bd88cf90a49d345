"""The embedded DuckDB in which a keyed table's changes are worked out. It spills to disk past a fixed memory.

Its relations name the user's columns c0, c1 and so on, which no name of ours can clash with. Then come `file`, `line`,
`load`, `date`, `position`, which is the order of a file's rows, and `nulls_stated` (see `schema.nulls`).
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import duckdb
import pyarrow as pa

from forebay.errors import ForebayError, Transient
from forebay.keyed.layout import POSITION, VALID_FROM, VALID_TO, VERSION
from forebay.model import Contract
from forebay.schema.nulls import NULLS
from forebay.system.parallel import CORES
from forebay.targets.duckdb.dialect import DuckDBDialect
from forebay.targets.lake.query import Rescannable, connect
from forebay.targets.sql.batches import conformed

SQL = DuckDBDialect("main")
RowSource = Callable[[], pa.RecordBatchReader]
LINEAGE = "file, line, load, date"
_OURS = {"_file": "file", "_line": "line", "_load": "load", "_date": "date", POSITION: "position"}
_OURS |= {NULLS: "nulls_stated", VALID_FROM: "valid_from", VALID_TO: "valid_to", VERSION: "version"}
_BATCH_ROWS = 16_384
_ERRORS = (duckdb.Error, pa.ArrowException, OSError)


class Workbench:
    def __init__(self, contract: Contract, folder: str) -> None:
        assert contract.keying
        self.contract, self.keying = contract, contract.keying
        self.names = {column.name: f"c{n}" for n, column in enumerate(contract.columns)}
        self.types = {self.names[column.name]: column.type for column in contract.columns}
        self.columns = list(self.types)
        self.stored_columns = self.own(name for name in self.names if name not in self.keying.beside)  # The table's
        self.key, self.per = self.own(self.keying.identity), self.own(self.keying.per)
        self._sources: dict[str, object] = {}
        self._faults: list[ForebayError] = []
        self._database = connect()
        self._database.execute(
            f"SET temp_directory = {SQL.literal(folder)}; SET preserve_insertion_order = false; "
            f"SET memory_limit = '{160 + CORES * max(80, len(self.columns))}MB'; "
            # DuckDB cannot know how long a stream is. So joins stay as they are written, with the small side last.
            "SET disabled_optimizers = 'join_order,build_side_probe_side'"
        )
        if "json" in self.types.values():
            self._database.create_function("plain_json", _plain_json, ["VARCHAR"], "VARCHAR")

    def close(self) -> None:
        self._database.close()

    def own(self, names: Iterable[str]) -> list[str]:
        return [self.names[name] for name in names]

    def run(self, sql: str) -> list[Any]:
        with self._translated():
            return self._database.execute(sql).fetchall()

    def make(self, name: str, query: str) -> int:
        """Keep a query's rows as a table. Returns how many they are."""
        count: int = self.run(f"CREATE OR REPLACE TABLE {name} AS {query}")[0][0]
        return count

    def constants(self, name: str, columns: Mapping[str, str], rows: Sequence[Sequence[object]]) -> None:
        """Keep values as a table. `columns` gives the SQL type of each."""
        arrays = [pa.array([row[at] for row in rows]) for at in range(len(columns))]
        self._database.register("constants", pa.table(arrays, list(columns)))
        picked = ", ".join(f"CAST({column} AS {kind}) AS {column}" for column, kind in columns.items())
        self.make(name, f"SELECT {picked} FROM constants")

    def relation(self, rows: RowSource | None, schema: pa.Schema | None = None) -> str:
        """What to write after FROM to read rows of one of the three tables, as the contract's columns and ours.

        `rows` is called each time that they are read, and gives them in `schema`. A column that it lacks is NULL.
        """
        wanted = {name: (own, SQL.type(self.types[own])) for name, own in self.names.items()}
        wanted |= {"_file": ("file", "VARCHAR"), "_date": ("date", "TIMESTAMP"), NULLS: (_OURS[NULLS], "VARCHAR")}
        wanted |= {name: (_OURS[name], "BIGINT") for name in ("_line", "_load", POSITION)}
        if schema and VERSION in schema.names and VERSION not in self.names:
            wanted |= {name: (_OURS[name], "TIMESTAMP") for name in (VALID_FROM, VALID_TO)}
            wanted[VERSION] = (_OURS[VERSION], "BIGINT")
        places = {name: f"s{at}" for at, name in enumerate(schema.names if rows and schema else ())}
        picked = []
        for name, (own, kind) in wanted.items():
            value = places.get(name, "NULL")
            is_new_json = kind == "JSON" and schema and name in places and pa.types.is_nested(schema.field(name).type)
            picked.append(f"CAST({f'to_json({value})' if is_new_json else value} AS {kind}) AS {own}")
        if not (rows and schema):
            return f"(SELECT {', '.join(picked)} LIMIT 0)"
        renamed = pa.schema(field.with_name(places[field.name]) for field in schema)
        source = f"source_{len(self._sources)}"
        self._sources[source] = Rescannable(
            (renamed, lambda: (batch.rename_columns(renamed.names) for batch in rows())), self._faults
        )
        self._database.register(source, self._sources[source])
        return f"(SELECT {', '.join(picked)} FROM {source})"

    def output(self, relation: str, schema: pa.Schema, only: Sequence[str] = (), clause: str = "") -> RowSource:
        """The rows of a relation in the `schema` of one of the three tables, or in `only` some of its columns."""
        schema = pa.schema([schema.field(name) for name in only]) if only else schema
        picked = ", ".join(self.names.get(name) or _OURS[name] for name in schema.names)

        def rows() -> pa.RecordBatchReader:
            with self._translated():
                cursor = self._database.cursor()
                cursor.execute("SET TimeZone = 'UTC'")
                for name, source in self._sources.items():
                    cursor.register(name, source)
                found = cursor.sql(f"SELECT {picked} FROM {relation} {clause}").to_arrow_reader(_BATCH_ROWS)
            return conformed(_holding(found, cursor), schema, _ERRORS, self._explain)

        return rows

    def comparable(self, column: str, of: str = "") -> str:
        """Some databases store JSON in a spelling of their own, which is no change."""
        value = f"{of}.{column}" if of else column
        return f"plain_json({value})" if self.types[column] == "json" else value

    def row_hash(self, columns: Iterable[str], *more: str) -> str:
        """A hash that is equal for different values only by chance.

        DuckDB's own hashes of wide decimals and of nested values are not like that: -0.01 and 0.00 have the same.
        """

        def safe(column: str) -> str:
            kind = self.types[column]
            is_wide = kind.startswith("decimal") and int(kind[8:].partition(",")[0]) > 18
            if kind.endswith(">"):
                return f"CAST(to_json({column}) AS VARCHAR)"
            return f"CAST({column} AS VARCHAR)" if is_wide else self.comparable(column)

        return f"hash({', '.join(['0', *map(safe, columns), *more])})"

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except _ERRORS as error:
            raise self._explain(error) from error
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # What DuckDB makes of Ctrl-C
                raise KeyboardInterrupt from None
            raise

    def _explain(self, error: Exception) -> ForebayError:
        cause = str(error).strip().partition("\n")[0]
        return (
            self._faults[0]
            if self._faults
            else Transient(f'The rows of "{self.keying.table}" could not be worked out: {cause}')
        )


def listed(*columns: str | Iterable[str]) -> str:
    """Names and lists of names, as one list for SQL."""
    return ", ".join(name for each in columns for name in ([each] if isinstance(each, str) else each))


def among(numbers: Iterable[int]) -> str:
    """The condition that `load` is one of these."""
    return f"load IN ({', '.join(map(str, numbers)) or 'NULL'})"


def _holding(batches: pa.RecordBatchReader, cursor: duckdb.DuckDBPyConnection) -> Iterator[pa.RecordBatch]:
    with cursor:
        yield from batches


def _plain_json(text: str) -> str:
    def number(digits: str) -> list[object]:
        sign, figures, exponent = Decimal(digits).as_tuple()
        written = "".join(map(str, figures)).rstrip("0")
        return [None, "number", sign, written, int(exponent) + len(figures)] if written else [None, "number"]

    return json.dumps(json.loads(text, parse_int=number, parse_float=number), sort_keys=True)
