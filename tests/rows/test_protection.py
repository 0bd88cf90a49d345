"""`only`, `drop` and `mask`, from the config to the table and the commands."""

import os
import uuid

import duckdb
import psycopg
import pytest

import forebay
from tests.schema.test_masks import KEY, digest
from tests.site import BAD, Site
from tests.user import user as user

PEOPLE = "id,card,email,born\n1,4111111111111111,ann@example.com,24/03/1990\n"
MASKS = {"mask": {"card": "last4", "email": "hash"}, "mask_key": KEY}
MASKED = ("****1111", digest("ann@example.com"))


def apply(site, **columns):
    edit = forebay.schema_show("t", config=site.folder)
    return forebay.schema_apply(edit | {"columns": edit["columns"] | columns}, config=site.folder)


@pytest.fixture
def loaded(tmp_path):
    site = Site(tmp_path)
    site.drop("a.csv", PEOPLE)
    site.run()
    return site


def test_a_new_mask_stops_the_pass_until_the_stored_rows_are_masked(loaded):
    loaded.configure(schema=MASKS).drop("b.csv", PEOPLE.replace("\n1,", "\n2,"))
    with pytest.raises(forebay.Misconfigured, match=r"forebay schema show t .* `card: \{type: text, mask: last4\}`"):
        loaded.run()
    apply(loaded, card={"type": "text", "mask": "last4"}, email={"type": "text", "mask": "hash"})
    loaded.run()
    assert loaded.rows("card, email") == [MASKED] * 2


def test_a_stored_date_is_hashed_only_once_it_is_declared(loaded):
    loaded.configure(schema={"mask": {"born": "hash"}, "mask_key": KEY})
    with pytest.raises(forebay.Misconfigured, match="first declare it as date"):
        apply(loaded, born={"type": "text", "mask": "hash"})
    loaded.configure(schema={"mask": {"born": "hash"}, "mask_key": KEY, "columns": {"born": "date"}})
    apply(loaded, born={"type": "text", "mask": "hash"})
    loaded.drop("b.csv", PEOPLE.replace("\n1,", "\n2,"))
    loaded.run()
    assert loaded.rows("born") == [(digest("1990-03-24"),)] * 2


def test_rows_that_were_saved_before_the_mask_come_back_masked(loaded):
    (loaded.inbox / "a.csv").unlink()
    loaded.undo("a.csv")
    loaded.configure(schema=MASKS | {"drop": ["born"]})
    apply(loaded, card={"type": "text", "mask": "last4"}, email={"type": "text", "mask": "hash"})
    for _ in range(2):
        loaded.retry("a.csv")
        assert loaded.rows("card, email, born") == [(*MASKED, None)]
        loaded.undo("a.csv")


@pytest.mark.parametrize(
    ("schema", "told", "entry"),
    [
        ({"mask": {"card": "last4"}}, "does not name it", "text"),
        (MASKS | {"mask_key": KEY * 2}, "another `mask_key`", {"type": "text", "mask": "hash"}),
        ({"mask": {"card": "last4", "email": "redact"}}, "has the mask `hash`", {"type": "text", "mask": "redact"}),
    ],
)
def test_a_changed_mask_stops_the_pass_until_it_is_confirmed(tmp_path, schema, told, entry):
    site = Site(tmp_path).configure(schema=MASKS)
    site.drop("a.csv", PEOPLE)
    site.run()
    site.configure(schema=schema).drop("b.csv", PEOPLE.replace("\n1,", "\n2,"))
    with pytest.raises(forebay.Misconfigured, match=told):
        site.run()
    apply(site, email=entry)
    site.run()
    assert site.ids() == [1, 2]


def test_a_table_that_someone_else_made_does_not_quote_what_it_refuses(tmp_path):
    with duckdb.connect(tmp_path / "forebay.duckdb") as database:
        database.execute("CREATE TABLE t (id BIGINT, card TEXT, note TEXT UNIQUE)")
    site = Site(tmp_path).configure(schema={"mask": {"card": "last4"}})
    site.drop("a.csv", "id,card,note\n1,4111111111111111,Zebedee\n")
    site.drop("b.csv", "id,card,note\n2,4111111111111111,Zebedee\n")
    site.run()
    assert site.rows("card") == [("****1111",)]
    assert "line 2" in (reason := site.reason("b.csv")) and "unique" in reason and "Zebedee" not in reason


def test_a_trigger_that_quotes_its_row(tmp_path, servers):
    url, schema = servers("postgres")["POSTGRES_URL"], f"s{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"""
            CREATE SCHEMA {schema}; SET search_path = {schema};
            CREATE TABLE t (id bigint, card varchar(8), note text);
            CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'Not for %', NEW.note; END $$;
            CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.id = 3) EXECUTE FUNCTION refuse()
        """)
    site = Site(tmp_path).configure(into={"url": url, "schema": schema}, schema={"mask": {"card": "last4"}})
    for id in (1, 2, 3):
        site.drop(f"{id}.csv", f"id,card,note\n{id},4111111111111111,Zebedee\n")
        site.run()
    assert site.rows("card") == [("****1111",)] * 2
    assert "line 2: The table refused a row" in (reason := site.reason("3.csv")) and "Zebedee" not in reason


def test_load_remembers_its_masks_and_not_their_key(user):
    user.drop("a.csv", PEOPLE)
    forebay.load("inbox", table="t", settle=0, schema=MASKS)
    assert user.rows("SELECT card, email FROM t") == [MASKED]
    assert not any(KEY.encode() in content for content in user.snapshot().values())
    user.drop("b.csv", PEOPLE.replace("\n1,", "\n2,"))
    assert "needs `schema.mask_key`" in user.call("load inbox", 1).output


def test_a_preview_follows_the_pipeline_that_takes_the_file(user):
    user.pipeline("schema: {mask: {card: last4, email: hash}, mask_key: '${env:UNSET_KEY}', drop: [born]}")
    user.drop("a.csv", PEOPLE)
    user.write("a.csv", PEOPLE)
    assert user.json("preview inbox/a.csv")["rows"] == [[1, "****1111", "***"]]
    assert user.json("preview inbox/a.csv --raw")["rows"] == [["1", "****1111", "***"]]
    assert "ann@example.com" in user.call("preview a.csv").output


def test_init_points_out_personal_data(user, monkeypatch):
    user.drop("a.csv", PEOPLE + "2,5500000000000004,bob@example.com,01/04/1991\n3,,cy@example.com,Zebedee\n")
    assert "e-mail addresses" in user.call("init inbox").output
    config = (user.folder / "forebay.yaml").read_text()
    assert "Zebedee" not in config
    monkeypatch.setenv("MASK_KEY", KEY)
    user.configure(
        config.replace("# schema:", "schema:")
        .replace("#   mask", "  mask")
        .replace("#     card: l", "    card: l")
        .replace("#     email: h", "    email: h")
    )
    user.call("run")
    assert user.rows("SELECT card, email FROM a WHERE id = 1") == [MASKED]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such rights.")
def test_state_is_private(tmp_path):
    def open_to_others():
        state = tmp_path / ".forebay"
        return [path for path in (state, *state.rglob("*")) if path.stat().st_mode & 0o077]

    site = Site(tmp_path).configure(schema={"max_bad_rows": 1}, after_load="delete")
    site.drop("a.csv", BAD)
    site.drop("b.csv", BAD + "4,too,many\n")
    site.run()
    site.undo("a.csv")
    assert {"quarantine", "rejects", "removed"} <= set(os.listdir(tmp_path / ".forebay")) and not open_to_others()
    for path in (tmp_path / ".forebay", *(tmp_path / ".forebay").rglob("*")):
        path.chmod(0o755)  # As an earlier version left them
    site.run()
    assert not open_to_others()


@pytest.mark.parametrize("source", ["inbox", ".", "inbox/people.csv", "inbox --pattern 'p*'"])
def test_load_does_not_store_what_a_pipeline_beside_it_masks(user, source):
    user.pipeline("pattern: people*", "schema: {mask: {card: last4}}")
    user.drop("people.csv", PEOPLE)
    assert "Run: forebay run p" in user.call(f"load {source}", status=2).output
    assert not (user.folder / "forebay.duckdb").exists()


def test_load_takes_the_files_that_no_pipeline_masks(user):
    user.pipeline("pattern: people*", "schema: {mask: {card: last4}}")
    user.drop("people.csv", PEOPLE)
    user.drop("stock.csv", "sku,qty\nA,1\n")
    user.call("load inbox --pattern 'stock*'")
    assert user.rows("SELECT sku FROM stock") == [("A",)]
