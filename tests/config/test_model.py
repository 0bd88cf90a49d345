import math
import re
from functools import cache

import pytest
from hypothesis import given
from hypothesis import settings as effort
from hypothesis import strategies as st

from forebay.api.projects import open_project
from forebay.config.model import Config
from forebay.config.project import BadConfig, Project


def settings():
    return open_project().config.pipelines["p"]


def mistakes():
    with pytest.raises(BadConfig) as caught:
        open_project()
    return caught.value.mistakes


def test_defaults(user):
    user.pipeline()
    found = settings()
    assert (found.poll_interval, found.settle, found.debounce, found.max_wait, found.cooldown) == (5, 2, 5, 60, 0)
    assert (found.duplicate_window, found.attempts, found.done_marker) == (None, 3, None)
    assert (found.change_mode, found.on_error, found.after_load) == ("ask", "continue", "keep")
    assert not found.process_files_alphabetically and not found.process_ordered_connections
    assert (found.target.url, found.schema_rules.mode) == ("forebay.duckdb", None)


@pytest.mark.parametrize(
    ("line", "read", "value"),
    [
        ("after_load: delete", lambda p: p.change_mode, "append"),
        ("after_load: {move_to: done/}", lambda p: (p.change_mode, p.after_load.move_to), ("append", "done")),
        ("copy_to: out", lambda p: (p.target, p.copy_to.part_size), (None, 16 << 20)),
        ("settle: 500ms", lambda p: p.settle, 0.5),
        ("settle: 1.50", lambda p: p.settle, 1.5),
        ("duplicate_window: 0", lambda p: p.duplicate_window, 0),
        ("attempts: 010", lambda p: p.attempts, 10),
        ("table: 2031", lambda p: p.table, "2031"),
        ("pattern: 2031-03-04", lambda p: p.pattern, "2031-03-04"),
        ("format: {nulls: [-999, -9.90, 00, 1e3, NA]}", lambda p: p.format.nulls, ("-999", "-9.90", "00", "1e3", "NA")),
        ("format: {delimiter: '\\t'}", lambda p: p.format.delimiter, "\t"),
        ('format: {delimiter: "\\t"}', lambda p: p.format.delimiter, "\t"),
        ("format: {delimiter: tab, quote: none}", lambda p: (p.format.delimiter, p.format.quote), ("\t", "")),
        ("format: {delimiter: '\\001', escape: '\\'}", lambda p: (p.format.delimiter, p.format.escape), ("\1", "\\")),
        ("format: {delimiter: '\\u001f'}", lambda p: p.format.delimiter, "\x1f"),
        ("format: {delimiter: =}", lambda p: p.format.delimiter, "="),
        ("format: {header: no, sheet: 2}", lambda p: (p.format.header, p.format.sheet), (False, 2)),
        ("format:", lambda p: p.format.type, None),
        ("schema: {columns: {2020: text}}", lambda p: p.schema_rules.columns, {"2020": "text"}),
        ("schema: {max_bad_rows: '5'}", lambda p: p.schema_rules.max_bad_rows, 5),
        ("limits: {record_bytes: 64MiB, members: 1_000}", lambda p: p.limits.record_bytes, 64 << 20),
        ("on_drained: {command: [sleep, 5]}", lambda p: p.on_drained.command, ["sleep", "5"]),
    ],
)
def test_a_value_means_what_was_written(user, line, read, value):
    user.pipeline(line)
    assert read(settings()) == value


@pytest.mark.parametrize("password", ["0123456", "123456", "1.10", "0x1F00", "1e5", "2031-03-04", "1_000"])
def test_a_password_that_looks_like_a_number_keeps_its_spelling(user, password):
    user.configure(f"pipelines:\n  p:\n    connections:\n    - url: ftp://127.0.0.1/in\n      password: {password}\n")
    connection = open_project().adapter("connections", settings().connections[0])
    assert connection.config["password"] == password


@pytest.mark.parametrize(
    ("connections", "names"),
    [
        ("inbox", ["inbox"]),
        ("[./inbox/, 2031]", ["inbox", "2031"]),
        ("{name: east, url: inbox}", ["east"]),
        ('["ftp://etl:hunter22@127.0.0.1/in/"]', ["ftp://etl@127.0.0.1/in"]),
    ],
)
def test_connections_are_named(user, connections, names):
    user.configure(f"pipelines:\n  p:\n    connections: {connections}\n")
    assert [connection.name for connection in settings().connections] == names


@pytest.mark.parametrize(
    ("line", "key", "words"),
    [
        ("pol_interval: 5s", "pol_interval", 'Did you mean "poll_interval"?'),
        ("Poll-Interval: 5s", "Poll-Interval", 'Did you mean "poll_interval"?'),
        ("target: x.duckdb", "target", 'Did you mean "into"?'),
        ("delimiter: ';'", "delimiter", "It belongs under `format`."),
        ("notify: []", "notify", "It belongs at the top"),
        ("poll_interval: 0", "poll_interval", "more than 0"),
        ("settle: soon", "settle", "not a duration. Write 500ms"),
        ("settle: -1", "settle", "not a duration"),
        ("attempts: many", "attempts", "This should be a whole number."),
        ("on_change: replac", "on_change", 'Did you mean "replace"?'),
        ("after_load: move", "after_load", "{move_to: FOLDER}"),
        ("after_load: {move_to: ../done}", "after_load.move_to", "inside the source"),
        ("after_load: {move_to: 'done/${day}'}", "after_load", '"day" is not a group'),
        ("regex: '(?<a>[^]*)'", "regex", "`[^]`"),
        ("regex: '(a'", "regex", "is not a regex"),
        ("pattern: [a, b]", "pattern", "This should be text."),
        ("table: ${kind}", "table", '"kind" is not a group'),
        ("table: $stem", "table", "Write the variable as ${stem}"),
        ("table: '${stem'", "table", "not closed"),
        ("table: '--'", "table", "a letter or a digit"),
        ("copy_to: 'out/{name}'", "copy_to", "Write the variable as ${name}"),
        ("done_marker: ${name}", "done_marker", "a fixed part"),
        ("group_columns: [kind]", "group_columns", '"kind" is not a group'),
        ("date: yyyyMMdd", "date", "a mapping, with keys such as `pattern`"),
        ("date: {index: [5]}", "date.index", "a list of 2 values"),
        ("date: {index: [1, 2, 3]}", "date.index", "a list of 2 values"),
        ("date: {pattern: MMdd}", "date", "no year"),
        ("format: {type: csv}", "format.type", 'Did you mean "delimited"?'),
        ("format: {type: fixed_width}", "format", "needs `widths`"),
        ("format: {widths: [3, 0]}", "format.widths", "widths from 1"),
        ("format: {encoding: hex}", "format.encoding", "not an encoding"),
        ("format: {compression: gz}", "format.compression", 'Did you mean "gzip"?'),
        ("format: {sep: ';'}", "format.sep", 'Did you mean "delimiter"?'),
        ("format: {quote: ab}", "format.quote", "one character"),
        ("format: {skip_rows: -1}", "format.skip_rows", "0 or more"),
        ("format: {nulls: [NULL]}", "format.nulls.0", "Put it in quotes."),
        ("format: {sheet: [1]}", "format.sheet", "text or a whole number"),
        ("format: {decimal: ',', thousands: ','}", "format", "the same mark"),
        ("format: {regex: '.*'}", "format.regex", "named groups"),
        ("format: {trailer: {regex: '('}}", "format.trailer.regex", "is not a regex"),
        ("schema: {columns: {zip: string}}", "schema.columns.zip", "Use text, bigint"),
        ("schema: {columns: {fee: 'decimal(40,2)'}}", "schema.columns.fee", "up to 38 digits"),
        ("schema: {max_bad_rows: 120%}", "schema.max_bad_rows", "a count, or a share"),
        ("limits: {members: 0}", "limits.members", "1 or more"),
        ("transforms: [tidy]", "transforms", "`plugins`"),
        ("into: out.csv", "into", "names a DuckDB file"),
        ("into: oracle://host/db", "into", "Known: bigquery, delta, duckdb"),
        ("on_drained: {command: dbt run}", "on_drained.command", "a list, in square brackets"),
        ("on_drained: {}", "on_drained", "either `command` or `webhook`"),
        ("expect: {schedule: daily at six}", "expect.schedule", "not a cron schedule"),
        ("expect: {schedule: '@daily', timezone: Europe/Berln}", "expect.timezone", '"Europe/Berlin"?'),
    ],
)
def test_a_mistake_has_its_line_its_key_and_a_remedy(user, line, key, words):
    user.pipeline(line)
    (mistake,) = mistakes()
    assert mistake.describe("forebay.yaml").startswith(f"forebay.yaml, line 4, {key}: ")
    assert words in mistake.message


def test_a_growing_file_cannot_be_taken_away(user):
    user.pipeline("after_load: delete", "on_change: tail")
    assert "Use `keep`" in mistakes()[0].message


def test_a_decimal_that_yaml_split_at_its_comma(user):
    user.pipeline("schema: {columns: {fee: decimal(12,2)}}")
    assert 'in quotes: "decimal(12,2)"' in mistakes()[0].message


def _paths(schema, node, path=()):
    """Every key of the config, by its path."""
    yield path
    for choice in node.get("anyOf", [node]):
        choice = schema["$defs"][choice["$ref"].rpartition("/")[2]] if "$ref" in choice else choice
        inner = choice.get("properties") or {0: choice.get("items"), "p": choice.get("additionalProperties")}
        for key, each in inner.items():
            if isinstance(each, dict):
                yield from _paths(schema, each, (*path, key))


_ANYTHING = st.recursive(
    st.sampled_from([None, True, 0, -1, 10**30, 1.5, math.nan, "", " ", "x", "²", "\0", "${", "x://", "file://", b"x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["url", "x", 1, None]), inner),
    max_leaves=3,
)


@cache
def _every_key():
    schema = Config.model_json_schema()
    return list(_paths(schema, schema))[1:]


@effort(max_examples=150)
@given(st.data())
def test_anything_at_any_key_is_taken_or_refused_with_a_message(user, data):
    path, value = data.draw(st.sampled_from(_every_key())), data.draw(_ANYTHING)
    for key in reversed(path):
        value = [value] if key == 0 else {key: value}
    if path[:2] == ("pipelines", "p") and len(path) > 2:
        value["pipelines"]["p"].setdefault("connections", ["inbox"])
    try:
        assert Project.from_data({"pipelines": {"p": {"connections": ["inbox"]}}, **value}, ".").config.pipelines
    except BadConfig as error:
        assert error.mistakes and not re.search("instance of|valid [a-z]+|Error", str(error))


def test_all_mistakes_come_at_once_in_the_order_of_their_lines(user):
    user.configure("""
        ledger: mysql://host/db
        notify:
          - {webhook: "https://example.com", events: [quarantine]}
        pipelines:
          a:
            connections:
              - {url: "ftp://127.0.0.1/in", user: etl}
              - {nme: b, url: inbox}
              - sfpt://host/in
            format:
              encoding: klingon
              header: maybe
              quote: ab
            schema:
              columns:
                zip: string
                n: int
          b:
            connections: [inbox, inbox/]
          c: {pattern: x}
          d:
    """)
    lines = user.call("validate", 2).stderr.splitlines()
    assert [int(line.split(", ")[1].removeprefix("line ")) for line in lines] == [
        *(1, 3, 7, 8, 9, 11, 12, 13, 16, 17, 19, 20, 21)
    ]
    for line, meant in zip(lines[1:5], ("quarantined", "username", "name", "sftp"), strict=True):
        assert line.endswith(f'Did you mean "{meant}"?')
