"""Arrow arrays as numpy sees them, mostly without copying."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Vector = NDArray[Any]
NO_ROWS: Vector = np.empty(0, np.int64)


def spans(text: pa.Array) -> tuple[Vector, Vector]:
    """The bytes of a string array, and the offsets of its cells in them."""
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(text) + 1, text.offset * 4)
    start, end = int(bounds[0]), int(bounds[-1])
    return np.frombuffer(data or b"", np.uint8)[start:end], bounds - start if start else bounds


def strings(data: Vector, offsets: Vector, valid: Vector | None = None) -> pa.Array:
    """The inverse of `spans`."""
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [bitmap, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def cut(data: Vector, starts: Vector, ends: Vector, kept: Vector | None = None) -> pa.Array:
    """Stretches of `data`, in order and not overlapping, as strings. They fill the `kept` rows, and others are NULL."""
    if not len(starts):
        return pa.nulls(0 if kept is None else len(kept), pa.string())
    bounds = np.empty(2 * len(starts), np.int32)
    bounds[::2], bounds[1::2] = starts, ends
    if bounds[0] < 0 or bounds[-1] > len(data) or (bounds[1:] < bounds[:-1]).any():
        raise ValueError("The stretches are out of order.")  # Arrow checks nothing, and would write past its buffer.
    if kept is None or len(kept) == len(starts):
        wanted = pa.array(np.arange(0, len(bounds), 2))
    else:
        wanted = pa.array(2 * np.cumsum(kept) - 2, mask=~kept)
    return strings(data, bounds).take(wanted)  # Every other string is what lies between two stretches.


def shapes_of(cells: pa.Array, leading_zeros: bool = False) -> tuple[list[str], Vector]:
    """The distinct cells once every digit is a 9, and which of them each row has. NULL has the one after the last.

    A column of numbers or dates has few shapes, so a pattern costs far less on them than on the cells. With
    `leading_zeros`, a zero among the first two bytes is kept.
    """
    data, offsets = spans(cells)
    nines = np.maximum(data, (data >= ord("0")).view(np.uint8) * np.uint8(ord("9")))
    for position in range(2 if leading_zeros and len(data) else 0):
        places = np.minimum(offsets[:-1] + position, len(data) - 1)
        nines[places[data.take(places) == ord("0")]] = ord("0")
    encoded = strings(nines, offsets, present(cells)).dictionary_encode()
    shapes = encoded.dictionary.to_pylist()
    return shapes, encoded.indices.fill_null(len(shapes)).to_numpy()


def flags(booleans: pa.Array) -> Vector:
    """A boolean array, with NULL as False."""
    size, start = len(booleans), booleans.offset
    if not size:
        return np.zeros(0, bool)
    valid, values = booleans.buffers()
    bits = np.frombuffer(values, np.uint8)
    if booleans.null_count:
        used = min(len(bits), valid.size)
        bits = bits[:used] & np.frombuffer(valid, np.uint8, used)
    return np.unpackbits(bits, count=start + size, bitorder="little")[start:].view(bool)


def present(array: pa.Array) -> Vector:
    return flags(array.is_valid()) if array.null_count else np.ones(len(array), bool)


def integers(array: pa.Array) -> Vector:
    """An integer array, with NULL as 0."""
    values: Vector = (array.fill_null(0) if array.null_count else array).to_numpy()
    return values.astype(np.int64)


def matches(text: pa.Array, pattern: str) -> Vector:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def only(array: pa.Array, kept: Vector) -> pa.Array:
    """NULL in every row that is not `kept`."""
    return array if kept.all() else array.take(pa.array(np.arange(len(array)), mask=~kept))


def replaced(array: pa.Array, where: Vector, values: pa.Array) -> pa.Array:
    """Do what `replace_with_mask` does, in half the time on strings."""
    order = np.arange(len(array))
    order[where] = np.arange(len(array), len(array) + len(values))
    return pa.concat_arrays([array, values]).take(order)


def rewrite(text: pa.Array, chosen: Vector, change: Callable[[str], str | bytes]) -> pa.Array:
    """Apply `change` to the `chosen` strings. It runs in Python, so it suits only a few of them."""
    if not chosen.any():
        return text
    return replaced(text, chosen, pa.array(map(change, text.filter(chosen).to_pylist()), pa.string()))


def empty_as_null(text: pa.Array) -> pa.Array:
    data, offsets = spans(text)
    filled = offsets[1:] != offsets[:-1]
    if filled.all():
        return text
    return strings(data, offsets, filled & present(text) if text.null_count else filled)
