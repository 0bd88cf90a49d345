"""A config's values before they are checked: `${env:X}` is filled in, and secrets are made known to `redaction`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from forebay.config import url_secrets
from forebay.text import redaction
from forebay.text.config_errors import KeyPath

ENV = re.compile(r"\$\{env:([^}]*)\}")
_ALMOST_ENV = re.compile(r"\$\{(?:(?i:env)[.:_] ?)?([A-Z][A-Z0-9_]*)\}")
_ENV_AS_PASSWORD = re.compile(r":\$\{env:[^}]*\}@")
_ADDRESSES = ("connections", "into", "error_to", "ledger", "notify", "staging", "scheduler", "pgp")
_ABOUT_COLUMNS = ("schema", "format")


def resolve(value: Any, path: KeyPath, unusable: dict[KeyPath, str]) -> Any:
    """A plain copy of `value`. What cannot be filled in stays as it is, and `unusable` gets the reason."""
    if isinstance(value, Mapping):
        return {str(key): resolve(inner, (*path, str(key)), unusable) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [resolve(inner, (*path, n), unusable) for n, inner in enumerate(value)]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    keys = path[2:] if path[:1] == ("pipelines",) else path
    if isinstance(value, str):
        value = _filled(value, path, keys, unusable)
        redaction.protect_url(value)
    if isinstance(value, str | int | float) and not isinstance(value, bool) and is_secret(keys):
        redaction.protect(str(value))
    return value


def is_secret(keys: KeyPath) -> bool:
    """Whether the setting at `keys` is a secret. The keys start inside a pipeline, or at the top of the config."""
    if keys == ("schema", "mask_key"):
        return True
    if not keys or (keys[0] in _ABOUT_COLUMNS and keys[1:2] != ("options",)):
        return False
    if keys[0] == "connections" and "headers" in keys:  # A server may call the header for its token anything.
        return str(keys[-1]).lower() not in ("accept", "accept-language", "user-agent")
    is_address = keys[-1] == "webhook" or (keys[0] == "notify" and not {"events", "namespace"} & set(keys))
    return is_address or bool(redaction.SECRET_KEY.search(str(keys[-1])))


def _filled(text: str, path: KeyPath, keys: KeyPath, unusable: dict[KeyPath, str]) -> str:
    if keys and (keys[0] in _ADDRESSES or is_secret(keys)) and (almost := _ALMOST_ENV.search(ENV.sub("", text))):
        unusable[path] = f"To read the environment, write ${{env:{almost[1]}}}."
    names = ENV.findall(text)
    if unset := [name for name in names if name not in os.environ]:
        unusable[path] = " ".join(f"The environment variable {name} is not set." for name in unset)
        return text
    for name in names:
        if redaction.SECRET_KEY.search(name.rpartition("_")[2]):
            redaction.protect(os.environ[name])
    filled, *rest = ENV.split(text)
    while rest:
        name, literal, *rest = rest
        filled += url_secrets.placed(os.environ[name], filled, literal + "".join(rest)) + literal
    if url_secrets.has_unclear_password(filled) and not _ENV_AS_PASSWORD.search(text):
        unusable[path] = (
            "It is not clear which `@` ends the password in this URL. Write the password alone as ${env:NAME}, "
            "or percent-encode it."
        )
    return filled
