"""The scanner works on words of 64 bytes. Here it is held against a loop over single bytes."""

import random
from itertools import pairwise

from forebay.formats.json.splitting import Scanner


def marks_in(data):
    in_string = escaped = False
    depth = 0
    for place, byte in enumerate(data):
        if byte == ord('"') and not escaped:
            in_string = not in_string
        elif byte in b"{}[],:" and not in_string:
            depth += (byte in b"{[") - (byte in b"}]")
            yield place, byte, depth
        escaped = byte == ord("\\") and not escaped


def test_marks_do_not_depend_on_where_words_and_blocks_end():
    rng = random.Random(0)
    for _ in range(300):
        alphabet = rng.choice([b'"\\,', b'"\\{}[],: a', b'"\\{:' + b"a" * 60, b'",[]'])
        data = bytes(rng.choices(alphabet, k=rng.randint(200, 400)))
        cuts = sorted({0, len(data), *rng.sample([1, 63, 64, 65, 128, rng.randrange(200)], 2)})
        scanner, found = Scanner(colons=True), []
        for start, end in pairwise(cuts):
            marks = scanner.marks(data[start:end])
            found += zip((marks.places + start).tolist(), marks.codes.tolist(), marks.depths.tolist(), strict=True)
        assert found == list(marks_in(data)), data
