"""The folder or bucket that holds Delta tables."""

from __future__ import annotations

import errno
import io
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import obstore
from obstore.exceptions import AlreadyExistsError

from forebay.errors import Misconfigured
from forebay.stores import local_folder, open_bucket, scheme_of
from forebay.stores.settings import BucketUrl
from forebay.targets.lake.data_files import check_mounted, make_folder, sync

# Trino's vacuum deletes every file that the table does not list, except in the log's folder. The dot sorts this folder
# before the log's entries, so readers, who list from an entry onwards, never page through it.
OWN_FOLDER = "_delta_log/.forebay"
_SECRETS = {"access_key": "aws_access_key_id", "secret_key": "aws_secret_access_key", "session_token": "aws_token"}


class DeltaStore:
    """Paths start at the lake's root. Safe for threads."""

    options: dict[str, str]  # The same access, for deltalake
    needs_mirror = False  # deltalake cannot sign in with any options

    def uri(self, table: str) -> str:
        raise NotImplementedError

    def put(self, path: str, data: memoryview) -> None:
        raise NotImplementedError

    def create(self, path: str, data: memoryview) -> bool:
        """Create a file atomically, and only if nothing is at `path`.

        Returns whether it did. Every commit relies on this.
        """
        raise NotImplementedError

    def open(self, path: str) -> Any:
        """Open a file in a form that pyarrow can read."""
        raise NotImplementedError

    def folders(self) -> list[str]:
        raise NotImplementedError

    def names(self, folder: str, after: str) -> Iterator[str]:
        """The files in `folder`. Those that sort before `after` may be left out."""
        raise NotImplementedError

    def has(self, folder: str) -> bool:
        return next(self.names(folder, ""), None) is not None

    def get(self, path: str) -> bytes:
        """Raises FileNotFoundError."""
        raise NotImplementedError

    def delete(self, path: str) -> None:
        raise NotImplementedError

    def delete_folder(self, folder: str) -> None:
        """Delete a folder and everything in it."""
        raise NotImplementedError


class FolderStore(DeltaStore):
    def __init__(self, path: str, root_config: Mapping[str, Any]) -> None:
        self.root, self.options = Path(local_folder(path, root_config)), {}
        check_mounted(str(self.root))

    def uri(self, table: str) -> str:
        return (self.root / table).as_uri()

    def folders(self) -> list[str]:
        return [name for name in _entries(self.root) if (self.root / name).is_dir()]

    def names(self, folder: str, after: str) -> Iterator[str]:
        return (name for name in _entries(self.root / folder) if name > after)

    def has(self, folder: str) -> bool:
        return (self.root / folder).is_dir()

    def get(self, path: str) -> bytes:
        return (self.root / path).read_bytes()

    def open(self, path: str) -> Any:
        return (self.root / path).open("rb")

    def put(self, path: str, data: memoryview) -> None:
        file = self.root / path
        make_folder(str(file.parent))
        file.write_bytes(data)
        sync(str(file))

    def create(self, path: str, data: memoryview) -> bool:
        staged = f"{path.rpartition('/')[0]}/.{uuid.uuid4().hex}.tmp"
        try:
            self.put(staged, data)
            _link(self.root / staged, self.root / path)
        except FileExistsError:
            return False
        finally:
            self.delete(staged)
        sync(str(self.root / path))
        return True

    def delete(self, path: str) -> None:
        (self.root / path).unlink(missing_ok=True)

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / folder)


class BucketStore(DeltaStore):
    def __init__(self, config: Mapping[str, Any], root_config: Mapping[str, Any]) -> None:
        bucket = open_bucket(config, root_config)
        with bucket.explained("open", bucket.prefix):
            self.store = bucket.new_store(bucket.prefix or None, bucket.timeout)
            self.needs_mirror = bucket.is_federated()
        url, scheme = BucketUrl.of(config["url"]), scheme_of(config["url"])
        self._root = f"{scheme if scheme in ('s3', 'gs') else 'az'}://{url.bucket}/{quote(url.prefix)}".rstrip("/")
        self._heeds_conditions = False
        self.options = {str(name): str(value) for name, value in self.store.config.items()}
        self.options |= {option: config[name] for name, option in _SECRETS.items() if config.get(name)}
        self.options["allow_http"] = str((config.get("endpoint") or "").startswith("http://")).lower()
        if scheme == "s3" and config.get("endpoint"):
            self.options["aws_endpoint_url"] = config["endpoint"]
        if config.get("key_file"):
            self.options["google_service_account"] = local_folder(config["key_file"], root_config)

    def uri(self, table: str) -> str:
        return f"{self._root}/{quote(table)}"

    def folders(self) -> list[str]:
        return [folder.rstrip("/") for folder in self.store.list_with_delimiter()["common_prefixes"]]

    def names(self, folder: str, after: str) -> Iterator[str]:
        for page in self.store.list(folder, offset=f"{folder}/{after}", chunk_size=1000):
            yield from (found["path"][len(folder) + 1 :] for found in page)

    def get(self, path: str) -> bytes:
        return bytes(self.store.get(path).bytes())

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.store.delete(path)

    def delete_folder(self, folder: str) -> None:
        for name in list(self.names(folder, "")):
            self.delete(f"{folder}/{name}")

    def open(self, path: str) -> Any:
        return _Seekable(obstore.open_reader(self.store, path))

    def put(self, path: str, data: memoryview) -> None:
        self.store.put(path, data)

    def create(self, path: str, data: memoryview) -> bool:
        if not self._heeds_conditions:
            self._try_conditions(path.partition("/")[0])
        return self._put_if_absent(path, data)

    def _put_if_absent(self, path: str, data: memoryview) -> bool:
        try:
            self.store.put(path, data, mode="create", use_multipart=False)
        except AlreadyExistsError:
            return False
        return True

    def _try_conditions(self, table: str) -> None:
        """Some S3-compatible servers ignore the condition, and one writer would then erase another's commit."""
        probe, data = f"{table}/{OWN_FOLDER}/conditional-write", memoryview(b"1")
        if self._put_if_absent(probe, data) and self._put_if_absent(probe, data):
            raise Misconfigured(
                f"The server of {self._root} ignores conditional writes (If-None-Match), without which Delta commits "
                "can be lost. Upgrade it, or load into Iceberg."
            )
        self._heeds_conditions = True


class _Seekable(io.RawIOBase):
    """obstore's reader lacks some of what pyarrow asks of a file."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        return bytes(self._reader.read(size))

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return int(self._reader.seek(offset, whence))


def _link(file: Path, name: Path) -> None:
    try:
        os.link(file, name)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP):
            raise
        raise Misconfigured(
            f"{name.parent} is on a drive without hard links, which Delta commits need. Use another, or a bucket."
        ) from error


def _entries(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []
