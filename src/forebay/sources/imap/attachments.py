"""Finds a message's attachments in the outline that the server gives of it, its BODYSTRUCTURE (RFC 9051)."""

from __future__ import annotations

import mimetypes
import re
import unicodedata
from collections.abc import Iterator, Sequence
from email import message_from_bytes, policy
from email.errors import InvalidBase64CharactersDefect, InvalidBase64LengthDefect, InvalidBase64PaddingDefect
from itertools import takewhile
from typing import Any, NamedTuple
from urllib.parse import quote

from forebay.model.mail import LONGEST_PART
from forebay.sources.claims import numbered_names

# What mail programs add by themselves: logos, signatures, keys, business cards, invitations and resource forks.
_TRIMMINGS = re.compile(
    r"image/.*|application/(?:(?:x-)?pkcs7-signature|pgp-signature|pgp-keys|ics|applefile)"
    r"|text/(?:(?:x-)?vcard|calendar|watch-html|x-amp-html|enriched)"
)
# Exchange makes `ATT00001.txt` of the text that follows an attachment.
_TRIMMINGS_BY_NAME = re.compile(r"ATT\d{5,}\.(?:txt|html?)|.*\.(?:png|jpe?g|gif|bmp|emz|wmz|mso|vcf|ics|p7s)", re.I)
_DAMAGE = (InvalidBase64CharactersDefect, InvalidBase64LengthDefect, InvalidBase64PaddingDefect)


class Attachment(NamedTuple):
    name: str
    section: str  # Its place in the message, as FETCH names it
    encoding: str
    size: int  # An estimate, as the server tells only the encoded size


def attachments_in(structure: Sequence[Any]) -> dict[str, Attachment]:
    """By name, with those of forwarded messages. A name that comes twice gets a number."""
    found: dict[str, Attachment] = {}
    for attachment in _in_message(structure, ""):
        name = next(name for name in numbered_names(attachment.name) if name not in found)
        found[name] = attachment._replace(name=name)
    return found


def decoded(body: bytes, encoding: str) -> bytes:
    """Raises ValueError if the body is damaged, where a mail program would show what it could make of it."""
    part = message_from_bytes(b"Content-Transfer-Encoding: " + encoding.encode() + b"\r\n\r\n")
    part.set_payload(body)
    content = part.get_payload(decode=True)
    if not isinstance(content, bytes) or any(isinstance(defect, _DAMAGE) for defect in part.defects):
        raise ValueError(encoding)
    return content


def _in_message(body: Sequence[Any], prefix: str) -> Iterator[Attachment]:
    """A message that is not multipart has one part all the same, with the number 1."""
    if not isinstance(body[0], list | tuple):
        yield from _in_part(body, f"{prefix}1")
        return
    # IMAPClient gathers the parts in a list, except inside a forwarded message.
    parts = body[0] if isinstance(body[0], list) else [*takewhile(lambda part: isinstance(part, tuple), body)]
    subtype = body[1] if isinstance(body[0], list) else body[len(parts)]
    if _word(subtype) != "report":  # A bounce holds the mail that it returns.
        for number, part in enumerate(parts, 1):
            yield from _in_part(part, f"{prefix}{number}")


def _in_part(part: Sequence[Any], section: str) -> Iterator[Attachment]:
    if isinstance(part[0], list | tuple):
        yield from _in_message(part, f"{section}.")
        return
    if len(part) < 7 or not (part[0] or part[6]):  # Exchange describes an empty part with too few fields, or with NILs.
        return
    kind = f"{_word(part[0])}/{_word(part[1])}"
    if kind in ("message/rfc822", "message/global") and len(part) > 8 and isinstance(part[8], tuple):
        yield from _in_message(part[8], f"{section}.")
        return
    disposition = next((each for each in part[7:10] if isinstance(each, tuple) and len(each) == 2), (None, None))
    name = _file_name(part[2], disposition[1])
    is_text_of_message = kind in ("text/plain", "text/html") and not name and _word(disposition[0]) != "attachment"
    # Some senders call every attachment an image, or whatever else, so a name counts for more than a type.
    is_trimming = _TRIMMINGS_BY_NAME.fullmatch(name) or (_TRIMMINGS.fullmatch(kind) and not _is_named_as_data(name))
    if not (is_text_of_message or is_trimming):
        encoding = _word(part[5]) or "7bit"
        size = int(part[6] or 0) * 57 // 78 if encoding == "base64" else int(part[6] or 0)  # 57 bytes to a line
        yield Attachment(name or f"attachment{mimetypes.guess_extension(kind) or ''}", section, encoding, size)


def _is_named_as_data(name: str) -> bool:
    return bool(re.search(r"\.(?:csv|tsv|xls[xmb]?|json|xml|zip|gz)$", name, re.IGNORECASE))


def _file_name(type_parameters: Any, disposition_parameters: Any) -> str:
    """The headers are put together again, so that Python's parser can undo each of the ways to encode a name."""
    headers = b"Content-Type: a/b%b\r\nContent-Disposition: attachment%b\r\n\r\n"
    parameters = _as_header(type_parameters), _as_header(disposition_parameters)
    try:
        name = message_from_bytes(headers % parameters, policy=policy.default).get_filename() or ""
    except Exception:  # The parser raises errors of many kinds, and one mail must not stop the listing of the others.
        written = re.search(rb'(?i)name[*0-9]*="?([^";]*)', parameters[1] + parameters[0])
        name = written[1].decode(errors="replace") if written else ""
    name = unicodedata.normalize("NFC", name.encode(errors="replace").decode())
    name = re.sub(r"[/\\\x00-\x1f\x7f]", "_", name).lstrip(". ").rstrip()
    if len(name.encode()) > LONGEST_PART:
        name = name.encode()[: LONGEST_PART - 60].decode(errors="ignore") + "…" + name[-12:]
    return name


def _as_header(parameters: Any) -> bytes:
    """A plain `filename` beside a `filename*` is a stand-in for old programs, so the starred ones go first."""
    words = [each if isinstance(each, bytes) else str(each or "").encode() for each in parameters or ()]
    pairs = sorted(zip(words[::2], words[1::2], strict=False), key=lambda pair: b"*" not in pair[0])
    return b"".join(b"; %b=%b" % (name, _as_value(name, re.sub(rb"[\r\n]", b"", value))) for name, value in pairs)


def _as_value(name: bytes, value: bytes) -> bytes:
    if not name.endswith(b"*"):
        return b'"%b"' % re.sub(rb'["\\]', rb"\\\g<0>", value)
    # Many senders leave a space or a bracket unescaped here, and the parser would end the name there.
    charset = re.match(rb"[\w-]*'[\w-]*'", value)
    start = charset[0] if charset else b"" if re.search(rb"\*[1-9]", name) else b"utf-8''"
    return start + quote(value.removeprefix(start), safe="%").encode()


def _word(value: Any) -> str:
    return value.decode(errors="replace").strip().lower() if isinstance(value, bytes) else ""
