"""Which encoding a document is in."""

from __future__ import annotations

import codecs
import re

from forebay.errors import BadFile, Misconfigured
from forebay.formats.parser import Document

_SAMPLE_BYTES = 1 << 16
_EAST_ASIAN = ("cp932", "euc_jis_2004", "cp949", "gb18030", "big5hkscs")
# What spreadsheets, databases and DOS programs save. Each rarer code page would take some of their files for its own.
_ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *_EAST_ASIAN,
    *("iso8859-2", "iso8859-5", "koi8-r", "koi8-u", "cp850", "cp852", "cp866", "mac-roman"),
)
_OTHER_LATIN = ("cp1250", "cp1254", "cp1257", "iso8859-2", "cp852")
_OTHER_WESTERN = {"cp850": 1.0, "mac-roman": 0.98}  # With the share of their score that Windows-1252 needs
_USUAL_SHARE = 0.8  # With this share of the best score, the encoding of the table's first file wins
_TIED_SHARE = 0.995
_CLOSE_SHARE = 0.88  # An East Asian code page with this share of the best score is more often right than the best
_PLAIN_BYTES, _PLAIN_TIMES = 100, 4  # With no plain lines at all, one odd word would outweigh the shares above
_FIGURES = re.compile(rb"([\t\r\n -@]{16})[\t\r\n -@]+")
_WORD_PAST_ASCII = re.compile(r"[A-Za-z]{0,15}[^\0-\x7f][^\0-@]{0,15}")


def encoding_of(document: Document) -> str:
    """The option, or else the name that Python has for what the content is in. Binary content is a BadFile."""
    if named := document.options.encoding:
        try:
            "".encode(named)
            return codecs.lookup(named).name
        except LookupError:
            raise Misconfigured(f'There is no text encoding called "{named}". Try utf-8 or cp1252.') from None
    sample = _sample(document)
    if _is_meant_as_utf8(sample):
        return "utf-8"
    import chardet  # It takes a tenth of a second to start, which files in UTF-8 are spared

    ranked = chardet.detect_all(
        _telling(sample), ignore_threshold=True, include_encodings=_ENCODINGS, prefer_superset=True, compat_names=False
    )
    if ranked[0]["encoding"] is None:
        raise BadFile(
            "The content is binary, and in no format that forebay knows.",
            remedy="If it is text, set format.encoding; otherwise keep it out with `pattern`.",
        )
    scores = {codecs.lookup(each["encoding"]).name: each["confidence"] for each in ranked if each["encoding"]}
    return _chosen(scores, document.usual.get("encoding", ""), sample)


def _telling(sample: bytes) -> bytes:
    """The sample with few lines of plain ASCII and short runs of figures. Among many, accents score as East Asian."""
    if b"\0" in sample:  # UTF-16 and binary content have no such lines.
        return sample
    lines, kept = sample.splitlines(keepends=True), []
    room = _PLAIN_BYTES + _PLAIN_TIMES * sum(len(line) for line in lines if not line.isascii())
    for line in lines:
        if not line.isascii():
            kept.append(line)
        elif room > 0:
            kept.append(line[:room])
            room -= len(line)
    return _FIGURES.sub(rb"\1", b"".join(kept))


def _chosen(scores: dict[str, float], usual: str, sample: bytes) -> str:
    """`scores` are chardet's, from the best. A tie that neither `usual` nor Windows-1252 settles is a BadFile."""
    best = next(iter(scores))

    def reaches(encoding: str, share: float) -> bool:
        return encoding in scores and scores[encoding] >= share * scores[best]

    if reaches(usual, _USUAL_SHARE):
        return usual
    if reaches("cp1252", _western_share(best, sample)):
        return "cp1252"
    # chardet puts Mac Roman first in a tie only on further evidence, such as line ends.
    if best == "cp850" and reaches("mac-roman", _TIED_SHARE):
        raise _in_doubt(best, "mac-roman")
    rivals = [each for each in _EAST_ASIAN if each != best and reaches(each, _CLOSE_SHARE)]
    if rivals and best not in (*_OTHER_LATIN, *_OTHER_WESTERN) and not best.startswith("utf"):
        raise _in_doubt(best, rivals[0])
    return best


def _in_doubt(one: str, other: str) -> BadFile:
    return BadFile(
        f"The file is not UTF-8, and {one} and {other} fit it equally well but give different letters.",
        remedy="Set format.encoding to the one that the sender uses, or have it sent as UTF-8.",
    )


def _western_share(best: str, sample: bytes) -> float:
    """The share of the best score with which Windows-1252 wins.

    Most files that are not UTF-8 are in it, and a few accents fit other code pages about as well. The fewer different
    bytes past ASCII there are, the less a score says. The shares lie between those of Western files and the rival's.
    """
    if best in _OTHER_WESTERN:
        return _OTHER_WESTERN[best]
    evidence = sum(byte >= 0x80 for byte in set(sample))
    if best in _OTHER_LATIN:
        return 0.8 if evidence > 1 else 0.67
    return 0.3 if evidence > 2 or best.startswith("utf") else 0.0


def _sample(document: Document) -> bytes:
    """The first stretch that is not plain ASCII, however far in it is. Empty if there is none."""
    with document.content.open() as stream:
        block = stream.read(_SAMPLE_BYTES)
        if _is_wide(block):
            return block
        while block and block.isascii():
            block = stream.read(_SAMPLE_BYTES)
        return block + stream.read(_SAMPLE_BYTES)


def _is_wide(sample: bytes) -> bool:
    """Whether it has as many NULs as UTF-16 gives to digits and Latin letters."""
    return sample.count(0) * 4 > len(sample)


def _is_meant_as_utf8(sample: bytes) -> bool:
    """Whether the first line past ASCII is UTF-8, or most are. A damaged line is then refused by its number."""
    if not sample or sample.startswith(codecs.BOM_UTF8):
        return True
    if _is_wide(sample):
        return False
    first, *others = (line for line in sample.splitlines(keepends=True) if not line.isascii())
    return _is_utf8(first) or sum(map(_is_utf8, others)) * 2 > len(others)


def _is_utf8(line: bytes) -> bool:
    """The sample may end in the middle of a character."""
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(line).isascii()
    except UnicodeDecodeError:
        return False


def encoding_notes(document: Document, encoding: str, text: str = "") -> list[str]:
    """Names the encoding that was detected, with a word from `text` by which a reader can judge it."""
    if encoding == "utf-8" or document.options.encoding:
        return []
    word = _WORD_PAST_ASCII.search(text, 0, _SAMPLE_BYTES)
    example = f', as in "{word[0]}"' if word else ""
    return [f"Read as {encoding}{example}. If letters look wrong, set format.encoding."]
