"""What the keys and values of an API's reply say about the reply itself, above all that the request failed."""

# ruff: noqa: SIM905

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec

from forebay.formats.json.outline import Array, Path
from forebay.text.naming import snake_case

PAGING_WORDS = frozenset("count cursor links meta more next offset page pages pagination paging".split())
_FAILURE_WORDS = frozenset(
    """
    err errmsg erreur erreurs erro errore errores error errorcode errors exception fault faultcode faultstring fehler
    """.split()
)
_STATUS_WORDS = frozenset(
    """
    ack after api at body cause cod code codes context correlation data debug description detail details doc docs
    documentation done duration elapsed end etag extensions first has help hint href http id incomplete info instance
    is items jsonrpc key kind last length limit link list max message messages metadata method ms msg num number
    object odata of ok param path payload per prev previous reason records req request response result results retry
    returned rows self size stack start stat status succeeded success successful summary time timestamp title token
    took total trace truncated type uri url value version warning warnings
    """.split()
)
_REPLY_WORDS = PAGING_WORDS | _FAILURE_WORDS | _STATUS_WORDS
_SUCCESS_FLAGS = ("ok", "success", "succeeded", "successful", "is_success")
_STATUS_KEYS = ("status", "stat", "result", "code", "cod", "status_code", "http_status", "http_code", "type", "object")
_MESSAGE_KEYS = tuple(
    "detail info information meldung mensagem mensaje message messaggio msg note notice reason warning".split()
)
_WRAPPING_KEYS = ("result", "response", "data", "status", "meta")
_FAILED_STATUS = re.compile(r"[45]\d\d|(?:\w+_)?(?:error|fail|failed|failure|denied)|\w*exception", re.IGNORECASE)
_NO_ERROR = ("", "0", "false", "none", "null", "ok", "success", "no error")


@lru_cache(maxsize=4096)
def words_of(key: str) -> frozenset[str]:
    return frozenset(snake_case(key).split("_"))


def describes_reply(key: str) -> bool:
    """Whether the key is one that replies of any kind have, such as `next_page`. A plain `id` is a record's."""
    return words_of(key) <= _REPLY_WORDS and words_of(key) != {"id"}


@lru_cache(maxsize=4096)
def names_failure(key: str) -> bool:
    """True of `errors` and `errorMessage`, but not of `standard_error` or `error_count`."""
    words = words_of(key)
    return bool(words & _FAILURE_WORDS) and describes_reply(key) and not words & {"count", "num", "total", "max"}


def has_sign_of_failure(reply: Mapping[str, Any]) -> bool:
    """False if `failure_in` would surely find nothing in a reply without records."""
    keys = _telling_keys(tuple(reply))
    members = list(_members({key: reply[key] for key in keys}, ())) if keys else []
    only_message = len(keys) == len(reply) and len(members) == 1 and _is_message(*members[0])
    return only_message or any(_says_failed(*member, has_records=False) for member in members)


@lru_cache(maxsize=64)
def _telling_keys(keys: tuple[str, ...]) -> list[str]:
    """Those that a sign of failure may lie in. Many small files have the same keys."""
    names = (*_SUCCESS_FLAGS, *_STATUS_KEYS, *_MESSAGE_KEYS, *_WRAPPING_KEYS)
    return [key for key in keys if snake_case(key) in names or names_failure(key)]


def failure_in(
    reply: Mapping[str, Any], records: Path = (), is_empty: bool = False, columns: Collection[str] | None = None
) -> str | None:
    """The member that says the request failed, formatted for a message. None if this is not an error reply.

    A record may describe an error too, as a declined payment does, and is recognised by its other keys. So an error
    reply must have only keys that describe a reply. If the table's `columns` are given, it may have a few other keys
    that are not among them, or any number if it has both a false flag and an error.

    `records` is the path of an envelope's array. Errors beside records are a partial result, so only a flag or a status
    then counts. If the array `is_empty`, any error counts, whatever other keys there are.
    """
    members = list(_members(reply, records))
    sign = _sign(members, bool(records) and not is_empty)
    if sign is None and not records and len(members) == 1 and _is_message(*members[0]):
        sign = members[0]
        if snake_case(sign[0]) not in (columns or ()):
            return shown(*sign)
    if sign is None or is_empty:
        return sign and shown(*sign)
    own = {snake_case(key) for key, value in members if _is_filled(value) and not describes_reply(key)}
    own -= {"id"} if "jsonrpc" in reply else set()
    flagged = any(snake_case(key) in _SUCCESS_FLAGS and value is False for key, value in reply.items())
    few = 2 * len(own) < len(members) or (flagged and names_failure(sign[0]) and "id" not in own)
    if own and (columns is None or not few or own <= set(columns)):
        return None
    return shown(*sign)


def fills(reply: Mapping[str, Any], columns: Collection[str]) -> bool:
    """Whether it has a value for every column of a table, as a record of that table may and an error reply does not."""
    return len(columns) > 1 and set(columns) <= {snake_case(key) for key, value in reply.items() if _is_filled(value)}


def _sign(members: list[tuple[str, Any]], has_records: bool) -> tuple[str, Any] | None:
    """A member that names the error comes before a flag, as it says more."""
    signs = [member for member in members if _says_failed(*member, has_records)]
    return min(signs, key=lambda member: not names_failure(member[0]), default=None)


def _is_message(key: str, value: Any) -> bool:
    return snake_case(key) in _MESSAGE_KEYS and isinstance(value, str)


def _members(reply: Mapping[str, Any], records: Path) -> Iterator[tuple[str, Any]]:
    """Those at every level of the reply's wrapping, without the records."""
    for key, value in reply.items():
        on_path = records[:1] == (key,)
        if isinstance(value, dict) and (on_path or snake_case(key) in _WRAPPING_KEYS):
            yield from _members(value, records[1:] if on_path else ())
        elif not on_path:
            yield key, value


def _says_failed(key: str, value: Any, has_records: bool) -> bool:
    name = snake_case(key)
    if name in _SUCCESS_FLAGS:
        return value is False or _scalar(value) in ("false", "0")
    if name in _STATUS_KEYS and not (has_records and name in ("type", "object")):
        return _FAILED_STATUS.fullmatch(_scalar(value)) is not None
    if not names_failure(key):
        return False
    return value is True if has_records else _tells_of_error(value)


def _tells_of_error(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_tells_of_error, value.values()))
    return _is_filled(value) and _scalar(value) not in _NO_ERROR


def _is_filled(value: Any) -> bool:
    return not value.is_empty if isinstance(value, Array) else value not in (None, "", [], {})


def _scalar(value: Any) -> str:
    return bytes(value).decode() if isinstance(value, msgspec.Raw) else str(value)[:100].lower()


def shown(key: str, value: Any) -> str:
    """A member for a message, cut short."""
    return f'"{key}": {_cut(" ".join(_text(value).split()))}'


def _text(value: Any) -> str:
    if isinstance(value, Array):
        return value.head.decode(errors="replace")
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}": {_text(member)}' for key, member in list(value.items())[:20]) + "}"
    if isinstance(value, str):
        value = value.encode(errors="replace").decode()
    return msgspec.json.encode(value).decode()


def _cut(text: str) -> str:
    return text if len(text) <= 120 else text[:120] + "…"
