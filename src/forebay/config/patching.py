"""Changes a YAML text so that it holds other data, and touches only the characters that must change.

A round trip through a YAML library would restyle the whole file, and lose the comments after a key that goes.
"""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.tokens import AliasToken, ScalarToken

from forebay.config.file import parse_yaml
from forebay.errors import Misconfigured

Edit = tuple[int, int, str]  # From, to, and what goes there
WIDTH = 100


def patched(text: str, data: dict[str, Any]) -> str:
    """Edit the YAML in `text` so that it holds `data`, and keep every comment.

    `text` must be a mapping with LF line ends. Raises Misconfigured if the edit would change anything else.
    """
    text = text if text.endswith("\n") else text + "\n"
    edits = sorted(_YamlText(text).edits(data), key=lambda edit: edit[:2])
    for start, end, replacement in reversed(edits):
        text = text[:start] + replacement + text[end:]
    with suppress(Misconfigured):
        if parse_yaml(text, "") == data:
            return text
    raise Misconfigured("This setting is shared with others through a YAML anchor. Change it in the file itself.")


class _YamlText:
    def __init__(self, text: str) -> None:
        self._text = text
        tokens = list(_yaml().scan(text))
        self._scalars = [(t.start_mark.index, t.end_mark.index) for t in tokens if isinstance(t, ScalarToken)]
        # Read as a plain word, an alias has its own place in the text instead of its anchor's.
        characters = list(text)
        for token in tokens:
            if isinstance(token, AliasToken):
                characters[token.start_mark.index] = "_"
        self._root = _yaml().compose("".join(characters))

    def edits(self, new: dict[str, Any]) -> Iterator[Edit]:
        old = parse_yaml(self._text, "")
        if old:
            yield from self._change(None, self._root, old, new)
        else:
            start, end = (self._root.start_mark.index, self._end(self._root)) if self._root else (len(self._text),) * 2
            yield start, end, "".join(f"{_entry(key, value, 0)}\n" for key, value in new.items())

    def _change(self, key: Any, node: Any, old: Any, new: Any) -> Iterator[Edit]:
        """`key` is given for a value in a block mapping, where there is room for several lines."""
        if old == new:
            return
        mappings = isinstance(node, MappingNode) and isinstance(new, dict) and new
        lists = isinstance(node, SequenceNode) and isinstance(new, list)
        if mappings and not node.flow_style:
            yield from self._block(node, old, new)
        elif mappings and [name.value for name, _ in node.value] == list(old) and old.keys() == new.keys():
            for name, value in node.value:
                yield from self._change(None, value, old[name.value], new[name.value])
        elif lists and len(old) == len(new):
            for item, before, after in zip(node.value, old, new, strict=True):
                yield from self._change(None, item, before, after)
        elif lists and old and new and self._has_item_lines(node):
            yield from self._items(node, old, new)
        elif lists and old and new[: len(old)] == old and node.flow_style:
            end = self._end(node.value[-1])
            yield end, end, "".join(f", {_flow(item)}" for item in new[len(old) :])
        elif (isinstance(node, ScalarNode) and isinstance(new, list) and node.value and old in new) or key is None:
            yield from self._replace(node.start_mark.index, self._end(node), _flow(new))
        else:
            entry = _entry(key.value, new, key.start_mark.column).lstrip(" ")
            yield from self._replace(key.start_mark.index, self._entry_end(key, node), entry)

    def _block(self, node: Any, old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[Edit]:
        spelt = {str(name): name for name in old}
        own = {spelt[key.value]: (key, value) for key, value in node.value if key.value in spelt}
        for name, (key, value) in own.items():
            if name in new:
                yield from self._change(key, value, old[name], new[name])
            else:
                yield from self._remove(key.start_mark.index, self._entry_end(key, value))
        column, below = node.value[0][0].start_mark.column, self._text.index("\n", self._end(node)) + 1
        # Comments that are indented further belong to the entry above.
        further = re.compile(rf"(?: {{{column + 1},}}#.*\n)*").match(self._text, below)
        below = further.end() if further else below
        for name, value in new.items():
            if name not in own and (name not in old or old[name] != value):
                yield below, below, _entry(name, value, column) + "\n"

    def _has_item_lines(self, sequence: Any) -> bool:
        """Whether each item starts a line of its own, after its dash."""
        starts = (item.start_mark.index for item in sequence.value)
        return not sequence.flow_style and all(self._text[self._line_start(at) : at].strip() == "-" for at in starts)

    def _items(self, node: Any, old: list[Any], new: list[Any]) -> Iterator[Edit]:
        """Items come and go as whole lines, so that the comments of the others stay where they are."""
        spans = [(self._text.rindex("-", 0, item.start_mark.index), self._end(item)) for item in node.value]
        indent = " " * (spans[0][0] - self._line_start(spans[0][0]))
        matcher = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False)
        for _, first, last, new_first, new_last in matcher.get_opcodes():
            paired = min(last - first, new_last - new_first)
            for at in range(paired):
                yield from self._change(None, node.value[first + at], old[first + at], new[new_first + at])
            for start, end in spans[first + paired : last]:
                yield from self._remove(start, end)
            place = self._text.index("\n", spans[last - 1][1]) + 1 if last else self._line_start(spans[0][0])
            yield place, place, "".join(f"{indent}- {_flow(item)}\n" for item in new[new_first + paired : new_last])

    def _remove(self, start: int, end: int) -> Iterator[Edit]:
        line_start, line_end = self._line_start(start), self._text.index("\n", end)
        before, after = self._text[line_start:start], self._text[end:line_end]
        if before.strip() or after.strip():
            yield from self._replace(start, line_end - len(after.lstrip()), "")
        else:
            yield line_start, line_end + 1, self._comments(start, end)

    def _replace(self, start: int, end: int, replacement: str) -> Iterator[Edit]:
        yield self._line_start(start), self._line_start(start), self._comments(start, end)
        yield start, end, replacement

    def _comments(self, start: int, end: int) -> str:
        """Those between `start` and `end`, as whole lines to stand above."""
        line = self._text[self._line_start(start) : start]
        indent = line[: len(line) - len(line.lstrip(" "))]
        lines, seen = "", start
        for found in re.finditer("#", self._text[:end]):
            at = found.start()
            if at >= seen and not any(first <= at < last for first, last in self._scalars):
                seen = self._text.index("\n", at) + 1
                lines += indent + self._text[at:seen]
        return lines

    def _line_start(self, at: int) -> int:
        return self._text.rfind("\n", 0, at) + 1

    def _entry_end(self, key: Any, value: Any) -> int:
        if isinstance(value, ScalarNode) and not value.value and not value.style:
            return self._text.index(":", key.end_mark.index) + 1
        return self._end(value)

    def _end(self, node: Any) -> int:
        """A block's own mark lies past the comments that follow it."""
        if isinstance(node, ScalarNode) or node.flow_style:
            return len(self._text[: node.end_mark.index].rstrip())
        return self._entry_end(*node.value[-1]) if isinstance(node, MappingNode) else self._end(node.value[-1])


def _entry(key: Any, value: Any, column: int) -> str:
    start = f"{' ' * column}{_flow(key)}:"
    line = f"{start} {_flow(value)}"
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if not inner or (len(line) <= WIDTH and not any(isinstance(each, dict | list) for each in inner)):
        return line
    if isinstance(value, list):
        return "\n".join([start, *(f"{' ' * column}  - {_flow(item)}" for item in value)])
    return "\n".join([start, *(_entry(name, each, column + 2) for name, each in value.items())])


class _AsWritten(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> Any:
        """Escapes keep a line end from spreading the value over several lines."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')

    def number(self, number: float) -> Any:
        """`parse_yaml` gives numbers that remember their spelling."""
        return self.represent_scalar("tag:yaml.org,2002:float", str(number))


_AsWritten.add_representer(str, _AsWritten.text)
_AsWritten.add_multi_representer(float, _AsWritten.number)


def _flow(value: Any) -> str:
    yaml, stream = _yaml(), io.StringIO()
    yaml.Representer, yaml.default_flow_style, yaml.width = _AsWritten, True, sys.maxsize
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump({"x": value}, stream)  # Inside braces, a scalar is quoted well enough for any place.
    return stream.getvalue().strip().removeprefix("{x: ").removesuffix("}")


def _yaml() -> YAML:
    return YAML(typ="safe", pure=True)
