import pytest

from forebay.api.projects import open_project

GOOD = "pipelines:\n  größe:\n    connections: [inbox]\n"


@pytest.mark.parametrize(
    "content", [GOOD.encode("utf-8-sig"), GOOD.encode("utf-16"), GOOD.replace("\n", "\r\n").encode(), f"---\n{GOOD}"]
)
def test_as_editors_save_it(user, content):
    user.write("forebay.yaml", content)
    assert list(open_project().config.pipelines) == ["größe"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (GOOD + "    pattern: *.csv\n", ["line 4", "single quotes"]),
        (GOOD + "    into: {url: ${env:X}}\n", ["line 4", "single quotes"]),
        (GOOD + '    regex: "\\d+"\n', ["line 4", "single quotes"]),
        (GOOD + "\ttable: x\n", ["line 4", "spaces, not tabs"]),
        (GOOD + "   table: x\n", ["line 4", "indentation"]),
        (GOOD + "    connections: [x]\n", ["line 4", 'duplicate key "connections"']),
        (GOOD + "    table: !!python/name:os.system\n", ["line 4", "not YAML"]),
        ("pipelines: &a\n  p: *a\n", ["A YAML alias refers to"]),
        ("", ["`pipelines`"]),
        ("- a\n", ["`pipelines`"]),
        ("pipelines: {}\n", ["line 1", "cannot be empty"]),
        (GOOD.encode("cp1252"), ["Save it again as UTF-8"]),
    ],
)
def test_what_cannot_be_read(user, content, words):
    user.write("forebay.yaml", content)
    message = user.call("validate", 2).stderr
    assert [word for word in words if word not in message] == []


def test_shared_settings_and_the_line_of_a_mistake_in_them(user):
    text = "pipelines:\n  a: &usual\n    connections: [inbox]\n    settle: {}\n  b:\n    <<: *usual\n    table: b\n"
    user.configure(text.format("9s"))
    assert open_project().config.pipelines["b"].settle == 9
    user.configure(text.format("soon"))
    assert [line.split(", ")[1] for line in user.call("validate", 2).stderr.splitlines()] == ["line 4"] * 2


def test_paths_start_at_the_configs_folder(user):
    user.write("site/inbox/a.csv", "n\n1\n")
    user.write("site/other.yaml", GOOD)
    user.call("run -c site/other.yaml")
    assert {"site/forebay.duckdb", "site/.forebay/.gitignore"} <= {
        path.relative_to(user.folder).as_posix() for path in user.snapshot()
    }
    assert [path.name for path in user.folder.iterdir()] == ["site"]


def test_no_config(user):
    assert "forebay init" in user.call("status", 2).stderr
    assert "other.yaml cannot be read" in user.call("status -c other.yaml", 2).stderr
    user.write("forebay.yml", GOOD)
    assert "-c forebay.yml" in user.call("status", 2).stderr
