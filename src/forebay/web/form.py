"""Turns a pipeline's settings into the texts of the set-up form, and what is sent back into changes of them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from forebay.api.draft_places import TARGET_OPTIONS, as_mapping, kind_of
from forebay.api.setup import Finding
from forebay.config.model import scheme
from forebay.config.project import BadConfig, Mistake
from forebay.web import form_columns
from forebay.web.connection_fields import CONNECTION_FIELDS
from forebay.web.fields import CONTAINERS, FIELDS, STEERING, TEXT_FORMATS, TYPED_FILES
from forebay.web.form_columns import ColumnRow
from forebay.web.inputs import Input

Values = dict[str, str]
_IMPLIED_FORMATS = {
    "widths": "fixed_width",
    "log_format": "apache_log",
    "regex": "apache_log",
    "serde": "hive_text",
    "serde_properties": "hive_text",
}
_ARCHIVES = {"zip": r"\.zip\b", "7z": r"\.7z\b", "tar": r"\.(?:tar|tgz|tbz2?|txz)\b"}


def values_of(settings: Mapping[str, Any], archive: str | None = None) -> Values:
    values = {name: field.written(_at(settings, name)) for name, field in FIELDS.items()}
    values["into"] = as_mapping(settings.get("into") or "")["url"]
    values |= _steering(settings, values, archive)
    for number, connection in enumerate(settings.get("connections", ())):
        at, kind = f"connections.{number}", kind_of(connection) or ""
        values |= {f"{at}.stored": str(number), f"{at}.url": str(connection.get("url", ""))}
        for field in CONNECTION_FIELDS.get(kind, ()):
            values[f"{at}.{kind}.{field.name}"] = field.written(connection.get(field.name))
    return values


def _at(settings: Mapping[str, Any], name: str) -> Any:
    value: Any = settings
    for key in name.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _steering(settings: Mapping[str, Any], values: Values, archive: str | None) -> Values:
    options, date = settings.get("format", {}), settings.get("date")
    kind = options.get("type") or next((kind for key, kind in _IMPLIED_FORMATS.items() if options.get(key)), "")
    chosen_by = values["pattern"] + values["regex"]
    archive = archive or next((name for name, sign in _ARCHIVES.items() if re.search(sign, chosen_by, re.I)), None)
    plain = kind if kind in TYPED_FILES else "text" if kind in TEXT_FORMATS else ""
    by_regex = values["date.regex"] or values["date.group"] or values["date.hour_group"]
    hourly = values["date.hour_index"] or values["date.hour_group"] or _has_hour(values["date.pattern"])
    mode = values["write.mode"]
    return {
        "match": "both" if values["regex"] and values["pattern"] else "regex" if values["regex"] else "pattern",
        "file_type": archive or ("zip" if values["members"] or values["archive_password"] else plain),
        "event_format": str(kind),
        "write.mode": {"append": "", "": "merge" if values["write.key"] else ""}.get(mode, mode),
        "incremental": "" if date is None else "true",
        "frequency": "hourly" if hourly else "daily",
        "extraction": "index" if values["date.index"] else "regex" if by_regex else "search",
    }


def changes(shown: Mapping[str, Any], sent: Mapping[str, str], rows: Sequence[ColumnRow]) -> dict[str, Any]:
    """The settings that differ from the form as it was opened, so that the rest keep their spelling.

    Raises BadConfig.
    """
    opened = values_of(shown)
    before = _settings(opened) | form_columns.settings_of(form_columns.rows_of(shown), shown)
    after = _settings(sent) | form_columns.settings_of(rows, shown)
    changed: dict[str, Any] = {}
    for name in (name for name in after if after[name] != before[name]):
        match name.split("."):
            case [key]:
                changed[key] = after[name]
            case [section, key]:
                changed.setdefault(section, {})[key] = after[name]
            case [section, key, inner]:  # A mapping inside a section is given whole.
                whole = changed.setdefault(section, {}).get(key, _at(shown, f"{section}.{key}")) or {}
                whole = {each: value for each, value in (whole | {inner: after[name]}).items() if value is not None}
                changed[section][key] = whole or None
    for section, key, needed in (("control", "manifest", "pattern"), ("format", "trailer", "regex")):
        if before[f"{section}.{key}.{needed}"] and not after[f"{section}.{key}.{needed}"]:
            changed[section][key] = None
    if not sent.get("incremental"):
        changed |= {"date": None} if opened["incremental"] else {}
    elif not opened["incremental"] or "date" in changed:
        changed["date"] = changed.get("date", {}) | {"pattern": after["date.pattern"] or "yyyyMMdd"}
    if before["expect.schedule"] and not after["expect.schedule"] and not shown["expect"].get("sequence"):
        changed["expect"] = None
    return changed | {"connections": [_connection(shown, sent, at) for at in connections_in(sent)]}


def connections_in(sent: Mapping[str, str]) -> list[str]:
    """The start of each connection's field names. Their numbers have gaps where one was removed."""
    return [name.removesuffix(".stored") for name in sent if re.fullmatch(r"connections\.\d+\.stored", name)]


def _settings(values: Mapping[str, str]) -> dict[str, Any]:
    file_type = values.get("file_type", "")
    steering = {**values, "format": values.get("event_format", "") if file_type in CONTAINERS else file_type}
    steering["target"] = scheme(values.get("into", "").strip())
    settings = {
        name: _read(field, values.get(name, "")) if field.applies(steering) else None
        for name, field in FIELDS.items()
        if name not in STEERING
    }
    if options := {key: value for key in TARGET_OPTIONS if (value := settings.pop(f"into.{key}"))}:
        settings["into"] = {"url": settings["into"], **options}
    return settings | {"format.type": steering["format"] or None}


def _read(field: Input, text: str) -> Any:
    try:
        return field.read(text)
    except ValueError as error:
        raise BadConfig([Mistake(tuple(field.name.split(".")), str(error))]) from None


def _connection(shown: Mapping[str, Any], sent: Mapping[str, str], at: str) -> dict[str, Any]:
    """A stored one keeps the settings that the form has no field for."""
    stored = {str(number): each for number, each in enumerate(shown.get("connections", ()))}.get(sent[f"{at}.stored"])
    if stored and not kind_of(stored):
        return dict(stored)
    url = sent.get(f"{at}.url", "").strip()
    kind = kind_of(stored if stored and stored.get("url") == url else {"url": url}) or ""
    connection = (stored if stored and kind_of(stored) == kind else {}) | {"url": url}
    for field in CONNECTION_FIELDS.get(kind, ()):
        text = sent.get(f"{at}.{kind}.{field.name}", "")
        if text != field.written(connection.get(field.name)):
            number = connections_in(sent).index(at)
            connection[field.name] = _read(replace(field, name=f"connections.{number}.{field.name}"), text)
    return connection


def _has_hour(pattern: str) -> bool:
    return bool(re.search(r"%-?H" if "%" in pattern else "H|hh", re.sub("'[^']*'", "", pattern)))


def date_problem(sent: Mapping[str, str]) -> Finding | None:
    """A finding if the date fields contradict the form's choice of daily or hourly, or of how to find the date.

    Those choices are not settings, so they must follow from the settings that are written.
    """
    if not sent.get("incremental"):
        return None
    given = {name.removeprefix("date."): text.strip() for name, text in sent.items() if name.startswith("date.")}
    extraction, in_pattern = sent.get("extraction", ""), _has_hour(given.get("pattern", ""))
    hour = {"index": "hour_index", "regex": "hour_group"}.get(extraction, "")
    if extraction == "index" and not given.get("index"):
        return Finding("date.index", "Give the first and the last position, as in 5-12.")
    if extraction == "regex" and not any(given.get(key) for key in ("regex", "group", "hour_group")):
        return Finding("date.regex", "Give a regex with the date in a group.")
    if sent.get("frequency") == "daily" and in_pattern:
        return Finding("date.pattern", "This pattern has an hour. Take it out, or choose Hourly.")
    if sent.get("frequency") == "hourly" and not in_pattern and not given.get(hour):
        if hour:
            return Finding(f"date.{hour}", "Say where the hour is, or put HH in the date pattern.")
        return Finding("date.pattern", "An hourly pattern needs HH, as in yyyyMMdd_HH.")
    return None
