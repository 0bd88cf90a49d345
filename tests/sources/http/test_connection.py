"""Against nginx, and through the engine."""

import logging
import os
from pathlib import Path

import pytest

import forebay
from forebay.errors import ConnectionError
from forebay.sources.http.connection import HttpConnection
from forebay.testing.connection import ConnectionSuite
from tests.servers.places import dead_port, on_disk
from tests.site import LONG_AGO, Site, csv


@pytest.fixture
def place(servers):
    s = servers("nginx")
    url = f"https://127.0.0.1:{s['NGINX_TLS_PORT']}"
    login = {"username": "test", "password": s["NGINX_PASSWORD"], "ca_file": s["NGINX_CA_FILE"]}
    return on_disk("nginx", s["NGINX_DIR"], url, **login)


class TestNginx(ConnectionSuite):
    connection_class = HttpConnection

    @pytest.fixture
    def config(self, place):
        return place.config

    @pytest.fixture
    def put(self, place):
        return place.put


def test_a_url_names_one_file_or_a_folder(place, connect, contents):
    for name in ("a.csv", "v1.2/b.csv", "v1.2/deep/c", ".hidden/d.csv"):
        place.put(name, b"1")
    assert set(contents(connect(place.config))) == {"a.csv", "v1.2/b.csv", "v1.2/deep/c"}
    assert set(contents(connect(place.at("v1.2")))) == set(contents(connect(place.at("v1.2/")))) == {"b.csv", "deep/c"}
    assert contents(connect(place.at("v1.2/deep/c"))) == {"c": b"1"}


def test_a_name_that_is_not_utf_8(place, connect, contents):
    place.put(os.fsdecode(b"gr\xf6\xdfe.csv"), b"1")
    assert contents(connect(place.config)) == {r"gr\xf6\xdfe.csv": b"1"}


def test_a_file_is_copied_by_a_connection_that_has_not_listed(place, connect, tmp_path):
    place.put("sub/a.csv", b"1")
    (entry,) = connect(place.config).list()
    connect(place.config).copy(entry, str(tmp_path / "copy"))
    assert (tmp_path / "copy").read_bytes() == b"1"


@pytest.mark.parametrize(
    ("path", "settings", "told"),
    [
        ("a.csv", {"ca_file": None}, "certificate is not trusted.*`ca_file`"),
        ("a.csv", {"ca_file": "no.pem"}, "no.pem, does not exist"),
        ("a.csv", {"password": "wrong"}, "401 Unauthorized. Check `username`"),
        ("no.csv", {}, "no.csv answers 404"),
        ("no/", {}, "no/ answers 404"),
    ],
)
def test_a_refusal_names_its_cause(place, connect, path, settings, told):
    place.put("a.csv", b"1")
    with pytest.raises(ConnectionError, match=told):
        connect(place.at(path), **settings).list()


@pytest.mark.parametrize(("accepts", "told"), [(False, "refused"), (True, "silent for 0.1 seconds")])
def test_a_dead_server_is_given_up_on(connect, accepts, told):
    with dead_port(accepts) as port, pytest.raises(ConnectionError, match=told):
        connect({"url": f"http://127.0.0.1:{port}/a.csv", "timeout": 0.1}).list()


def test_a_link_that_leads_in_a_circle_is_refused(place, connect):
    (place.folder / "again").symlink_to(".")
    with pytest.raises(ConnectionError, match="for ever"):
        connect(place.config).list()


def test_only_what_changed_is_downloaded_and_one_forbidden_file_stops_no_other(place, servers, tmp_path):
    for number in (1, 2, 3):
        place.put(f"{number}.csv", csv(number).encode())
        os.utime(place.folder / f"{number}.csv", (LONG_AGO + number,) * 2)
    (place.folder / "3.csv").chmod(0)
    site = Site(tmp_path).configure(connections=[place.config], on_change="replace")
    site.run()
    assert (site.ids(), "403 Forbidden" in site.reason("3.csv")) == ([1, 2], True)
    place.put("2.csv", csv(4).encode())
    (place.folder / "3.csv").chmod(0o644)
    site.run()
    log = Path(servers.folder, "nginx/run/access.log").read_text()
    assert (sorted(site.ids()), log.count(f"GET /{place.folder.name}/1.csv")) == ([1, 3, 4], 1)


def test_sniff_preview_and_init(place, tmp_path):
    for number in (1, 2):
        place.put(f"orders_{number}.csv", csv(number).encode())
        os.utime(place.folder / f"orders_{number}.csv", (LONG_AGO + number,) * 2)
    assert forebay.sniff(place.at("orders_1.csv")).format == "delimited"
    assert forebay.preview(place.config).rows == [[2, "n2"]]
    assert forebay.preview(place.config, pattern="*1.csv").rows == [[1, "n1"]]
    (draft,) = forebay.init(place.config, config=tmp_path / "forebay.yaml")
    assert (draft.name, list(draft.columns)) == ("orders", ["id", "note"])


def test_a_preview_masks_what_the_pipeline_for_that_url_masks(place, tmp_path, monkeypatch):
    place.put("a.csv", csv(1).encode())
    monkeypatch.chdir(Site(tmp_path).configure(connections=[place.config], schema={"drop": ["note"]}).folder)
    assert forebay.preview(place.at("a.csv")).rows == [[1]]


@pytest.mark.parametrize("status", [200, 403, 500])
@pytest.mark.parametrize(
    "secret",
    [{"query": "?token=Zq81xT4"}, {"query": "?f=csv&t=Zq81xT4mm7Lp03vv"}, {"headers": {"X-Partner": "Zq81xT4"}}],
)
def test_a_token_is_sent_and_kept_nowhere(scripted, tmp_path, caplog, secret, status):
    caplog.set_level(logging.DEBUG)
    server = scripted(lambda request: (status if request.method == "GET" else 200, csv(1), {"ETag": '"1"'}))
    source = {"url": f"{server.endpoint}/a.csv{secret.get('query', '')}", "headers": secret.get("headers", {})}
    report = forebay.load(source, folder=tmp_path, settle=0)
    assert all("Zq81xT4" in f"{request.path} {request.headers}" for request in server.requests)
    assert report.ok == (status == 200)
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"Zq81xT4" not in stored + f"{caplog.text} {report}".encode()


@pytest.mark.parametrize("status", [200, 403])
@pytest.mark.parametrize("path", ["s/Zq81xT4mm7Lp03vv/a.csv", "s/Zq81xT4mm7Lp03vv"])
def test_a_shared_links_token_reaches_no_table_ledger_or_message(scripted, tmp_path, caplog, path, status):
    caplog.set_level(logging.DEBUG)
    server = scripted(lambda request: (status, csv(1), {"ETag": '"1"'}))
    report = forebay.load(f"{server.endpoint}/{path}", folder=tmp_path, settle=0)
    assert report.ok == (status == 200) and all(path in request.path for request in server.requests)
    files = [file for file in tmp_path.rglob("*") if file.is_file() and file.name != "pipelines.json"]
    assert b"zq81xt4" not in (b"".join(map(Path.read_bytes, files)) + f"{caplog.text} {report}".encode()).lower()


def test_a_renewed_signature_is_the_same_source_and_another_query_is_not(scripted, tmp_path):
    server = scripted(lambda request: (200, csv(request.path.partition("id=")[2][0])))
    for query in ("id=1&X-Amz-Date=1&X-Amz-Signature=aaaa", "id=1&X-Amz-Date=2&X-Amz-Signature=bbbb", "id=2"):
        assert forebay.load(f"{server.endpoint}/export?{query}", folder=tmp_path).ok
    assert forebay.query("SELECT id FROM export ORDER BY id", config=tmp_path)["id"].to_pylist() == [1, 2]
