"""Tell JSON from text that only starts like it."""

from __future__ import annotations

import json
import re

_SPACE = " \t\r\n\x1e"
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_OBJECT_START = re.compile(rf"\{{\s*(?:\}}|{_STRING}\s*:)")
_NAMED_JSON = re.compile(r"\.(?:(?:nd|geo|ld)?json|jsonl|jsonlines)(?:\.\w+)?$", re.IGNORECASE)
_OBJECT_LINE = re.compile(rf"^[ \t\[]*+\{{\s*{_STRING}\s*:", re.MULTILINE)
_SCALAR = rf"(?:{_STRING}|-?\d[\d.eE+-]*+|true|false|null|NaN|-?Infinity)"
_ARRAY_START = re.compile(rf"[\[\s]++(?:\Z|\]|{_OBJECT_START.pattern}|\{{\s*\Z|{_SCALAR}\s*(?:[,\]]|\Z))")
_ANOTHER_VALUE = re.compile(r"[\s\x00\x1a\x1e]*+(?:\Z|[\[{])|[ \t]*[\r\n]|,[ \t]*[\r\n]\s*(?:\{|\Z)")
CALL = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:/\*\*/\s*)?[A-Za-z_$][\w$.]*\((?=[\s\[]*\{\s*"[^"\n]*"\s*:)')  # JSONP
_DECODER = json.JSONDecoder(parse_int=str, strict=False)


def looks_like_json(name: str, head: bytes) -> bool:
    """Whether `head` opens with an object or an array that is not the first cell of a row."""
    if CALL.match(head):
        return True
    text = head.decode(json.detect_encoding(head), "replace").lstrip(_SPACE)
    # With the name on its side, JSON under a stray first line is claimed too, so that the line is reported.
    if _NAMED_JSON.search(name) and _OBJECT_LINE.search(text):
        return True
    if not text.startswith(("{", "[")) or not (_OBJECT_START.match(text) or _ARRAY_START.match(text)):
        return False
    try:
        first, end = _DECODER.raw_decode(text)
    except RecursionError:
        return True
    except json.JSONDecodeError as error:
        # An object with a quoted key is broken JSON. An array is JSON only if it is sound as far as the head goes.
        return '":' in text[: error.pos] or error.pos > len(text) - 16 or error.msg.startswith("Unterminated")
    rest = text[end:].lstrip(_SPACE)
    if isinstance(first, list) and rest and not rest.startswith(("[", "{")):
        return any(isinstance(item, dict) for item in first) and "\n" in text[: len(text) - len(rest)]
    return _ANOTHER_VALUE.match(text, end) is not None
