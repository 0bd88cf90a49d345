"""Every setting, with its default, its description and the checks that need nothing but the config."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from forebay.config import stage_settings
from forebay.config.control import ControlFiles
from forebay.config.section import Section
from forebay.config.write_mode import Write
from forebay.model.mail import MAIL_TYPES, MAIL_VARIABLES
from forebay.model.options import DateRule, FormatOptions, Limits, OnChange, Pgp, RowKey, SchemaRules
from forebay.paths import templates
from forebay.paths.dates import DateReader
from forebay.text.config_errors import suggest
from forebay.text.naming import snake_case
from forebay.text.patterns import compile_regex
from forebay.text.redaction import without_credentials
from forebay.text.units import Duration, Lifetime, Size
from forebay.text.web_urls import is_web_url, web_name

DEFAULT_TARGET = "forebay.duckdb"
AlertEvent = Literal["loaded", "duplicate", "held", "quarantined", "failed", "schema_changed", "missing"]
_NO_DATABASE = re.compile(r"\.(?:csv|tsv|txt|jsonl?|parquet|avro|xlsx?|sqlite3?|ya?ml)$|[/\\]$", re.IGNORECASE)


def _or_url(value: Any) -> Any:
    is_path = isinstance(value, str | int) and not isinstance(value, bool)
    return {"url": str(value)} if is_path else value


def _spelt(default: str, description: str) -> Any:
    """A field whose default is written as a user would, and read by the same validator."""
    return Field(default, description=description)


def _regex(pattern: str) -> str:
    compile_regex(pattern)
    return pattern


def _zone(name: str) -> str:
    if name != "UTC":
        import zoneinfo

        if name not in (zones := zoneinfo.available_timezones()):
            raise ValueError(f'"{name}" is not a time zone.{suggest(name, zones)}')
    return name


def _http(url: str) -> str:
    if not url.startswith(("http://", "https://", "${env:")):  # An unset variable is a mistake of its own.
        raise ValueError("A webhook starts with https:// or http://")
    return url


Webhook = Annotated[str, AfterValidator(_http)]
Zone = Annotated[str, AfterValidator(_zone)]


class Place(Section):
    """A URL or a path. It also takes the keys of its kind of target or bucket."""

    model_config = ConfigDict(extra="allow")

    url: str = Field(min_length=1, repr=False, description="A URL, or a path from the config's folder.")

    @property
    def settings(self) -> dict[str, Any]:
        return {"url": self.url, **(self.model_extra or {})}

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [("url", without_credentials(self.url))]


class ConnectionConfig(Place):
    """A source. It also takes the keys of its kind of source."""

    url: str = Field("", description="A URL, or a path from the config's folder.")
    name: str = Field("", description="Set it if the URL may change. Default: the URL without credentials.")
    type: str = Field("", description="The kind of source, for a plugin. Default: the URL's scheme.")
    retrieve_ordered_files: bool = Field(False, description="List only the names that sort after the last loaded file.")
    full_listing_interval: Duration = _spelt("1h", description="How often to list everything, under that setting.")

    @model_validator(mode="after")
    def _named(self) -> Self:
        if not self.url and not self.type:
            raise ValueError("A connection needs a `url` or a `type`")
        self.type = self.type or scheme(self.url) or "file"
        if self.type in ("http", "https"):
            self.name = web_name(self.name or self.url) if is_web_url(self.name or self.url) else self.name
        self.name = self.name or without_credentials(self.url).removeprefix("./").rstrip("/") or self.url or self.type
        return self

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in super().settings.items() if key != "url" or value}


class CopyTo(Place):
    """Where raw copies go. It also takes the keys of its kind of bucket."""

    url: str = Field(min_length=1, description="A template for each copy's URL or path. Without a variable, a folder.")
    part_size: Size = _spelt("16MiB", description="The size of each part of an upload.")


class MoveTo(Section):
    """Where a loaded file is moved to."""

    move_to: str = Field(description="A folder inside the source, which is then not read. May be a template.")

    @field_validator("move_to")
    @classmethod
    def _inside(cls, folder: str) -> str:
        parts = folder.rstrip("/").split("/")
        if {"", ".", ".."} & set(parts) or templates.variables(parts[0]):
            raise ValueError("This should start with the fixed name of a folder inside the source, such as `done`")
        return "/".join(parts)


class Trigger(Section):
    """What to call once a table has changed and no more files are waiting."""

    command: list[str] | None = Field(None, min_length=1, description="A program and its arguments. No shell is used.")
    webhook: Webhook | None = Field(None, repr=False, description="Gets a JSON POST.")
    timeout: Duration = _spelt("0s", description="How long it may take. 0 means 1h, or 30s for a webhook.")

    @model_validator(mode="after")
    def _one(self) -> Self:
        if bool(self.command) == bool(self.webhook):
            raise ValueError("Give either `command` or `webhook`")
        self.timeout = self.timeout or (3600.0 if self.command else 30.0)
        return self


class Expect(Section):
    """When files are due. One that does not come raises the `missing` alert, and fails `status --check`."""

    schedule: str | None = Field(None, description="When a file is due, as a cron expression.")
    timezone: Zone | None = Field(None, description="The schedule's zone. Default: the config's `timezone`.")
    grace: Duration = _spelt("0s", description="How late a file may be.")
    each: str | None = Field(
        None, description="A group of `regex`, such as a branch. Expect a file for each value seen."
    )
    sequence: str | None = Field(
        None, description="A group of `regex` that holds a counter. A skipped number is missing."
    )

    @field_validator("schedule")
    @classmethod
    def _cron(cls, schedule: str | None) -> str | None:
        if schedule is not None:
            from forebay.notify import Expectation

            Expectation(schedule, "UTC", 0).check()
        return schedule

    @model_validator(mode="after")
    def _promises_something(self) -> Self:
        if not self.schedule and not self.sequence:
            raise ValueError("Give a `schedule`, a `sequence` or both")
        return self


class Alert(Section):
    """One destination for alerts."""

    webhook: Webhook | None = Field(None, repr=False, description="Gets a JSON POST for each event.")
    url: str | None = Field(None, repr=False, description="Any Apprise URL: Slack, Teams, email...")
    openlineage: Webhook | None = Field(None, repr=False, description="An OpenLineage server, which gets run events.")
    namespace: str = Field("forebay", min_length=1, description="For `openlineage`: the namespace of the jobs.")
    events: list[AlertEvent] | None = Field(None, description="Which events to send. Default: all but `loaded`.")
    headers: dict[str, str] = Field({}, repr=False, description="Extra headers for `webhook` or `openlineage`.")

    @model_validator(mode="after")
    def _one(self) -> Self:
        if sum(map(bool, (self.webhook, self.url, self.openlineage))) != 1:
            raise ValueError("Give either `webhook` or `url`, or else `openlineage`")
        if self.openlineage and self.events is not None:
            raise ValueError("`openlineage` is told of every load, undo and failure, so leave `events` out")
        if not self.openlineage and self.namespace != "forebay":
            raise ValueError("`namespace` goes only with `openlineage`")
        return self


class Pipeline(Section):
    """Where some files arrive, how they are read, and where they go."""

    connections: list[Annotated[ConnectionConfig, BeforeValidator(_or_url, str | ConnectionConfig)]] = Field(
        min_length=1, description="The sources. Each is a URL, a path or a mapping."
    )
    pattern: str | None = Field(
        None, description="Take only files whose names match this glob. With a `/`, it matches the path."
    )
    regex: Annotated[str, AfterValidator(_regex)] | None = Field(
        None, description="As `pattern`, but a regex of the whole name. Its groups become `${variables}`."
    )
    group_columns: list[str] = Field(
        [], description="Groups of `regex`, or a mail's `sender`, `subject` and `date`, to add as text columns."
    )
    members: str | None = Field(None, description="A glob for the files inside archives.")
    process_files_alphabetically: bool = Field(False, description="Load by path instead of oldest first.")
    process_ordered_connections: bool = Field(False, description="Finish each connection before the next.")
    poll_interval: Duration = _spelt("5s", description="`watch`: the time between listings.")
    settle: Duration = _spelt("2s", description="How long a file must stay unchanged before it is read.")
    done_marker: str | None = Field(None, description="Wait for this marker beside each file, such as `${name}.done`.")
    debounce: Duration = _spelt("5s", description="`watch`: load a table once no file has come for this long.")
    max_wait: Duration = _spelt("1m", description="`watch`: the longest delay that `debounce` may cause.")
    cooldown: Duration = _spelt("0s", description="How long a changed file waits after its last load.")
    duplicate_window: Lifetime | None = Field(
        None,
        description="How long equal content counts as a duplicate, or `forever`. Default: the files' paths decide.",
    )
    attempts: int = Field(3, ge=1, description="How often a pass tries a source or target that fails.")
    on_change: OnChange | None = Field(
        None,
        description="What to do when a loaded file changes. Default: `ask`, or `append` if files are taken away.",
    )
    on_error: Literal["continue", "block"] = Field(
        "continue", description="`block` makes a table's later files wait behind a bad one."
    )
    after_load: Literal["keep", "delete"] | MoveTo = Field(
        "keep", description="What to do with a loaded file at its source."
    )
    error_to: Annotated[Place, BeforeValidator(_or_url, str | Place)] | None = Field(
        None, description="A folder or bucket that gets each quarantined file, with its reason beside it."
    )
    date: DateRule | None = Field(None, description="The date in each name, for `_date`, `--from` and `--to`.")
    format: FormatOptions = Field(FormatOptions(), description="How to read the files.")
    pgp: Pgp | None = Field(None, description="The key for encrypted files.")
    archive_password: str | None = Field(
        None, repr=False, description="The password of zip and 7z archives. Write it as `${env:NAME}`."
    )
    limits: Limits = Field(Limits(), description="Limits on the size of input.")
    transforms: list[str] = Field([], description="Plugins that change the rows before they are checked.")
    schema_rules: SchemaRules = Field(SchemaRules(), alias="schema", description="Types, rules and masks.")
    into: Annotated[Place, BeforeValidator(_or_url, str | Place)] | None = Field(
        None, description=f"The target. Default: `{DEFAULT_TARGET}`, unless `copy_to` is set."
    )
    table: str | None = Field(None, description="A name or a template. Default: from each file's name.")
    copy_to: Annotated[CopyTo, BeforeValidator(_or_url, str | CopyTo)] | None = Field(
        None, description="Where raw copies go. Without `into`, files are copied and not read."
    )
    write: Write = Field(default=Write(), description="Whether rows are appended, or keep a table current by key.")
    control: ControlFiles = Field(default_factory=ControlFiles, description="Checksum files and manifests.")
    on_drained: Trigger | None = Field(None, description="A command or webhook to call after new rows.")
    expect: Expect | None = Field(None, description="When files are due.")

    @property
    def target(self) -> Place | None:
        return self.into or (None if self.copy_to else Place(url=DEFAULT_TARGET))

    @property
    def change_mode(self) -> OnChange:
        if self.write.mode == "snapshot" and self.on_change != "ignore":
            return "append"  # New content under a name without a date is the next snapshot.
        return self.on_change or ("ask" if self.after_load == "keep" else "append")

    @property
    def row_key(self) -> RowKey:
        return self.write.row_key

    @field_validator("write")
    @classmethod
    def _write(cls, write: Write, info: ValidationInfo) -> Write:
        if write.mode == "snapshot" and info.data.get("on_change") == "tail":
            raise ValueError("A snapshot is a whole file, so it cannot go with `on_change: tail`")
        if write.is_keyed and info.data.get("copy_to") and "into" in info.data and not info.data["into"]:
            raise ValueError("This pipeline only copies files. Add `into` to load them")
        if rules := info.data.get("schema_rules"):
            write.check_columns_are_loaded(rules)
        return write

    @field_validator("connections", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value

    @field_validator("connections")
    @classmethod
    def _distinct(cls, connections: list[ConnectionConfig]) -> list[ConnectionConfig]:
        names = [connection.name for connection in connections]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f'Two connections are called "{twice}". Give each its own `name`')
        return connections

    @field_validator("poll_interval")
    @classmethod
    def _positive(cls, seconds: float) -> float:
        if not seconds:
            raise ValueError("This should be more than 0")
        return seconds

    @field_validator("after_load", mode="wrap")
    @classmethod
    def _clearing(cls, value: Any, _: Any, info: ValidationInfo) -> Any:
        if isinstance(value, dict):
            value = MoveTo.model_validate(value)
            _check_template(value.move_to, info, templates.BUILT_IN)
        elif value not in ("keep", "delete") and not isinstance(value, MoveTo):
            raise ValueError("This should be `keep`, `delete` or `{move_to: FOLDER}`")
        if value != "keep" and info.data.get("on_change") == "tail":
            raise ValueError("A file that is still growing cannot be taken away. Use `keep` with `on_change: tail`")
        return value

    @field_validator("into")
    @classmethod
    def _database(cls, place: Place | None) -> Place | None:
        if place and not scheme(place.url) and _NO_DATABASE.search(place.url):
            raise ValueError(
                "A path here names a DuckDB file, such as warehouse.duckdb. For Parquet files, write delta:///folder. "
                "For CSV, load first and then use `forebay query --csv`"
            )
        return place

    @field_validator("table", "done_marker", "copy_to")
    @classmethod
    def _template(cls, value: str | CopyTo | None, info: ValidationInfo) -> str | CopyTo | None:
        if value is not None:
            text = value if isinstance(value, str) else value.url
            sheet = ["sheet"] if info.field_name == "table" else []
            _check_template(text, info, (*templates.BUILT_IN, *sheet))
            if info.field_name == "table" and not snake_case(text):
                raise ValueError("A table's name needs a letter or a digit")
            if info.field_name == "done_marker" and re.fullmatch(r"(\$\{[^}]*\})*", text):
                raise ValueError("A marker's name needs a fixed part, as in `${name}.done`")
        return value

    @field_validator("control")
    @classmethod
    def _control(cls, control: ControlFiles, info: ValidationInfo) -> ControlFiles:
        _check_template(control.checksum or "", info, templates.BUILT_IN)
        copies_only = bool(info.data.get("copy_to") and not info.data.get("into"))
        control.check_fits(info.data.get("on_change") == "tail", copies_only)
        return control

    @field_validator("group_columns")
    @classmethod
    def _groups(cls, names: list[str], info: ValidationInfo) -> list[str]:
        _check_variables(names, info, ())
        return names

    @field_validator("expect")
    @classmethod
    def _expected_groups(cls, expect: Expect | None, info: ValidationInfo) -> Expect | None:
        if expect:
            _check_variables([name for name in (expect.each, expect.sequence) if name], info, ())
        return expect

    @field_validator("date")
    @classmethod
    def _date(cls, rule: DateRule | None, info: ValidationInfo) -> DateRule | None:
        if rule and "regex" in info.data:
            DateReader(rule, info.data["regex"])
        return rule

    @field_validator("format", mode="wrap")
    @classmethod
    def _format(cls, value: Any, validate: Any) -> FormatOptions:
        return stage_settings.whole_format(stage_settings.checked(value, validate, stage_settings.FORMAT))

    @field_validator("schema_rules", mode="wrap")
    @classmethod
    def _schema(cls, value: Any, validate: Any, info: ValidationInfo) -> Any:
        rules = stage_settings.checked(value, validate, stage_settings.SCHEMA)
        is_unique = any(getattr(column, "unique", False) for column in rules.columns.values())
        if info.data.get("on_change") == "tail" and (rules.min_rows or is_unique):
            raise ValueError("`on_change: tail` reads a file in parts, so `min_rows` and `unique` cannot be checked")
        return rules

    @field_validator("copy_to")
    @classmethod
    def _raw_copy(cls, place: CopyTo | None, info: ValidationInfo) -> CopyTo | None:
        if place and (rules := info.data.get("schema_rules")) and not rules.keeps_raw_files:
            raise ValueError(
                "A raw copy has the values that `only`, `drop` or `mask` protect. Allow it with `schema.keep_raw`"
            )
        return place

    @field_validator("limits", mode="wrap")
    @classmethod
    def _limits(cls, value: Any, validate: Any) -> Any:
        return stage_settings.checked(value, validate, stage_settings.LIMITS)


class Config(Section):
    """The whole of forebay.yaml."""

    ledger: str | None = Field(
        None, repr=False, description="`postgresql://…`, `mongodb://…/db` or `sqlite:///path`. Default: in `.forebay/`."
    )
    plugins: list[str] = Field(
        [], description="Python modules to import. They are installed, or lie beside the config."
    )
    notify: list[Alert] = Field([], description="Where alerts go.")
    timezone: Zone = Field("UTC", description="The time zone of `today`, `yesterday` and `expect.schedule`.")
    keep_copies: Lifetime = _spelt(
        "90d", description="How long to keep rejects, removed rows and copies of files, or `forever`."
    )
    scheduler: str | None = Field(None, description="A Dask scheduler, such as `tcp://host:8786`, to read files on.")
    staging: Annotated[Place, BeforeValidator(_or_url, str | Place)] | None = Field(
        None, description="A folder or bucket shared with the Dask workers. Default: in `.forebay/`."
    )
    pipelines: dict[str, Pipeline] = Field(min_length=1, description="The pipelines.")

    @field_validator("pipelines")
    @classmethod
    def _one_way_to_write(cls, pipelines: dict[str, Pipeline]) -> dict[str, Pipeline]:
        firsts: dict[tuple[str, str], str] = {}
        for name, pipeline in pipelines.items():
            if pipeline.table and "${" not in pipeline.table and pipeline.target:
                first = firsts.setdefault((pipeline.target.model_dump_json(), snake_case(pipeline.table)), name)
                if pipelines[first].write != pipeline.write:
                    raise ValueError(f'"{first}" and "{name}" feed one table, so they need the same `write` settings')
        return pipelines

    @field_validator("ledger")
    @classmethod
    def _ledger(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"sqlite:///.|(postgres(ql)?|mongodb(\+srv)?)://", url, re.IGNORECASE):
            raise ValueError("This should start with postgresql://, mongodb:// or sqlite:///")
        return url


def scheme(url: str) -> str:
    """`delta` for `delta+s3://...`, and "" for a path."""
    found = re.match(r"([a-zA-Z][\w.-]+)(?:\+\w+)?://", url)
    return found[1].lower() if found else ""


def _check_template(template: str, info: ValidationInfo, built_in: tuple[str, ...]) -> None:
    _check_variables(templates.variables(template), info, built_in)
    rest = templates.fill(template, {})
    if "${" in rest:
        raise ValueError("A `${` is not closed")
    for name in _known(info, built_in):
        if re.search(rf"\${name}\b|\{{{name}\}}", rest):
            raise ValueError(f"Write the variable as ${{{name}}}")


def _check_variables(names: list[str], info: ValidationInfo, built_in: tuple[str, ...]) -> None:
    if "regex" not in info.data:
        return  # The regex has its own mistake.
    known = _known(info, built_in)
    for name in names:
        if name not in known:
            hint = suggest(name, known) or f" Known here: {', '.join(known) or 'none'}."
            raise ValueError(f'"{name}" is not a group of `regex`.{hint}')


def _known(info: ValidationInfo, built_in: tuple[str, ...]) -> list[str]:
    regex = info.data.get("regex")
    connections = info.data.get("connections")
    is_mail = connections and all(connection.type in MAIL_TYPES for connection in connections)
    return [*(compile_regex(regex).groupindex if regex else ()), *built_in, *(MAIL_VARIABLES if is_mail else ())]
