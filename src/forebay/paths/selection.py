"""Which files belong to a pipeline, and what their names mean there."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass
from datetime import date

from forebay.model.mail import MailPath
from forebay.model.options import DateRule
from forebay.paths import templates
from forebay.paths.dates import DateReader, NameDate, reads_path
from forebay.paths.names import date_in, stem, table_for
from forebay.paths.partitions import without_partitions
from forebay.text.naming import snake_case
from forebay.text.patterns import compile_glob, compile_regex, is_data

SCRATCH_PREFIX = "forebay_selftest_"  # Of the tables that `selftest` makes, which a pipeline has to pass over
LONGEST_TABLE = 63  # Bytes, which is PostgreSQL's limit. Names are the same on every target.
_VERSIONS = "_forebay_versions_"


@dataclass(slots=True)
class Match:
    """What a selected file's name says."""

    table: str  # For an archive or a workbook, a guess: its parts may go elsewhere
    groups: dict[str, str]
    name_date: str = ""
    dated: NameDate | None = None  # By the `date` rule
    date_value: date | None = None  # For `_date`
    problem: str = ""  # Why the file cannot be loaded under this name


class Selector:
    def __init__(
        self,
        pattern: str | None = None,
        regex: str | None = None,
        table: str | None = None,
        date_rule: DateRule | None = None,
        done_marker: str | None = None,
        schemas: bool = False,
        checksum: str | None = None,
        manifest: str | None = None,
    ) -> None:
        """Where the target has `schemas`, `fin.payments` is the table `payments` in the schema `fin`."""
        self._schema = ""
        if schemas and table and table.count(".") == 1 and all(map(snake_case, table.split("."))):
            self._schema, table = table.split(".")
        self._table, self._marker = table, done_marker
        self._glob = compile_glob(pattern) if pattern else None
        self._regex = compile_regex(regex) if regex else None
        self._by_path = bool(self._regex and reads_path(self._regex))
        self._any_marker = re.compile(f"(?:^|/){templates.as_regex(done_marker)}$") if done_marker else None
        self._checksum, self._manifest = checksum, compile_glob(manifest) if manifest else None
        self._any_checksum = checksum and re.compile(f"(?:^|/){templates.as_regex(checksum)}$", re.IGNORECASE)
        self._asks_for_prose = bool(re.search("readme|licen[sc]e", f"{pattern} {regex}", re.IGNORECASE))
        self.dates = DateReader(date_rule, regex) if date_rule else None
        self._fixed = _fitted(snake_case(table)) if table and not templates.variables(table) else None
        self.only_table = self.table("", "", {}) if self._fixed and not templates.variables(self._schema) else None

    def match(self, connection: str, path: str) -> Match | None:
        if not is_data(path, self._asks_for_prose) or (self._glob and not self._glob(path)):
            return None
        if self._any_marker and self._any_marker.search(path):
            return None
        if (self._checksum or self._manifest) and self.is_control(path):
            return None
        groups: dict[str, str] = {}
        if self._regex:
            found = self._regex.fullmatch(path if self._by_path else path.rpartition("/")[2])
            if not found:
                return None
            groups = found.groupdict("")
        if mail := MailPath.of(path):
            groups = mail.variables | groups
        match = Match(self.table(connection, path, groups), groups)
        if not self.dates:
            match.name_date = date_in(path)
            return match
        try:
            match.dated = self.dates.read(path)
            match.name_date, match.date_value = match.dated.iso, self.dates.value(match.dated)
        except (ValueError, OverflowError) as error:
            match.problem = str(error)
        return match

    def table(self, connection: str, path: str, groups: dict[str, str], member: str = "", sheet: str = "") -> str:
        """The table for a file, or for one member or sheet of it."""
        table = self._table_in_schema(connection, path, groups, member, sheet)
        schema = self._schema and snake_case(templates.fill(self._schema, values(connection, path, groups)))
        return f"{_fitted(schema)}.{table}" if schema else table

    def _table_in_schema(self, connection: str, path: str, groups: dict[str, str], member: str, sheet: str) -> str:
        if self._fixed:
            return self._fixed
        if self._table:
            named = snake_case(templates.fill(self._table, values(connection, path, groups) | {"sheet": sheet}))
            if named:
                return _fitted(named)
        # Partition folders are columns of one table, so they take no part in its name.
        source = without_partitions(connection.rstrip("/") + "/").rstrip("/").rpartition("/")[2]
        table = table_for(without_partitions(f"{path}/{member}" if member else path), stem(source))
        return _fitted(snake_case(f"{table} {sheet}") if sheet and not self._table else table)

    def may_feed(self, table: str) -> bool:
        """Whether files of this pipeline can go to `table`. Besides a fixed table, there are those of other sheets."""
        if is_versions_table(table):
            return False
        if not self.only_table:
            return not table.startswith(SCRATCH_PREFIX)
        schema, dot, fixed = self.only_table.rpartition(".")
        start = f"{fixed}_".encode()[: LONGEST_TABLE - 10]  # What is left of it in a name that was cut
        return table == self.only_table or table.encode().startswith(f"{schema}{dot}".encode() + start)

    def marker(self, connection: str, path: str, groups: dict[str, str]) -> str | None:
        """The path of the file's done marker, which lies beside it."""
        return self._marker and _beside(self._marker, connection, path, groups)

    def checksum_file(self, connection: str, path: str, groups: dict[str, str]) -> str | None:
        return self._checksum and _beside(self._checksum, connection, path, groups)

    def is_control(self, path: str) -> bool:
        """Whether it is a checksum file or a manifest, and so is never data."""
        return bool(
            (self._any_checksum and self._any_checksum.search(path)) or (self._manifest and self._manifest(path))
        )

    def is_manifest(self, path: str) -> bool:
        """Whether it is a manifest.

        Its checksum file, done marker and unfinished upload are not, even if the glob fits.
        """
        if not (self._manifest and self._manifest(path) and is_data(path, asked_for=True)):
            return False
        return not any(other.search(path) for other in (self._any_checksum, self._any_marker) if other)


def _beside(template: str, connection: str, path: str, groups: dict[str, str]) -> str:
    name = templates.fill(template, values(connection, path, groups))
    return name if "${path}" in template else path[: path.rfind("/") + 1] + name


def table_beside(table: str, label: str) -> str:
    """The table for a sheet that does not go to `table`, in the same schema."""
    schema, dot, name = table.rpartition(".")
    return schema + dot + _fitted(f"{name}_{label}")


def versions_table(table: str) -> str:
    """The table that holds every loaded row of a keyed table, in the same schema."""
    schema, dot, name = table.rpartition(".")
    return schema + dot + _fitted(_VERSIONS + name)


def is_versions_table(table: str) -> bool:
    return table.rpartition(".")[2].startswith(_VERSIONS)


def values(connection: str, path: str, groups: dict[str, str]) -> dict[str, str]:
    """The values of the template variables for a file."""
    name = path.rpartition("/")[2]
    return {"name": name, "stem": stem(name), "path": path, "connection": connection} | groups


def _fitted(table: str) -> str:
    spelt = table.encode()
    if len(spelt) <= LONGEST_TABLE:
        return table
    return f"{spelt[: LONGEST_TABLE - 9].decode(errors='ignore').rstrip('_')}_{zlib.crc32(spelt):08x}"
