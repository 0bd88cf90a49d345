"""The text that stretches of well-formed XML stand for."""

from __future__ import annotations

import re

import pyarrow as pa
import pyarrow.compute as pc

from forebay.arrays.buffers import Vector, cut, flags, rewrite, spans

_ENTITIES = {"lt": "<", "gt": ">", "quot": '"', "apos": "'", "amp": "&"}  # `amp` last, or `&amp;lt;` would give `<`
_MARKUP = re.compile(r"<!\[CDATA\[(.*?)\]\]>|<!--.*?-->|<\?.*?\?>|&([^;]+);", re.DOTALL)
_INDENTATION = r"\A[ \t]*\n[ \t\n]*|[ \t]*\n[ \t\n]*\z"
_CDATA_START, _CDATA_END = "<![CDATA[", "]]>"


def element_text(codes: Vector, starts: Vector, ends: Vector) -> pa.Array:
    """The content of elements that have no child elements."""
    text = as_written(codes, starts, ends)
    if not (spans(text)[0] == ord("<")).any():
        return _unescaped(text)
    is_one_section = pc.and_(pc.starts_with(text, _CDATA_START), pc.ends_with(text, _CDATA_END))
    is_one_section = pc.and_(is_one_section, pc.equal(pc.count_substring(text, _CDATA_END), 1))
    sections = pc.binary_slice(pc.if_else(is_one_section, text, "").view(pa.binary()), len(_CDATA_START), -3)
    others = pc.if_else(is_one_section, "", text)
    others = rewrite(others, flags(pc.match_substring_regex(others, "[<&]")), _plain)
    return pc.if_else(is_one_section, sections.view(pa.string()), others)


def as_written(codes: Vector, starts: Vector, ends: Vector) -> pa.Array:
    """Text, without the white space at either end if that holds a line end, which shows it to be indentation."""
    text = cut(codes, starts, ends)
    data, offsets = spans(text)
    if not (data == ord("\n")).any():
        return text
    padded = (data.take(offsets[:-1], mode="clip") <= ord(" ")) | (data.take(offsets[1:] - 1, mode="clip") <= ord(" "))
    return pc.replace_substring_regex(text, _INDENTATION, "") if padded.any() else text


def attribute_text(codes: Vector, starts: Vector, ends: Vector) -> pa.Array:
    """The values of attributes, in which XML reads a line end or a tab as a space."""
    text = cut(codes, starts, ends)
    if spans(text)[0].min(initial=ord(" ")) < ord(" "):
        text = pc.replace_substring_regex(text, r"[\t\n]", " ")
    return _unescaped(text)


def _unescaped(text: pa.Array) -> pa.Array:
    if not (spans(text)[0] == ord("&")).any():
        return text
    if pc.any(pc.match_substring(text, "&#")).as_py():
        return rewrite(text, flags(pc.match_substring(text, "&")), _plain)
    for name, character in _ENTITIES.items():
        text = pc.replace_substring(text, f"&{name};", character)
    return text


def _plain(written: str) -> str:
    return _MARKUP.sub(_meaning, written)


def _meaning(found: re.Match[str]) -> str:
    section, name = found.groups()
    if name is None:
        return section or ""
    if name.startswith("#"):
        return chr(int(name[2:], 16) if name[1] == "x" else int(name[1:].lstrip("0")))
    return _ENTITIES[name]
