from email.utils import formatdate

import pytest

from forebay.errors import ConnectionError

HTML, OLD = {"Content-Type": "text/html"}, {"Last-Modified": formatdate(1e9, usegmt=True)}


def links(*urls):
    return "".join(f'<a href="{url}">link</a>' for url in urls)


@pytest.fixture
def serve(scripted):
    """Text is a page, a tuple is a whole answer, and any other path is a file that holds its own URL."""

    def serve(pages):
        def answer(request):
            page = pages.get(request.path)
            return (200, page, HTML) if isinstance(page, str) else page or (200, request.path, OLD)

        return scripted(answer)

    return serve


def test_only_links_below_the_url_are_followed(serve, connect, contents):
    other = serve({})
    outside = ["../up.csv", "/data2/x.csv", "%2e%2e/up.csv", f"{other.endpoint}/data/x.csv", "mailto:a@b", "http://["]
    inside = ["a.csv", "/data/a.csv#top", "./b%20c.csv", "sub/", "sub/?C=M;O=A", "?C=N;O=D", "2031", "gone.csv", "old/"]
    server = serve(
        {
            "/data/": links(*outside, *inside),
            "/data/sub/": links("../", "d.csv", "index.html"),
            "/data/2031": links("/data/2031/e.csv"),
            "/data/gone.csv": (404, ""),
            "/data/old/": (404, ""),
        }
    )
    assert set(contents(connect({"url": f"{server.endpoint}/data/"}))) == {
        "a.csv",
        "b c.csv",
        "sub/d.csv",
        "2031/e.csv",
    }
    assert not other.requests
    assert all(request.path.startswith("/data/") and "?" not in request.path for request in server.requests)


def test_a_list_in_several_pages(serve, connect, contents):
    last = '<a rel="next" href="?after=b">more</a>'
    pages = {"/": links("a.csv", "?page=2"), "/?page=2": links("b.csv", "/") + last, "/?after=b": links("c.csv")}
    assert set(contents(connect({"url": f"{serve(pages).endpoint}/"}))) == {"a.csv", "b.csv", "c.csv"}


def test_links_that_differ_only_in_their_query(serve, connect, contents):
    page = links("a.csv?download=1", "a.csv", "b.csv?v=7", "get.php?id=1", "get.php?id=2", "c.csv?y=1", "c.csv?y=2")
    found = contents(connect({"url": f"{serve({'/': page}).endpoint}/"}))
    assert (found.pop("a.csv"), found.pop("b.csv")) == (b"/a.csv", b"/b.csv?v=7")
    assert sorted(found.values()) == [b"/c.csv?y=1", b"/c.csv?y=2", b"/get.php?id=1", b"/get.php?id=2"]


def test_a_token_in_the_url_goes_with_each_link(serve, connect, contents):
    server = serve({"/?token=abcd": links("sub/"), "/sub/?token=abcd": links("a.csv")})
    assert contents(connect({"url": f"{server.endpoint}/?token=abcd"})) == {"sub/a.csv": b"/sub/a.csv?token=abcd"}


@pytest.mark.parametrize(
    ("path", "index", "files"),
    [
        ("/d/index.html", None, {"a.csv"}),
        ("/d/list.html", None, {"list.html"}),
        ("/d/list.html", True, {"a.csv"}),
        ("/d/", False, {"d"}),
        ("/rates", None, {"rates"}),
        ("/empty/", None, set()),
    ],
)
def test_which_pages_are_an_index(serve, connect, contents, path, index, files):
    pages = dict.fromkeys(["/d/", "/d/index.html", "/d/list.html"], links("a.csv"))
    server = serve(pages | {"/rates": links("/") + "<table></table>", "/empty/": links("../")})
    assert set(contents(connect({"url": server.endpoint + path, "index": index}))) == files


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        ('<form><input type="password"></form>', "sign-in page"),
        ((302, "", {"Location": "/sso/"}), "redirects to .*/sso/, which lists no files"),
        ((302, "", {"Location": "/login"}), "redirects to .*/login, which lists no files"),
        (links("/files/a.csv"), "Give the URL of the file, such as .*/files/a.csv"),
        (links("locked/", "a.csv"), "locked/ answers 403"),
    ],
)
def test_a_page_that_only_seems_empty_is_an_error(serve, connect, answer, told):
    server = serve({"/d/": answer, "/sso/": "Choose an account", "/login": links("/help"), "/d/locked/": (403, "")})
    with pytest.raises(ConnectionError, match=told):
        connect({"url": f"{server.endpoint}/d/"}).list()


@pytest.mark.parametrize("charset", ["utf-8", "idna"])
def test_a_page_is_read_as_a_browser_reads_it(charset, serve, connect, contents):
    page = "<![x]>" + links("a.csv?id=1&region=eu")
    server = serve({"/data/": (200, page, {"Content-Type": f"text/html; charset={charset}"})})
    assert contents(connect({"url": f"{server.endpoint}/data/"})) == {"a.csv": b"/data/a.csv?id=1&region=eu"}
