"""What a table holds in the place of a masked column's values, and how its contract records the mask."""

from __future__ import annotations

import binascii
import hashlib
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import flags, only, present, strings
from forebay.errors import Misconfigured
from forebay.model import Column
from forebay.model.options import FORGOTTEN_KEY, Mask
from forebay.schema.rendering import to_text

REDACTED = "***"
_STARS = "****"  # Always four, so that a value's length is not given away
_BLOCK, _HEX_DIGITS = 64, 64  # Of SHA-256
_LOOKS_MASKED = {"hash": "^[0-9a-f]{64}$", "last4": r"(?s)^\*{4}(.{4})?$", "redact": r"^\*{3}$"}


def masked(values: pa.Array, mask: Mask, key: str | None) -> pa.Array:
    """The masked values as text, with NULL for NULL. Other types are first spelt as `to_text` does."""
    text = values if values.type == pa.string() else to_text(values)
    if mask == "redact":
        return only(pa.repeat(REDACTED, len(text)), present(text))
    if mask == "last4":
        return _last_four(text)
    if not key or key == FORGOTTEN_KEY:
        raise Misconfigured(
            "The mask `hash` needs `schema.mask_key`. To have `load` remember it, write it as `${env:NAME}`."
        )
    encoded = text.dictionary_encode()
    return _hmacs(encoded.dictionary, key).take(encoded.indices)


def masked_once(values: pa.Array, mask: Mask, key: str | None) -> pa.Array:
    """Mask the values that are not masked yet. Saved rows may date from before or after the column got its mask."""
    text = values if values.type == pa.string() else to_text(values)
    is_masked = flags(pc.match_substring_regex(text, _LOOKS_MASKED[mask]))
    return pc.if_else(is_masked, text, masked(only(text, ~is_masked), mask, key))


def _last_four(text: pa.Array) -> pa.Array:
    """A value of four characters or fewer would show in full, so it keeps none."""
    text = pc.utf8_rtrim_whitespace(text)
    return pc.if_else(pc.greater(pc.utf8_length(text), 4), pc.utf8_replace_slice(text, 0, -4, _STARS), _STARS)


def _hmacs(text: pa.Array, key: str) -> pa.Array:
    """HMAC-SHA256 in hex. This is RFC 2104 with both pads hashed once, as the `hmac` module takes twice as long."""
    secret = key.encode()
    block = (hashlib.sha256(secret).digest() if len(secret) > _BLOCK else secret).ljust(_BLOCK, b"\0")
    new_inner, new_outer = (hashlib.sha256(bytes(byte ^ pad for byte in block)).copy for pad in (0x36, 0x5C))
    digests = []
    for value in text.cast(pa.binary()).to_numpy(zero_copy_only=False):
        inner, outer = new_inner(), new_outer()
        inner.update(value)
        outer.update(inner.digest())
        digests.append(outer.digest())
    digits = np.frombuffer(binascii.hexlify(b"".join(digests)), np.uint8)
    return strings(digits, np.arange(len(text) + 1) * _HEX_DIGITS)


def key_id(key: str | None) -> str:
    """Tells one key from another, and says no more about it than any hash in the table does."""
    return f"k{masked(pa.array(['The id of a key']), 'hash', key)[0].as_py()[:8]}"


def mask_of(column: Column) -> Mask | None:
    """The mask that the column's stored values have."""
    mask: Mask | None = column.formats.get("mask")
    return mask


def with_mask(column: Column, mask: Mask, key: str | None) -> Column:
    """The column as its contract has it once it holds masked values."""
    formats = {name: value for name, value in column.formats.items() if name != "key_id"} | {"mask": mask}
    return replace(column, empty=False, formats=formats | ({"key_id": key_id(key)} if mask == "hash" else {}))


def needs_masking(old: Column, new: Column) -> bool:
    """Whether the stored values change with this edit. One mask is never put on top of another, except `redact`."""
    before, after = mask_of(old), mask_of(new)
    return after not in (None, before) and (before is None or after == "redact") and not old.empty


def mask_clash(column: Column, mask: Mask | None, key: str | None, holds_values: bool, table: str = "TABLE") -> str:
    """A message if this mask differs from the one in the table's column, with what to do about it. Otherwise ""."""
    stored, name = mask_of(column), column.name
    if stored and not mask:
        cause = f'Column "{name}" is masked in the table, and `schema.mask` does not name it'
        purpose, edit = "Put the mask back. Or, to load its raw values from now on", "remove its `mask`"
    elif stored and mask != stored:
        cause = f'Column "{name}" has the mask `{stored}` in the table, and `{mask}` in `schema.mask`'
        purpose, edit = "Put the mask back. Or, to use the new one from now on", f"give it `mask: {mask}`"
    elif stored == "hash" and "key_id" in column.formats and column.formats["key_id"] != key_id(key):
        cause = f'Column "{name}" was hashed with another `mask_key`, and equal values would no longer join'
        purpose, edit = "Put the key back. Or, to use the new one from now on", "remove its `key_id`"
    elif mask and not stored and (holds_values or not (column.empty or column.type == "text")):
        cause = f'`schema.mask` names column "{name}", which the table has unmasked'
        purpose = "To mask the stored rows too, which cannot be undone"
        edit = f"write `{name}: {{type: text, mask: {mask}}}`"
    else:
        return ""
    return (
        f"{cause}, so nothing is loaded. {purpose}, run `forebay schema show {table} > edit.yaml`, {edit} there, "
        "and run `forebay schema apply edit.yaml`."
    )
