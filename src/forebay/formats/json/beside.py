"""The members of an envelope that lie beside its records, as columns of their rows."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from forebay.arrays.buffers import Vector
from forebay.errors import BadFile
from forebay.formats.json.columns import Columns, json_batch
from forebay.formats.json.exact import ParsedRecords
from forebay.formats.json.splitting import Places, RecordRun
from forebay.formats.json.tree import ABSENT, Nodes
from forebay.model import Batch
from forebay.model.options import Limits

LONGEST_REPEATED = 4096  # A longer member is kept on its envelope's first row alone
_CELL_BYTES = 16


class Beside:
    """The members of some envelopes, each as one object. `firsts` has the number of each envelope's first record."""

    INDEX = "index."  # The key for an array that has a label for each record. No path is written so.

    def __init__(self, members: RecordRun, firsts: Places, limits: Limits) -> None:
        try:
            parsed = ParsedRecords(members, limits, objects=True)
        except BadFile as error:
            raise BadFile(f"Beside the records: {error.cause}", remedy=error.remedy) from None
        for reject in parsed.rejects:
            raise BadFile(f"Beside the records: {reject.reason}", reject.line, remedy="Send a corrected file.")
        self._tree, self._firsts = parsed.tree, firsts
        self._members = dict(parsed.members.items())
        self._long = {key: self._tree.lengths(nodes) > LONGEST_REPEATED for key, nodes in self._members.items()}
        self._labels, self._label_counts = self._tree.children(self._members.get(self.INDEX, firsts[:0]))
        self._last_envelope = ABSENT
        repeated = (self._tree.lengths(nodes)[~self._long[key]] for key, nodes in self._members.items())
        self.row_bytes = sum(int(lengths.max(initial=0)) + _CELL_BYTES for lengths in repeated)

    @property
    def keys(self) -> list[str]:
        return ["index" if key == self.INDEX else key for key in self._members]

    @property
    def long_keys(self) -> list[str]:
        return [key for key, long in self._long.items() if long.any() and key != self.INDEX]

    def check_counts(self, counts: Places) -> None:
        """`counts` are those of the records in each envelope."""
        if self.INDEX in self._members and ((counts != self._label_counts) & (self._members[self.INDEX] >= 0)).any():
            raise BadFile('"index" and "data" differ in length.', remedy="Send a corrected file.")

    def joined(self, batch: Batch, numbers: Places, names: Iterable[str]) -> Batch:
        """The batch of the records with those numbers, and a column for each member. Batches must come in order."""
        envelopes = np.searchsorted(self._firsts, numbers, "right") - 1
        later = np.diff(envelopes, prepend=self._last_envelope) == 0
        self._last_envelope = int(envelopes[-1])
        members = [
            self._label_nodes(numbers, envelopes)
            if key == self.INDEX
            else np.where(self._long[key][envelopes] & later, ABSENT, nodes[envelopes])
            for key, nodes in self._members.items()
        ]
        readers = [partial(self._read, nodes) for nodes in members]
        # Records that are arrays have every column.
        own = batch.absent or [partial(_are_absent, np.zeros_like(numbers))] * batch.data.num_columns
        absent = [*own, *(partial(_are_absent, nodes) for nodes in members)]
        columns = [*batch.data.columns, *(read(pa.null()) for read in readers)]
        data = json_batch([*batch.data.schema.names, *names], columns, len(numbers))
        return replace(batch, data=data, as_written=[*batch.as_written, *readers], absent=absent)

    def _label_nodes(self, numbers: Places, envelopes: Places) -> Nodes:
        places, counts = numbers - self._firsts[envelopes], self._label_counts
        wanted = np.where(places < counts[envelopes], (np.cumsum(counts) - counts)[envelopes] + places, ABSENT)
        return np.where(wanted == ABSENT, ABSENT, self._labels.take(wanted) if len(self._labels) else ABSENT)

    def _read(self, nodes: Nodes, wanted: pa.DataType) -> pa.Array:
        distinct, places = np.unique(nodes, return_inverse=True)
        return Columns(self._tree).of(distinct, wanted).take(places)


def _are_absent(nodes: Nodes) -> Vector:
    absent: Vector = nodes == ABSENT
    return absent
