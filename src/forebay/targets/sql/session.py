"""How a database is reached."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

from forebay.errors import ForebayError
from forebay.targets.sql.columns import CatalogColumn
from forebay.targets.sql.dialect import Dialect

if TYPE_CHECKING:
    import pyarrow as pa


class Session:
    """A connection to a database, with the methods for reading. Each commit procedure's subclass adds those for
    writing.

    A session connects when it is first used, and again after an outage. One thread uses it.
    """

    dialect: Dialect
    driver_errors: ClassVar[tuple[type[Exception], ...]]

    def __init__(self, settings: Any, folder: str) -> None:
        """`settings` is the target's validated `schema`. Relative paths in it start at `folder`."""
        self.settings, self.folder = settings, folder

    def reading(self) -> AbstractContextManager[object]:
        """A block in which `execute` and `columns` may be called, and raise forebay's errors. It changes nothing."""
        return self.translated()

    def execute(self, sql: str) -> list[Any]:
        """Run one statement, and return its rows as tuples."""
        raise NotImplementedError

    def stream(self, sql: str, schema: pa.Schema | None) -> pa.RecordBatchReader:
        """A query's rows, in bounded memory. They stay readable while the session is put to other uses.

        With `schema`, the columns are `Dialect.selected` ones. Without it the SQL is a user's: see `Target.query`.
        """
        raise NotImplementedError

    def columns(self, table: str) -> list[CatalogColumn]:
        """The columns of a table that exists, in order."""
        raise NotImplementedError

    def schemas_with_heads(self) -> list[str]:
        """The schemas whose heads this user may read, where a table could have been loaded under another name."""
        return []

    def classify(self, error: Any, users_sql: bool = False) -> ForebayError:
        """What one of `driver_errors` means: BadFile for a refused row, Misconfigured if it lasts, or Transient."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    @contextmanager
    def translated(self, users_sql: bool = False) -> Iterator[None]:
        try:
            yield
        except self.driver_errors as error:
            raise self.classify(error, users_sql) from error
