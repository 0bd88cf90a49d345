"""Which array of a JSON object holds the records, if the object is an envelope and not a record itself."""

# ruff: noqa: SIM905

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from forebay.formats.json.headers import header_paths
from forebay.formats.json.outline import Array, Outline, Path, arrays_in, dotted
from forebay.formats.json.replies import PAGING_WORDS, describes_reply, names_failure, words_of
from forebay.text.naming import snake_case

Found = dict[Path, Array]
_FEW_KEYS = 3

# Names that only an envelope gives its array. A record may have `items` of its own, so those count for less.
_SURE_NAMES = frozenset("data records rows results result value features hits docs".split())
_LIKELY_NAMES = _SURE_NAMES | frozenset("items values entries entry elements edges nodes content list objects".split())
_WRAPPERS = _LIKELY_NAMES | frozenset("response payload body embedded d".split())
_NAMING_WORDS = frozenset("code guid id identification key name no nr number ref reference sku title uuid".split())
_SHAPES = ("arcs", "coordinates", "paths", "rings")
# What lies under these names describes the records, or goes with them.
_ASIDES = frozenset(
    """
    aggregations cols column_headers columns facets fields headers included includes links messages meta metadata
    pagination paging schema warnings
    """.split()
)


def at_path(outline: Outline, written: str) -> tuple[Path, Array] | None:
    """The array at a path as a setting writes it. A key may have dots of its own, and then comes first."""
    found = [(path, array) for path, array in arrays_in(outline) if dotted(path) == written]
    return min(found, key=lambda each: len(each[0]), default=None)


def has_id(keys: Collection[str]) -> bool:
    """Whether the keys include an id. Such an object is itself a record, like an order with its items."""
    return any(key.lower() in ("id", "_id") for key in keys)


def has_own_values(outline: Mapping[str, Any]) -> bool:
    """Whether the object has a plain value that does not just describe a reply."""
    return any(not isinstance(value, Array | dict) and not describes_reply(key) for key, value in outline.items())


def are_all_there_is(outline: Outline, paths: Collection[Path], size: int) -> bool:
    """Whether the arrays fill a document, and nothing around them names one thing that they could be the parts of."""
    held = sum(array.size for path, array in arrays_in(outline) if path in paths)
    return 10 * held > 9 * size and not any(is_named(outline, path) for path in paths)


def is_named(outline: Outline, path: Path) -> bool:
    """Whether an object on the way to `path` has something like a number or a name of its own."""
    return any(words_of(key) & _NAMING_WORDS for level in levels(outline, path) for key in level if key not in path)


def bare_tables(outline: Outline, size: int) -> list[Path]:
    """The arrays of arrays that have no header, if the document is there for them."""
    found = {path: array for path, array in arrays_in(outline) if array.holds_rows and _name(path) not in _SHAPES}
    paths = [path for path in found if not _is_aside(path) and not is_named(outline, path)]
    is_reply = len(paths) == 1 and has_usual_name(paths[0]) and not has_own_values(outline)
    return paths if is_reply or are_all_there_is(outline, paths, size) else []


def candidates(outline: Outline, size: int, may_be_record: bool) -> list[Path]:
    """The arrays that are most likely the records of a document of `size` bytes. Several are a tie."""
    found = {path: array for path, array in arrays_in(outline) if _may_hold_records(outline, path, array)}
    if may_be_record:
        found = {path: array for path, array in found.items() if not _is_part_of_a_record(outline, path, array, size)}
    found = _without_asides(outline, found) or _only_empty_array(outline)
    if len(found) < 2:
        return list(found)
    # A usual name does not make a small array deep inside the records of a document that has others above it.
    largest, shallowest = max(found, key=lambda path: found[path].size), min(map(len, found))
    near = [path for path in found if path == largest or len(path) == shallowest]
    for names in (_SURE_NAMES, _LIKELY_NAMES):
        if named := [path for path in near if _name(path) in names]:
            return [path for path in named if not found[path].is_empty] or named[:1]
    # Nor is such an array a rival, if it is slight, as the notes on a request are.
    rivals = [path for path in found if len(path) <= len(largest) or 10 * found[path].size > found[largest].size]
    return [path for path in rivals if not found[path].is_empty] or [largest]


def page_path(outline: Outline) -> Path | None:
    """Where the records are, if this one of many values is surely a page of them.

    It takes more to show than for a whole document, since values that follow each other are nearly always records.
    """
    paths = [] if has_id(outline) else candidates(outline, 0, may_be_record=True)
    if len(paths) != 1 or _name(paths[0]) not in _LIKELY_NAMES or not set(map(snake_case, paths[0])) <= _WRAPPERS:
        return None
    (path,) = paths
    keys = [key for level in levels(outline, path) for key in level if key not in path]
    asides = _ASIDES | {"shards", "timed_out", "max_score", "scroll_id"}
    if all(describes_reply(key) or snake_case(key) in asides for key in keys):
        return path
    paged = any(describes_reply(key) and words_of(key) & PAGING_WORDS for key in keys)
    return path if _name(path) in _SURE_NAMES and (paged or _is_geojson(outline)) else None


def has_usual_name(path: Path) -> bool:
    return _name(path) in _LIKELY_NAMES


def has_index(outline: Outline) -> bool:
    """Whether this is a data frame as pandas splits it, where `index` has a label for each row."""
    return outline.keys() == {"columns", "index", "data"} and isinstance(outline["index"], Array)


def members_beside(outline: Outline, records: Path, header: Path) -> dict[Path, Any]:
    """All but the records and their header, at every level on the way to them, from the outermost."""
    return {
        path: value
        for depth, level in enumerate(levels(outline, records))
        for key, value in level.items()
        if (path := (*records[:depth], key)) not in (records[: depth + 1], header)
    }


def other_records(outline: Outline, records: Path) -> list[Path]:
    """The arrays beside the records that hold objects of their own."""
    others = ((path, array) for path, array in arrays_in(outline) if path != records and array.holds_objects)
    return [path for path, _ in others if not _is_aside(path) or _name(path) in ("included", "includes")]


def lacks_its_records(outline: Outline) -> str | None:
    """The path at which a reply that has nothing else to say has null, where its records should be."""
    for key, value in outline.items():
        if snake_case(key) in _LIKELY_NAMES - {"value", "result"} and value is None:
            plain = all(describes_reply(each) for each in outline if each != key)
            return key if plain else None
    return None


def may_be_empty_envelope(outline: Outline) -> str | None:
    """The key of an object's only array, if that is empty and the object has too little else to show it a record."""
    arrays = list(arrays_in(outline))
    own = [key for key in outline if not describes_reply(key)]
    if len(arrays) != 1 or len(own) > _FEW_KEYS or any("id" in words_of(key) for key in own):
        return None
    path, array = arrays[0]
    return path[0] if len(path) == 1 and array.is_empty and not names_failure(path[0]) else None


def levels(outline: Outline, path: Path) -> list[Outline]:
    """The objects that lead to the value at `path`, from the outermost."""
    found = [outline]
    for key in path[:-1]:
        found.append(found[-1][key])
    return found


def _name(path: Path) -> str:
    return snake_case(path[-1])


def _is_aside(path: Path) -> bool:
    return any(snake_case(key) in _ASIDES for key in path)


def _may_hold_records(outline: Outline, path: Path, array: Array) -> bool:
    if any(map(names_failure, path)):
        return False
    if array.holds_arrays:
        return bool(header_paths(outline, path))
    return array.holds_objects or (array.is_empty and _name(path) in _LIKELY_NAMES)


def _is_part_of_a_record(outline: Outline, path: Path, array: Array, size: int) -> bool:
    if array.holds_arrays:  # It has a header, but so may the coordinates of a record.
        return _name(path) not in _LIKELY_NAMES and any(map(has_id, levels(outline, path)))
    if any(has_id(level) and not _has_id_of_envelope(level, path) for level in levels(outline, path)):
        return True
    return len(path) > 1 and snake_case(path[0]) not in _WRAPPERS and not _fills(outline, path, array, size)


def _has_id_of_envelope(level: Outline, path: Path) -> bool:
    """A product may have `features`, and a test `results`. An id beside those is a batch's only if it stands alone."""
    if _name(path) not in _SURE_NAMES or not set(map(snake_case, path)) <= _WRAPPERS:
        return False
    rest = {key: value for key, value in level.items() if not has_id([key])}
    return _name(path) in ("data", "records", "rows") or _is_geojson(level) or not has_own_values(rest)


def _is_geojson(outline: Outline) -> bool:
    return bool(outline.get("type") == "FeatureCollection")


def _fills(outline: Outline, path: Path, array: Array, size: int) -> bool:
    """Whether an array deep in a document is what the document is there for."""
    return 2 * array.size > size or not any(map(has_own_values, levels(outline, path)))


def _without_asides(outline: Outline, found: Found) -> Found:
    """An array with the name of an aside still holds the records if it is the object's only one."""
    headers = {header for path in found if found[path].holds_arrays for header in header_paths(outline, path)}
    main = {path: array for path, array in found.items() if not _is_aside(path) and path not in headers}
    only = [path for path, _ in arrays_in(outline) if not _is_aside(path) or len(path) == 1]
    return main or {path: array for path, array in found.items() if only == [path]}


def _only_empty_array(outline: Outline) -> Found:
    """An empty array of any name holds the records, if all else in the document describes a reply."""
    empty = {
        path: array
        for path, array in arrays_in(outline)
        if array.is_empty and not _is_aside(path) and not any(map(names_failure, path))
    }
    for path in empty:
        others = (key for level in levels(outline, path) for key in level if key not in path)
        if all(describes_reply(key) or snake_case(key) in _ASIDES for key in others):
            return {path: empty[path]}
    return {}
