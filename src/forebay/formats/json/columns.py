"""The type that holds some JSON values, and those values in it."""

from __future__ import annotations

import json

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forebay.buffers import flags, replaced, spans
from forebay.formats.json.splitting import BACKSLASH
from forebay.formats.json.tree import ARRAY, BOOLEAN, NULL, NUMBER, OBJECT, STRING, Nodes, Tree
from forebay.formats.values import exact_numbers

MAX_FIELDS = 250  # An object with more keys than this is a map
_FEW_FIELDS = 32  # So is one with more than this, if the usual object has under a tenth of them
_MAX_TYPED_DEPTH = 16
_ANY = pa.null()
_RESPELLING = json.JSONDecoder(parse_float=msgspec.Raw, parse_int=msgspec.Raw, parse_constant=str)


def column(tree: Tree, nodes: Nodes, wanted: pa.DataType = _ANY, depth: int = 1) -> pa.Array:
    """Where `wanted` has json, so has the result. Every other part has the type that its values call for."""
    each = tree.kinds.take(nodes)
    kinds = int(np.bitwise_or.reduce(each)) & ~NULL
    if not kinds:
        return pa.nulls(len(nodes))
    if isinstance(wanted, pa.JsonType):
        return _documents(tree.text(nodes, kinds))
    if kinds == BOOLEAN:
        return pc.starts_with(tree.text(nodes, BOOLEAN), "t")
    if kinds == NUMBER:
        return exact_numbers(tree.text(nodes, NUMBER))
    if kinds == STRING:
        return _strings(tree, nodes)
    if not kinds & (ARRAY | OBJECT):
        return pc.coalesce(_strings(tree, nodes), tree.text(nodes, BOOLEAN | NUMBER))
    if depth < _MAX_TYPED_DEPTH and kinds in (ARRAY, OBJECT):
        regular = (_list if kinds == ARRAY else _struct)(tree, nodes, pa.array(each == NULL), wanted, depth + 1)
        if regular is not None:
            return regular
    return _documents(tree.text(nodes, kinds))


def _strings(tree: Tree, nodes: Nodes) -> pa.Array:
    text = tree.text(nodes, STRING, inset=1)
    if not (spans(text)[0] == BACKSLASH).any():
        return text
    escaped = flags(pc.match_substring(text, "\\"))
    items = pa.ListArray.from_arrays([0, np.count_nonzero(escaped)], tree.text(nodes[escaped], STRING))
    plain = msgspec.json.decode(b"".join((b"[", pc.binary_join(items, ",")[0].as_buffer(), b"]")))
    return replaced(text, escaped, pa.array(plain, pa.string()))


def _list(tree: Tree, nodes: Nodes, missing: pa.Array, wanted: pa.DataType, depth: int) -> pa.Array | None:
    items, sizes = tree.children(nodes)
    item = wanted.value_type if pa.types.is_list(wanted) else _ANY
    if (int(np.bitwise_or.reduce(tree.kinds.take(items))) & ~NULL).bit_count() > 1 and item != pa.json_():
        return None
    offsets = pa.array(np.append(0, np.cumsum(sizes)), pa.int32())
    return pa.ListArray.from_arrays(offsets, column(tree, items, item, depth), mask=missing)


def _struct(tree: Tree, nodes: Nodes, missing: pa.Array, wanted: pa.DataType, depth: int) -> pa.Array | None:
    members = tree.members(nodes)
    names, sizes = members.names, members.sizes
    sparse = len(names) > _FEW_FIELDS and sizes.sum() * 10 < len(names) * np.count_nonzero(sizes)
    # Targets ignore letter case in field names, and refuse an empty one.
    if not names or sparse or len(names) > MAX_FIELDS or len({name.lower() for name in names} - {""}) < len(names):
        return None
    parts = {field.name.lower(): field.type for field in wanted} if pa.types.is_struct(wanted) else {}
    fields = [column(tree, each, parts.get(name.lower(), _ANY), depth) for name, each in members.items()]
    return pa.StructArray.from_arrays(fields, names, mask=missing)


def _documents(text: pa.Array) -> pa.Array:
    """In one spelling: no white space, no needless escapes, and NaN and Infinity in quotes, to be valid JSON."""
    untidy = flags(pc.match_substring_regex(text, r"\s|\\[u/]|NaN|Infinity"))
    if untidy.any():
        text = replaced(text, untidy, pa.array(map(_tidy, text.filter(untidy).to_pylist()), pa.string()))
    return pa.ExtensionArray.from_storage(pa.json_(), text)


def _tidy(document: str) -> str | bytes:
    if "\\" in document or "NaN" in document or "Infinity" in document:
        return msgspec.json.encode(_RESPELLING.decode(document))
    return msgspec.json.format(document, indent=-1)
