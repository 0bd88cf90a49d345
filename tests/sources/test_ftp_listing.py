import pytest

from forebay.errors import ConnectionError
from forebay.sources.ftp_listing import ListingLine, read_facts, read_list_line
from tests.servers.places import pureftpd


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("-rw-r--r--    1 1000  1000    12 Mar 04 10:15 a b.csv", ListingLine("a b.csv", "file", 12)),
        ("-rw-r--r--+   1 etl  Domain Users 7 Mar  4  2031  lead.csv", ListingLine(" lead.csv", "file", 7)),
        ("-rw-r--r-- 1 a b 5 Mar 04 10:15 9 Mar 04 10:15 x", ListingLine("9 Mar 04 10:15 x", "file", 5)),
        ("-rw-r--r-- 1 1000 1000 5 2031-03-04 10:15 a -> b", ListingLine("a -> b", "file", 5)),
        ("-rw-r--r-- 1 1000 1000 5  4 mars 10:15 a.csv", ListingLine("a.csv", "file", 5)),
        ("-rw-r--r-- 1 33 www-data 2048 Mar 04 10:15 a.csv", ListingLine("a.csv", "file", 2048)),
        ("-rw-r--r-- 1 etl 33 2048 Mar 04 10:15 a.csv", ListingLine("a.csv", "file", 2048)),
        ("drwxr-xr-x 2 a b 4096 Mar 04 10:15 sub", ListingLine("sub", "folder", 4096)),
        ("lrwxrwxrwx 1 a b 3 Mar 04 10:15 link -> sub", ListingLine("link", "link", 3)),
        ("prw-r--r-- 1 a b 0 Mar 04 10:15 pipe", ListingLine("pipe", "other", 0)),
        ("03-04-31  10:15AM                 1234 a b.csv", ListingLine("a b.csv", "file", 1234)),
        ("03-04-2031  22:15       <DIR>          sub", ListingLine("sub", "folder", 0)),
        ("total 12", None),
    ],
)
def test_list_lines(text, line):
    assert read_list_line(text) == line


def test_an_unknown_style_is_refused():
    with pytest.raises(ValueError, match="neither"):
        read_list_line("ORDERS.CSV;1  2/4  4-MAR-2031 10:15:00")


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Type=File;Size=3;Modify=19700101000100.250; a; b.csv", ListingLine("a; b.csv", "file", 3, 60)),
        ("type=cdir;unique=8U1; /in", ListingLine(".", "folder", unique="8U1")),
        ("type=OS.unix=slink:/a b;size=4; link", ListingLine("link", "link", 4)),
    ],
)
def test_facts(text, line):
    assert read_facts(text) == line


@pytest.mark.parametrize("fact", ["size=-1", "modify=99991299000000", "modify=2031"])
def test_an_impossible_fact_is_refused(fact):
    with pytest.raises(ValueError, match="cannot be read"):
        read_facts(f"type=file;{fact}; a.csv")


@pytest.mark.parametrize("count", [3, 47, 48, 95])
def test_a_listing_that_the_server_cuts_short_is_completed(servers, connect, count):
    """This server stops at 50 entries, which include `.` and `..`."""
    place, names = pureftpd(servers), [".hidden", "é b.csv", "sub/a.csv", *(f"{n}.csv" for n in range(count - 3))]
    for name in names:
        place.put(name, name.encode())
    connection = connect(place.config)
    entries = connection.list()
    assert sorted(entry.path for entry in entries) == sorted(names)
    assert all(connection.stat(entry.path) == entry for entry in entries)


def test_a_folder_that_cannot_be_listed_whole_is_an_error(servers, connect):
    place = pureftpd(servers)
    for number in range(100):
        place.put(f"{number}.csv", b"")
    with pytest.raises(ConnectionError, match=r"only 50 entries.*LimitRecursion"):
        connect(place.config).list()
