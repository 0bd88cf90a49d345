"""Calls to BigQuery's API: settings, credentials, jobs that start once, and retries."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import IO, Any, Self, cast

from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
from google.cloud.bigquery.retry import DEFAULT_JOB_RETRY
from google.oauth2 import service_account
from pydantic import BaseModel, Field, field_validator, model_validator
from requests.adapters import HTTPAdapter

from forebay.errors import Misconfigured, Transient
from forebay.targets.bigquery.dialect import BigQueryDialect
from forebay.targets.bigquery.faults import ERRORS
from forebay.text.units import Duration

JOB_SECONDS = 6 * 3600  # BigQuery stops a commit that takes longer, so an older claim is known to be dead.
_REQUEST_SECONDS = 120.0
URL = re.compile(r"bigquery://([\w.:-]+)/(\w+)/?", re.ASCII)


class BigQuerySettings(BaseModel, extra="forbid"):
    url: str = Field(description="`bigquery://project/dataset`. The dataset is made if need be.")
    location: str | None = Field(None, description="Where a new dataset goes, such as `EU`. Default: `US`.")
    credentials_file: str | None = Field(
        None, description="A service account's key file. Default: Google's application default credentials."
    )
    endpoint: str | None = Field(None, description="Another address for the API, such as an emulator's.")
    anonymous: bool = Field(False, description="Send no credentials. Only with `endpoint`.")
    retry_timeout: Duration = Field(120.0, description="How long to keep trying after an error that may pass.")

    @field_validator("url")
    @classmethod
    def _names_a_dataset(cls, url: str) -> str:
        if not URL.fullmatch(url):
            raise ValueError("This should be bigquery://project/dataset, with letters, digits and _ in the dataset")
        return url

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if self.anonymous and (self.credentials_file or not self.endpoint):
            raise ValueError("`anonymous` needs `endpoint`, and cannot go with `credentials_file`")
        return self


class _WithTimeout(HTTPAdapter):
    """The client asks for a job's end and for pages of rows with no time-out, and would wait for ever."""

    def send(self, request: Any, stream: bool = False, timeout: Any = None, *more: Any, **options: Any) -> Any:
        return super().send(request, stream, timeout or _REQUEST_SECONDS, *more, **options)


class Service:
    def __init__(self, settings: BigQuerySettings, folder: str) -> None:
        self.settings, self._folder = settings, folder
        self.project, self.dataset = URL.findall(settings.url)[0]
        self.dialect = BigQueryDialect(self.dataset, self.project)
        self._reference = bigquery.DatasetReference(self.project, self.dataset)
        self._retry = bigquery.DEFAULT_RETRY.with_timeout(settings.retry_timeout)
        self._limits: dict[str, Any] = {"retry": self._retry, "timeout": _REQUEST_SECONDS}

    @cached_property
    def _client(self) -> bigquery.Client:
        settings, credentials = self.settings, None
        if settings.anonymous:
            credentials = AnonymousCredentials()  # type: ignore[no-untyped-call]
        elif settings.credentials_file:
            path = os.path.join(self._folder, os.path.expanduser(settings.credentials_file))
            try:
                credentials = service_account.Credentials.from_service_account_file(path)  # type: ignore[no-untyped-call]
            except (OSError, ValueError):
                raise Misconfigured(f"credentials_file: {path} is missing, or is no service account's key.") from None
        options = {"api_endpoint": settings.endpoint} if settings.endpoint else None
        client = bigquery.Client(self.project, credentials, client_options=options)
        for scheme in ("http://", "https://"):
            client._http.mount(scheme, _WithTimeout())
        return client

    @cached_property
    def _about_dataset(self) -> bigquery.Dataset:
        return self._client.get_dataset(self._reference, **self._limits)

    @property
    def _location(self) -> str | None:
        """Jobs can be found only in their location, which is the dataset's."""
        return cast(str | None, self._about_dataset.location)

    @property
    def is_collated(self) -> bool:
        """Whether text columns of new tables would get a collation from the dataset."""
        return bool(self._about_dataset.to_api_repr().get("defaultCollation"))

    def expires_partitions(self, table: str) -> bool:
        """Whether a new table of that name would get a partition expiry from its dataset."""
        dataset = bigquery.DatasetReference(self.project, self.dialect.split(table)[0])
        return bool(self._client.get_dataset(dataset, **self._limits).default_partition_expiration_ms)

    def close(self) -> None:
        if client := self.__dict__.pop("_client", None):
            client.close()

    def table(self, name: str) -> bigquery.Table | None:
        dataset, table = self.dialect.split(name)
        reference = bigquery.DatasetReference(self.project, dataset).table(table)
        with suppress(exceptions.NotFound):
            return self._client.get_table(reference, **self._limits)
        return None

    def labels(self) -> dict[str, dict[str, str]]:
        """Of every table, under the name that forebay calls it by."""
        with suppress(exceptions.NotFound):
            fold = str.lower if self._about_dataset.is_case_insensitive else str
            found = self._client.list_tables(self._reference, page_size=1000, **self._limits)
            return {fold(table.table_id): table.labels for table in found}
        return {}

    def make_datasets(self, table: str) -> None:
        """The target's own, and the one for `table` in the same location, since a script works in only one."""
        for name in dict.fromkeys((self.dataset, self.dialect.split(table)[0])):
            dataset = bigquery.Dataset(bigquery.DatasetReference(self.project, name))
            try:
                self._client.get_dataset(dataset.reference, **self._limits)  # Making it takes a right that few have.
            except exceptions.NotFound:
                dataset.location = self.settings.location if name == self.dataset else self._location
                self._client.create_dataset(dataset, exists_ok=True, **self._limits)
                self.__dict__.pop("_about_dataset", None)

    def remove_expiry(self, name: str) -> None:
        """Take off the expiry that a table has from its dataset's default."""
        if (table := self.table(name)) and table.expires:
            change = bigquery.Table(table.reference)  # Without the ETag, which another writer may outdate
            change.expires = None
            self._client.update_table(change, ["expires"], **self._limits)

    def rows(self, sql: str) -> Any:
        config = bigquery.QueryJobConfig(default_dataset=self._reference, use_query_cache=False)
        again = DEFAULT_JOB_RETRY.with_timeout(self.settings.retry_timeout)
        return self._client.query_and_wait(
            sql, job_config=config, retry=self._retry, job_retry=again, api_timeout=_REQUEST_SECONDS, page_size=10_000
        )

    def statement_type(self, sql: str) -> str | None:
        config = bigquery.QueryJobConfig(default_dataset=self._reference, dry_run=True)
        return cast(str | None, self._client.query(sql, config, job_retry=None, **self._limits).statement_type)

    def hides_rows(self, table: str) -> bool:
        """Whether row access policies apply to the table with this quoted name."""
        job = self._client.query(f"SELECT COUNT(*) FROM {table}", job_retry=None, **self._limits)
        job.result(retry=self._retry, job_retry=None)
        statistics = job._properties.get("statistics", {})  # The client has no attribute for this field of the API.
        return bool(statistics.get("rowLevelSecurityStatistics", {}).get("rowLevelSecurityApplied"))

    def script(self, job_id: str, statements: list[str]) -> None:
        sql = ";\n".join(statements)
        config = bigquery.QueryJobConfig(job_timeout_ms=JOB_SECONDS * 1000)
        start = self._client.query
        self._once(job_id, lambda: start(sql, config, job_id, location=self._location, job_retry=None, **self._limits))

    def stage(self, name: str, definitions: str, parquet: IO[bytes]) -> None:
        """Load a new table, which expires by itself. The job has the table's name."""
        table = self._reference.table(name)
        expiry = "expiration_timestamp = TIMESTAMP_ADD(CURRENT_TIMESTAMP(), INTERVAL 1 DAY)"
        self.rows(f"CREATE TABLE IF NOT EXISTS `{table}` ({definitions}) OPTIONS ({expiry})")
        config = bigquery.LoadJobConfig(
            source_format="PARQUET",
            create_disposition="CREATE_NEVER",
            write_disposition="WRITE_APPEND",
            decimal_target_types=["NUMERIC", "BIGNUMERIC"],
        )
        size = parquet.seek(0, os.SEEK_END)
        options: dict[str, Any] = {"location": self._location, "job_config": config, "timeout": _REQUEST_SECONDS}
        self._once(name, lambda: self._client.load_table_from_file(parquet, table, True, size, job_id=name, **options))

    def unstage(self, name: str) -> None:
        with suppress(*ERRORS):
            self._client.delete_table(self._reference.table(name), not_found_ok=True, retry=None, timeout=10)  # type: ignore[arg-type]

    def is_running(self, job_id: str) -> bool:
        """A job that this user may not look at is taken to be running."""
        try:
            return bool(self._client.get_job(job_id, location=self._location, **self._limits).state != "DONE")
        except exceptions.NotFound:
            return False
        except exceptions.Forbidden:
            return True

    def _once(self, job_id: str, start: Callable[[], Any]) -> None:
        """A request that is sent again after a lost reply finds its job by the id, and starts no second one."""
        try:
            job = self._retry(start)()
        except exceptions.Conflict:
            job = self._started(job_id)
        job.result(retry=self._retry, **({"job_retry": None} if job.job_type == "query" else {}))

    def _started(self, job_id: str) -> Any:
        """For a while, BigQuery may refuse an id as taken and still not find its job."""
        not_yet = self._retry.with_predicate(lambda error: isinstance(error, exceptions.NotFound))
        try:
            return not_yet(self._client.get_job)(job_id, location=self._location, **self._limits)
        except exceptions.RetryError as error:
            raise Transient(f"BigQuery has taken the job {job_id}, and does not say how it went.") from error
