"""A local copy of a table's log, for storage that forebay can sign in to and deltalake cannot.

deltalake takes no token for Google Cloud Storage, and knows nothing of workload identity federation. It can then clean
up only this copy, so the deleting of old log entries is left to the table's other engines.
"""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path

import deltalake

from forebay.targets.delta.log_files import LAST_CHECKPOINT, recent_files
from forebay.targets.delta.store import DeltaStore


class Mirror:
    """`table` can replay the log, and cannot read rows. The copy is removed with this object."""

    def __init__(self, store: DeltaStore, name: str, version: int) -> None:
        self._store, self._name = store, name
        self._folder = Path(tempfile.mkdtemp(prefix="forebay-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self._fetch(f"_delta_log/{file}" for file in recent_files(store, name, version))
        self._fetch(f"_delta_log/_sidecars/{file}" for file in store.names(f"{name}/_delta_log/_sidecars", ""))
        self.table = deltalake.DeltaTable(self._folder, version)

    def fetch_deletion_vectors(self) -> None:
        files = self._store.names(self._name, "")
        self._fetch(path for path in files if path.rpartition("/")[2].startswith("deletion_vector_"))

    def write_checkpoint(self) -> None:
        log = self._folder / "_delta_log"
        before = set(log.rglob("*.*"))
        self.table.create_checkpoint()
        # A reader must never find a file that names one which is not there yet.
        new = sorted(set(log.rglob("*.*")) - before, key=lambda file: file.parent == log)
        for file in (*new, log / LAST_CHECKPOINT):
            self._store.put(f"{self._name}/{file.relative_to(self._folder).as_posix()}", memoryview(file.read_bytes()))

    def _fetch(self, paths: Iterable[str]) -> None:
        for path in paths:
            if not (file := self._folder / path).exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(self._store.get(f"{self._name}/{path}"))
