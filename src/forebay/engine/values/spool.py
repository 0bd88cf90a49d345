"""Checked rows on their way to a commit: in memory while they are few, and otherwise on disk."""

from __future__ import annotations

import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing

import pyarrow as pa

IN_MEMORY = 1 << 20  # For each spool
SHARED_MEMORY = 40 << 20  # For all the larger ones that are `of` one batch
_sharing: weakref.WeakSet[Spool] = weakref.WeakSet()
_sharing_lock = threading.Lock()


class Spool:
    """Batches may differ in their columns and types. Write them, `close`, then read them any number of times."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._batches: list[pa.RecordBatch] = []
        self._files: list[str] = []
        self._open: tuple[pa.Schema, pa.OSFile, pa.ipc.RecordBatchStreamWriter] | None = None
        self.memory = self.size = 0  # The bytes in memory, and all that were written

    @classmethod
    def of(cls, batch: pa.RecordBatch, folder: str) -> Spool:
        """A closed spool of one batch. That is in memory already, so it stays there while few others do."""
        spool, memory = cls(folder), batch.get_total_buffer_size()
        with _sharing_lock:
            if memory > IN_MEMORY and memory + sum(each.memory for each in _sharing) <= SHARED_MEMORY:
                spool._batches, spool.memory, spool.size = [batch], memory, batch.nbytes
                _sharing.add(spool)
                return spool
        with closing(spool):
            spool.write(batch)
        return spool

    def write(self, batch: pa.RecordBatch) -> None:
        self._batches.append(batch)
        self.size += batch.nbytes
        self.memory += batch.get_total_buffer_size()
        if self._files or self.memory > IN_MEMORY:
            for each in self._batches:
                self._writer(each.schema).write_batch(each)
            self._batches, self.memory = [], 0

    def _writer(self, schema: pa.Schema) -> pa.ipc.RecordBatchStreamWriter:
        if not self._open or self._open[0] != schema:
            self.close()
            descriptor, path = tempfile.mkstemp(".arrows", dir=self._folder)
            os.close(descriptor)
            self._files.append(path)
            # Appending: ext4 flushes a file to disk on close if it was ever truncated, and nobody needs that here.
            file = pa.OSFile(path, "ab")
            self._open = schema, file, pa.ipc.new_stream(file, schema)
        return self._open[2]

    def close(self) -> None:
        if self._open:
            (_, file, writer), self._open = self._open, None
            with file:
                writer.close()

    def clear(self) -> None:
        self.close()
        for path in self._files:
            os.remove(path)
        self._batches, self._files, self.memory, self.size = [], [], 0, 0

    def batches(self) -> Iterator[pa.RecordBatch]:
        # Read, not mapped: mapped pages count as the process's memory.
        for path in self._files:
            with pa.OSFile(path) as file:
                yield from pa.ipc.open_stream(file)
        yield from self._batches

    def absent_among(self, columns: frozenset[str]) -> frozenset[str]:
        """Those of `columns` that no batch has."""
        for batch in self.batches():
            if not (columns := columns.difference(batch.schema.names)):
                break
        return columns
