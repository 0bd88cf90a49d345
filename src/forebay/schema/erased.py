"""The values that `erase` keeps out of a table. Only keyed hashes of them are kept, in their column's formats."""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NotRequired, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, flags
from forebay.errors import Misconfigured
from forebay.model import Contract
from forebay.schema.rendering import to_text

KEY = "erased"  # In `Column.formats`
_HASH_BYTES = 12
_CELLS = re.compile(r"""[^,;|\t\r\n"]+""")
_WORDS = re.compile(r"""[^,;|\s"'<>()\[\]{}:=]+""")


class ErasedValues(TypedDict):
    """What is stored for one column. It is part of the stored format."""

    at: float  # When it last changed. Of two copies, the later one holds
    salt: str
    hashes: str  # In hex, one after another
    key_check: NotRequired[str]  # Set if `mask_key` is a part of the key. It tells whether that is still the same


Erasures = Mapping[str, ErasedValues]  # By column


def spelt(values: pa.Array) -> pa.Array:
    """The text by which values are compared. It stays the same when a column is widened.

    Spaces around a value do not count, and nor does the letter case of an e-mail address.
    """
    text = to_text(values)
    if pa.types.is_decimal(values.type):
        return pc.replace_substring_regex(text, r"\.0+$|(\.[0-9]*[1-9])0+$", r"\1")
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(text, " 00:00:00$", "")
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.match_substring(text, "@"), pc.utf8_lower(text), text)


def erasures_of(contract: Contract | None) -> dict[str, ErasedValues]:
    return {each.name: each.formats[KEY] for each in contract.columns if KEY in each.formats} if contract else {}


def newest(remembered: Erasures, stored: Erasures) -> dict[str, ErasedValues]:
    """The ledger's copy and the table's, together. A column that was renamed since is known by its salt."""
    names = {each["salt"]: name for name, each in stored.items()}
    found = dict(stored)
    for name, each in remembered.items():
        name = names.get(each["salt"], name)
        if name not in found or found[name]["at"] < each["at"]:
            found[name] = each
    return found


def with_erasures(contract: Contract, erasures: Erasures) -> Contract:
    """The contract with these erasures. If it has them already, the same object is returned."""
    columns = tuple(
        replace(column, formats=column.formats | {KEY: erasures[column.name]})
        if column.name in erasures and column.formats.get(KEY) != erasures[column.name]
        else column
        for column in contract.columns
    )
    return contract if columns == contract.columns else replace(contract, columns=columns)


def no_values(mask_key: str | None = None, salt: str | None = None) -> ErasedValues:
    """An empty set of erased values. With `mask_key`, even a reader of the target cannot test guesses against it."""
    values = ErasedValues(at=time.time(), salt=salt or os.urandom(16).hex(), hashes="")
    if mask_key:
        values["key_check"] = _key_check(values["salt"], mask_key)
    return values


def _key_check(salt: str, mask_key: str) -> str:
    return hashlib.sha256(_secret(salt, mask_key)).hexdigest()[:8]


def _secret(salt: str, mask_key: str) -> bytes:
    return hashlib.sha256(f"{salt}{mask_key}".encode()).digest()


@lru_cache(maxsize=64)
def _split(hashes: str) -> frozenset[bytes]:
    joined = bytes.fromhex(hashes)
    return frozenset(joined[start : start + _HASH_BYTES] for start in range(0, len(joined), _HASH_BYTES))


class ErasedColumn:
    """Recognises the erased values of one column. Raises Misconfigured if the key to their hashes is missing."""

    def __init__(self, name: str, stored: ErasedValues, mask_key: str | None) -> None:
        self._stored, self._hashes = stored, _split(stored["hashes"])
        mask_key = (mask_key or "") if "key_check" in stored else ""
        if "key_check" in stored and stored["key_check"] != _key_check(stored["salt"], mask_key):
            raise Misconfigured(
                f'Values of column "{name}" were erased under another `mask_key`, and without it they cannot be kept '
                f"out. Put that key back. Or run `forebay erase TABLE --column {name} --allow-all`, and then erase "
                "them again."
            )
        self._new_hash = hashlib.blake2b(key=_secret(stored["salt"], mask_key), digest_size=_HASH_BYTES).copy

    def changed(self, add: Collection[str] = (), remove: Collection[str] = ()) -> ErasedValues:
        """What to store once these values, as `spelt` gives them, are added or removed."""
        added, removed = ({self._hash(each.encode()) for each in values} for values in (add, remove))
        if (hashes := (self._hashes | added) - removed) == self._hashes:
            return self._stored
        later = max(time.time(), self._stored["at"] + 0.001)
        return self._stored | {"at": later, "hashes": b"".join(sorted(hashes)).hex()}

    def among(self, values: pa.Array) -> Vector:
        """A flag for each value. Each distinct one is hashed only once."""
        encoded = spelt(values).dictionary_encode()
        distinct = encoded.dictionary.cast(pa.binary()).to_numpy(zero_copy_only=False)
        found = np.fromiter((self._hash(each) in self._hashes for each in distinct), bool, len(distinct))
        return flags(pa.array(found).take(encoded.indices))

    def addresses_among(self, values: pa.Array) -> Vector:
        """Like `among`, for another column. An e-mail address is known anywhere, and a number is not."""
        text = to_text(values)
        found = flags(pc.match_substring(text, "@"))
        if found.any():
            found[found.copy()] = self.among(text.filter(found))
        return found

    def in_text(self, text: str) -> bool:
        """For a record whose cells cannot be told apart, so that any piece of it may be the column's."""
        text = text.encode(errors="replace").decode()
        return bool(self.among(pa.array([*_CELLS.findall(text), *_WORDS.findall(text)], pa.string())).any())

    def _hash(self, value: bytes) -> bytes:
        hashed = self._new_hash()
        hashed.update(value)
        return hashed.digest()


def erased_columns(erasures: Erasures, mask_key: str | None) -> dict[str, ErasedColumn]:
    return {name: ErasedColumn(name, each, mask_key) for name, each in erasures.items() if each["hashes"]}
