"""Templates such as `fetched/${date}/${name}`."""

from __future__ import annotations

import re
from collections.abc import Mapping

BUILT_IN = ("name", "stem", "path", "connection")
_VARIABLE = re.compile(r"\$\{([^}]*)\}")


def variables(template: str) -> list[str]:
    return _VARIABLE.findall(template)


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill in the variables, in one pass so that a `${...}` in a file's name stays text. Unset ones become empty."""
    return _VARIABLE.sub(lambda found: values.get(found[1], ""), template)


def as_regex(template: str) -> str:
    """Matches whatever the template can give."""
    return ".+".join(map(re.escape, _VARIABLE.split(template)[::2]))


def split_prefix(url: str) -> tuple[str, str]:
    """The fixed folder of a URL template, and the template of the key in it. A URL with no variable is a folder."""
    found = _VARIABLE.search(url)
    if not found:
        return url.rstrip("/") or "/", "${path}"
    folder, slash, _ = url[: found.start()].rpartition("/")
    key = url[len(folder) + len(slash) :]
    return folder or slash or ".", f"{key}${{path}}" if key.endswith("/") else key
