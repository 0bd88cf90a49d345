"""Keeps cells out of all that leaves the row path beside the rows, in a pipeline with `only`, `drop` or `mask`.

Cells can shift, so no cell is told, whatever its column. Rejects lose their text, and every sentence is cut down to
forebay's own words, the pipeline's settings and the names of columns. In any other pipeline this changes nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any

import pyarrow as pa

from forebay import errors
from forebay.config.model import Pipeline
from forebay.errors import BadFile, ForebayError
from forebay.model import Contract, Reject
from forebay.model.options import DeclaredColumn
from forebay.schema import Sink
from forebay.schema.names import run_together
from forebay.schema.personal import is_no_name
from forebay.schema.rules.checks import Check
from forebay.schema.rules.values import expectations
from forebay.text.naming import snake_case
from forebay.text.own_words import Allowed, own_words

_cut_down = lru_cache(maxsize=1024)(own_words)  # The rejects of one file often have one reason.


class Censor:
    def __init__(self, settings: Pipeline, contract: Contract | None = None) -> None:
        self._settings, self._contract = settings, contract
        self._is_on = settings.schema_rules.protects_values
        self._met: list[str] = []
        self._sink: _CensoredSink | None = None

    def allow(self, names: Iterable[str | None]) -> None:
        """Let messages hold these, which come from no cell."""
        if self._is_on:
            self._allowed = self._allowed._replace(names=self._allowed.names | set(filter(None, names)))

    def meet(self, headings: list[str]) -> None:
        """Let messages quote the file's headings, but only if the protected columns are among them.

        Otherwise the headings may be a row of values.
        """
        if not self._is_on or headings == self._met:
            return
        self._met, rules = headings, self._settings.schema_rules
        renames = {run_together(old): run_together(new) for old, new in rules.rename.items()}
        found = {each for key in map(run_together, headings) for each in (key, renames.get(key))}
        if found.issuperset(map(run_together, (*rules.mask, *rules.drop, *(rules.only or ())))):
            self.allow(name for each in headings if not is_no_name(each) for name in (each, snake_case(each)))

    def text(self, message: str) -> str:
        return _cut_down(message, self._allowed) if self._is_on else message

    def notes(self, notes: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(map(self.text, notes))) if self._is_on else list(notes)

    def reject(self, reject: Reject) -> Reject:
        if not self._is_on:
            return reject
        faults = tuple(
            each._replace(column=self._column(each.column), reason=self.text(each.reason)) for each in reject.faults
        )
        column = self._column(reject.column)
        return Reject(reject.line, "", self.text(reject.reason), column, None, reject.unfinished, faults)

    def dialect(self, dialect: dict[str, Any]) -> dict[str, Any]:
        """The dialect, made safe to show.

        The path to a file's records is made of its keys, which may be personal data.
        """
        if self._is_on and is_no_name(str(dialect.get("options", ""))):
            return {key: value for key, value in dialect.items() if key != "options"}
        return dialect

    def sink(self, sink: Sink) -> Sink:
        self._sink = _CensoredSink(sink, self) if self._is_on else None
        return self._sink or sink

    def bad_file(self, error: BadFile) -> BadFile:
        if not self._is_on:
            return error
        kind: type[BadFile] = _plain_kind(error)
        remedy = error.remedy and self.text(error.remedy)
        return kind(self.text(error.cause), error.line, self._column(error.column), remedy, error.member)

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Replace any error that is raised inside with a censored one. Its stack trace shows code, but no values."""
        try:
            yield
        except Exception as error:
            if not self._is_on:
                raise
            is_the_systems = isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno)
            if is_the_systems or (self._sink and error is self._sink.error):
                raise error from None
            raise self._clean(error).with_traceback(error.__traceback__) from None

    def _clean(self, error: Exception) -> ForebayError:
        if isinstance(error, BadFile):
            return self.bad_file(error)
        if not isinstance(error, ForebayError):
            return ForebayError(f"Unexpected {type(error).__name__}: {self.text(str(error))}")
        kind: type[ForebayError] = _plain_kind(error)
        return kind(self.text(str(error)))

    def _column(self, name: str | None) -> str | None:
        return name if name and self.text(f'"{name}"') == f'"{name}"' else None

    @cached_property
    def _allowed(self) -> Allowed:
        settings, rules, key = self._settings, self._settings.schema_rules, self._settings.row_key
        checks = [Check(name, sql) for name, sql in rules.checks.items()]
        named = [*rules.columns, *rules.mask, *rules.drop, *(rules.only or ()), *rules.rename, *rules.rename.values()]
        named += [*key.columns, *key.not_null, *(name for check in checks for name in check.names)]
        names = {*named, *map(snake_case, named), *rules.checks, *settings.transforms}
        names |= {column.name for column in self._contract.columns} if self._contract else set()
        phrases = {check.expected for check in checks} | {check.place for check in checks}
        for rule in rules.columns.values():
            phrases |= set(expectations(rule).values()) if isinstance(rule, DeclaredColumn) else set()
        return Allowed(frozenset(names), frozenset(phrases))


def _plain_kind(error: ForebayError) -> Any:
    """The nearest class that callers sort errors by. One of a plugin's own may show more than its message."""
    return next(each for each in type(error).__mro__ if each.__module__ == errors.__name__)


class _CensoredSink:
    """The sink gets nothing that is protected, so an `error` of its own may reach the caller as it is."""

    def __init__(self, sink: Sink, censor: Censor) -> None:
        self._sink, self._censor = sink, censor
        self.error: Exception | None = None

    def write(self, batch: pa.RecordBatch) -> None:
        self._call(self._sink.write, batch)

    def reject(self, reject: Reject) -> None:
        self._call(self._sink.reject, self._censor.reject(reject))

    def reset(self) -> None:
        self._sink.reset()

    def _call(self, method: Callable[[Any], None], argument: object) -> None:
        try:
            method(argument)
        except Exception as error:
            self.error = error
            raise
