"""A checked config, and the folder that its relative paths start from."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic

from forebay import registry
from forebay.adapter import Adapter
from forebay.config.model import Config, ConnectionConfig, CopyTo, Pipeline, Place, scheme
from forebay.config.offline import drop_unfit, unset_among
from forebay.config.plugins import import_plugin
from forebay.config.values import resolve
from forebay.errors import Misconfigured, ValidationError
from forebay.paths import templates
from forebay.system.private import is_private, make_private, make_private_folder, write_private
from forebay.text import redaction
from forebay.text.config_errors import UNKNOWN_KEY, KeyPath, explain, suggest

STATE_FOLDER = ".forebay"
_PLACES: dict[str, type[Place]] = {"into": Place, "error_to": Place, "copy_to": CopyTo}


@dataclass(frozen=True)
class Mistake:
    path: KeyPath
    message: str
    line: int | None = None
    warning: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", redaction.redact(self.message))

    def describe(self, file: str = "") -> str:
        keys = self.path[2:] if self.path[:1] == ("pipelines",) and len(self.path) > 2 else self.path
        place = [file, f"line {self.line}" if self.line else "", ".".join(map(str, keys))]
        return ": ".join(filter(None, (", ".join(filter(None, place)), self.message)))


class BadConfig(Misconfigured):
    """Every mistake in a config."""

    def __init__(self, mistakes: Sequence[Mistake], file: str = "") -> None:
        super().__init__(mistakes, file)
        self.mistakes, self.file = mistakes, file

    def __str__(self) -> str:
        return redaction.redact("\n".join(mistake.describe(self.file) for mistake in self.mistakes))


@dataclass(frozen=True)
class Project:
    folder: Path
    config: Config
    file: Path | None = None
    warnings: Sequence[Mistake] = field(default=())

    @classmethod
    def from_data(
        cls, data: Any, folder: str | os.PathLike[str], *, ledger_only: bool = False, offline: bool = False
    ) -> Project:
        """Check a config given as plain data, and import its plugins. Raises BadConfig.

        With `ledger_only`, nothing but the ledger will be reached, so the other secrets need not be set. With
        `offline`, nothing at all will be, and a variable that is not set is only a warning.
        """
        folder = Path(os.path.abspath(folder))
        if not isinstance(data, dict):
            raise BadConfig([Mistake((), "The config should be a mapping, with `pipelines` in it.")])
        unusable: dict[KeyPath, str] = {}
        try:
            data = resolve(data, (), unusable)
        except RecursionError:
            raise BadConfig([Mistake((), "A YAML alias refers to a value that contains it.")]) from None
        if unset := unset_among(data, unusable) if offline else []:
            drop_unfit(data, unset)
        config, mistakes = None, []
        try:
            config = Config.model_validate(data)
        except pydantic.ValidationError as error:
            mistakes += [Mistake(path, text) for path, text in explain(error, Config)]
        broken_plugins = list(_check_plugins(data.get("plugins"), folder))
        mistakes += broken_plugins
        mistakes += _check_adapters(data, {**data, "folder": str(folder)}, bool(broken_plugins), list(unusable))
        mistakes = [each for each in mistakes if not any(each.path[: len(path)] == path for path in unusable)]
        needed = [path for path in unusable if not (ledger_only and config) or path == ("ledger",)]
        mistakes += [Mistake(path, unusable[path], warning=path in unset) for path in needed]
        if config is None or not all(mistake.warning for mistake in mistakes):
            raise BadConfig(mistakes)
        return cls(folder, config, warnings=mistakes)

    @property
    def state_folder(self) -> Path:
        return self.folder / STATE_FOLDER

    def make_state_folder(self) -> None:
        """Make `.forebay/`, private and ignored by git, because it holds users' data and may lie in a repository."""
        with suppress(OSError):  # Whatever needs the folder says why it cannot be written.
            if not (ignore := self.state_folder / ".gitignore").exists():
                make_private_folder(self.state_folder)
                write_private(ignore, "*\n")
            if not is_private(self.state_folder):
                make_private(self.state_folder.resolve())

    def pipelines(self, names: Sequence[str] = ()) -> dict[str, Pipeline]:
        """The pipelines with these names, or all of them if none is named."""
        known = self.config.pipelines
        for name in names:
            if name not in known:
                hint = suggest(name, known) or f" There are: {', '.join(known)}."
                raise Misconfigured(f'There is no pipeline called "{name}".{hint}')
        return {name: known[name] for name in names or known}

    def adapter(self, role: str, place: Place) -> Any:
        """The Connection, Target or Destination for the setting `role`. It has reached nothing yet."""
        kind, settings = _adapter(role, place)
        root = {**self.config.model_dump(by_alias=True, warnings=False), "folder": str(self.folder)}
        kind.clean(settings, root)
        return kind(settings, root)


def _adapter(role: str, place: Place) -> tuple[type[Adapter], dict[str, Any]]:
    if isinstance(place, ConnectionConfig):
        if not (kind := getattr(registry.receivers.get(place.type), "connection_class", None)):
            raise Misconfigured(f'The receiver "{place.type}" has no `connection_class`. Register a FileReceiver.')
        return kind, place.settings
    if role == "into":
        return registry.targets.get(scheme(place.url) or "duckdb"), place.settings
    from forebay.copies import destination_class

    settings = place.settings
    if isinstance(place, CopyTo):
        settings |= {"url": templates.split_prefix(place.url)[0], "part_size": place.part_size}
    return destination_class(settings["url"]), settings


def _check_plugins(modules: Any, folder: Path) -> Iterator[Mistake]:
    for n, module in enumerate(_as_list(modules)):
        try:
            if isinstance(module, str):
                import_plugin(module, folder)
        except Misconfigured as error:
            yield Mistake(("plugins", n), str(error))


def _check_adapters(
    data: dict[str, Any], root: dict[str, Any], plugin_is_broken: bool, unusable: list[KeyPath]
) -> Iterator[Mistake]:
    """Works on the plain data, so that these mistakes come together with the model's."""
    places: list[tuple[KeyPath, type[Place], Any]] = [(("staging",), Place, data.get("staging"))]
    names: list[tuple[KeyPath, registry.Registry, Any]] = []
    pipelines = data.get("pipelines")
    for name, pipeline in pipelines.items() if isinstance(pipelines, dict) else ():
        if isinstance(pipeline, dict):
            at = ("pipelines", name)
            connections = enumerate(_as_list(pipeline.get("connections")))
            places += [((*at, "connections", n), ConnectionConfig, value) for n, value in connections]
            places += [((*at, role), model, pipeline.get(role)) for role, model in _PLACES.items()]
            names += [((*at, "transforms"), registry.transforms, each) for each in _as_list(pipeline.get("transforms"))]
            if isinstance(pipeline.get("format"), dict):
                names.append(((*at, "format", "type"), registry.parsers, pipeline["format"].get("type")))
    for path, known, name in names:
        try:
            if isinstance(name, str) and not plugin_is_broken:
                known.get(name)
        except Misconfigured as error:
            yield Mistake(path, str(error))
    for path, model, value in places:
        if value is not None and (*path, "url") not in unusable:
            yield from _check_place(path, model, value, root, plugin_is_broken)


def _check_place(
    path: KeyPath, model: type[Place], value: Any, root: dict[str, Any], plugin_is_broken: bool
) -> Iterator[Mistake]:
    try:
        place = model.model_validate({"url": value} if isinstance(value, str) else value)
    except pydantic.ValidationError:
        return  # The model has told it.
    try:
        kind, settings = _adapter(str(path[-1]), place)
        messages = list(kind.clean(settings, root) or ())
    except Misconfigured as error:
        if not (plugin_is_broken and isinstance(error, registry.Unknown)):
            yield Mistake(path, str(error))
        return
    except Exception as error:  # A plugin's `clean` may trip over the very mistake that it should report.
        yield Mistake(path, f"The adapter could not check these settings: {type(error).__name__}: {error}")
        return
    for each in messages:
        keys = tuple(filter(None, each.path.split("."))) if isinstance(each.path, str) else tuple(each.path)
        hint = suggest(str(keys[-1]), model.model_fields) if keys and each.message.endswith(UNKNOWN_KEY) else ""
        yield Mistake((*path, *keys), each.message + hint, warning=not isinstance(each, ValidationError))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
