"""The splitting of JSON into records, against Python's own parser and in blocks of any size."""

import json

from forebay.errors import BadFile
from forebay.formats.json.splitting import split_values
from tests.fuzz.outcome import LIMITS, read

MEGABYTES = 8192  # Under atheris, and only there, the process grows by about 25 kB for each input.
SEEDS = [
    b'{"a":1,"b":"x\\"]\\\\","c":[1.5,2]}\n{"a":2,"b":null,"d":{"e":true}}\r\n',
    b'[{"a":"},{"},\n {"a":"\\u00e9\\ud83d\\ude00"}]',
    b'{"count":2,"data":[{"a":0.5},{"a":1e5}]}',
    b'{\n "a": 1\n}\n{\n "a": [[], {}]\n}\n',
    b'[1, "two", [3], null]',
    b'\xef\xbb\xbf\x1e{"a":12345678901234567890123}\n\x1e{"a":-0.0}\n',
]


def elements(data, size):
    blocks = (data[at : at + size] for at in range(0, len(data), size))
    try:
        return [
            (each.data[start:end], line)
            for each in split_values(blocks, LIMITS, elements=True)
            for start, end, line in zip(each.starts, each.ends, each.lines, strict=True)
        ]
    except BadFile:
        return None


def parsed(data):
    return json.loads(data.decode(), parse_int=str, parse_float=str, parse_constant=str)


def check(data):
    found = read(data, type="json")
    whole = elements(data, len(data) + 1)
    assert elements(data, len(data) // 7 + 1) == whole
    try:
        value = parsed(data)
    except (ValueError, RecursionError):
        return bool(found)
    if isinstance(value, list):
        assert [parsed(element) for element, _ in whole] == value
        assert not found or len(found.lines) + len(found.rejects) == len(value)
    return bool(found)
