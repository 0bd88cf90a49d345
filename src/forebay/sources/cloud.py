"""Amazon S3 and its look-alikes, Azure Blob and Data Lake Gen2, and Google Cloud Storage."""

from __future__ import annotations

import posixpath
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from forebay.errors import Conflict, ConnectionError, Transient
from forebay.model import FileEntry
from forebay.sources.connection import Connection, FileReceiver, Tell
from forebay.sources.settings import S3SourceSettings
from forebay.sources.stamps import changed, expect_version, gone
from forebay.stores import open_bucket
from forebay.stores.bucket import Denied, Missing, OtherVersion
from forebay.stores.settings import AzureSettings, GcsSettings


class BucketConnection(Connection):
    checks_stamp = True

    def __init__(self, config: dict[str, Any], root_config: Mapping[str, Any]) -> None:
        super().__init__(config, root_config)
        self.concurrency = config["concurrency"]
        self._bucket = open_bucket(config, root_config)

    def list(self) -> Iterable[FileEntry]:
        return self._list("")

    def stat(self, path: str) -> FileEntry | None:
        with _as_connection_error():
            found = self._bucket.head(self._folder_of(path) + path)
        return found and replace(found, path=path)

    def copy(self, file_entry: FileEntry, local_path: str) -> None:
        with _about(file_entry), open(local_path, "wb") as sink:
            version = None if file_entry.growing else file_entry.etag
            sink.writelines(self._bucket.read(self._folder_of(file_entry.path) + file_entry.path, version))
            if sink.tell() != file_entry.size and not file_entry.growing:
                raise changed(file_entry)

    def delete(self, file_entry: FileEntry) -> None:
        if now := self.stat(file_entry.path):
            expect_version(file_entry, now)
            with _about(file_entry):
                self._bucket.delete(self._folder_of(file_entry.path) + file_entry.path, file_entry.etag)

    def move(self, file_entry: FileEntry, path: str) -> None:
        expect_version(file_entry, self.stat(file_entry.path))
        with _about(file_entry):
            folder = self._folder_of(file_entry.path)
            destination = posixpath.normpath(folder + path)
            source = replace(file_entry, path=folder + file_entry.path)
            try:
                self._bucket.copy(source, destination)
            except Conflict:
                # An earlier try may have made the copy and failed to delete. Each further try must not make another.
                if not self._bucket.holds_copy(source, destination):
                    raise
        self.delete(file_entry)

    def make_scratch_folder(self, path: str) -> None:
        """A bucket has no folders."""

    def write_scratch_file(self, path: str, content: bytes) -> None:
        with _as_connection_error():
            self._bucket.put(self._bucket.folder + path, content, overwrite=True)

    def remove_scratch_folder(self, path: str) -> None:
        """A bucket has no folders."""

    def close(self) -> None:
        self._bucket.close()

    def _list(self, after: str) -> Iterable[FileEntry]:
        folder = self._bucket.folder
        with _as_connection_error():
            files = [*self._bucket.list(folder, after and folder + after)]
            for file in files:
                file.path = file.path[len(folder) :]
            if not files and (single := self._single_file()):
                files = [replace(single, path=posixpath.basename(single.path))]
        return [file for file in files if file.path > after]  # Not every store heeds the starting point.

    def _single_file(self) -> FileEntry | None:
        with suppress(Denied):  # A policy for `in/*` does not cover `in`.
            return self._bucket.head(self._bucket.prefix) if self._bucket.prefix else None
        return None

    def _folder_of(self, path: str) -> str:
        prefix = self._bucket.prefix
        single_file = path == posixpath.basename(prefix) and self._single_file()
        return prefix.removesuffix(path) if single_file else self._bucket.folder


class OrderedBucketConnection(BucketConnection):
    def list_after(self, path: str) -> Iterable[FileEntry]:
        return self._list(path)


class S3Connection(OrderedBucketConnection):
    schema = S3SourceSettings

    def listen_for_events(self, tell: Tell, stop: threading.Event) -> None:
        if self.config["events"]:
            from forebay.sources import sqs

            sqs.listen(self.config, tell, stop)

    def check_events(self) -> None:
        if self.config["events"]:
            from forebay.sources import sqs

            sqs.check(self.config)


class GcsConnection(OrderedBucketConnection):
    schema = GcsSettings


class AzureConnection(BucketConnection):
    """An Azure container. It has no `list_after`, because a Gen2 account sorts `/` before every other character."""

    schema = AzureSettings


class S3Receiver(FileReceiver):
    connection_class = S3Connection


class GcsReceiver(FileReceiver):
    connection_class = GcsConnection


class AzureReceiver(FileReceiver):
    connection_class = AzureConnection


@contextmanager
def _as_connection_error() -> Iterator[None]:
    try:
        yield
    except ConnectionError:
        raise
    except (Transient, OSError) as error:
        raise ConnectionError(str(error)) from error


@contextmanager
def _about(listed: FileEntry) -> Iterator[None]:
    with _as_connection_error():
        try:
            yield
        except Missing:
            raise gone(listed) from None
        except OtherVersion:
            raise changed(listed) from None
