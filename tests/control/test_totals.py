"""Header records and trailers, through a whole load."""

from datetime import date
from decimal import Decimal

import pytest

from tests.site import Site

HEADER = r"HDR\|(?<statement>[0-9]{8})\|(?<bank>.*)"
TRAILER = {"regex": r"TRL\|(?<rows>[0-9]+)\|(?<sum>.+)", "sum_column": "Amount"}
CENTS = {"type": "decimal(12,2)", "implied_decimals": 2}
ROWS = "acct|Amount\nA|0001050\nB|-000025\n"


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path).configure(format={"header_record": HEADER})


def test_each_file_gives_its_own_fields(site):
    site.configure(schema={"columns": {"statement": "date"}})
    site.drop("a.txt", "HDR|20310304|ACME   \nacct|qty\nA|1\nB|2\n")
    site.drop("b.txt", "\ufeff\r\nHDR|20310305|ACME, Inc.\r\n\r\nacct|qty\r\nC|3\r\n".encode("utf-16-le"))
    site.drop("c.txt", "Daily statement\nHDR|20310306|\n\nacct|qty|a|b\nD|4|x|y\nE|5|x|y\n")
    assert site.run().ok
    assert site.rows("acct, statement, bank, _line")[:4] == [
        ("A", date(2031, 3, 4), "ACME", 3),
        ("B", date(2031, 3, 4), "ACME", 4),
        ("C", date(2031, 3, 5), "ACME, Inc.", 5),
        ("D", date(2031, 3, 6), None, 5),
    ]


def test_files_that_must_not_load(site):
    site.drop("none.txt", "acct|qty\nA|1\n")
    site.drop("twice.txt", "HDR|20310304|X\nacct|qty|n\nA|1|x\nHDR|20310305|X\nB|2|x\n")
    site.drop("late.txt", "acct|qty|n\nA|1|x\nB|2|x\nHDR|20310305|X\nC|3|x\n")
    site.run()
    assert set(site.statuses().values()) == {"quarantined"}
    assert "does not start with the header record" in site.reason("none.txt")
    assert "line 4: This is a second header record" in site.reason("twice.txt")
    assert "line 4: The header record is not above the table" in site.reason("late.txt")


def test_a_fixed_width_file_whose_trailer_counts_every_line(site):
    trailer = {"regex": r"9(?<rows>\d{4})(?<sum>\d{8})", "sum_column": "column_2", "count": "lines"}
    format = {"header_record": r"1(?<day>\d{8})", "widths": [3, 7], "header": False, "trailer": trailer}
    site.configure(format=format, schema={"rename": {"column_2": "amount"}, "columns": {"amount": CENTS}})
    site.drop("a.dat", "120310304 \n5AB0001050\n5CD0000025\n9000400001075\n")
    assert site.run().ok
    assert site.rows("amount, day") == [(Decimal("10.50"), date(2031, 3, 4)), (Decimal("0.25"), date(2031, 3, 4))]


def test_a_trailers_sum_follows_implied_decimals(site):
    site.configure(format={"trailer": TRAILER}, schema={"columns": {"amount": CENTS}}, duplicate_window=0)
    for name, total in {"digits": "000001025", "point": "10.25", "comma": "10,25", "wrong": "1025.00"}.items():
        site.drop(f"{name}.txt", f"{ROWS}TRL|2|{total}\n")
    site.run()
    assert [path for path, status in site.statuses().items() if status != "loaded"] == ["wrong.txt"]
    assert "states a sum of 1025.00, but the column adds up to 10.25." in site.reason("wrong.txt")
    assert "The rows agree with the trailer's count of rows and sum of Amount." in site.why("point.txt").notes


def test_a_wrong_sum_in_cents_is_shown_in_the_columns_unit(site):
    site.configure(format={"trailer": TRAILER}, schema={"columns": {"amount": CENTS}})
    site.drop("a.txt", f"{ROWS}TRL|2|000001026\n")
    site.run()
    assert "a sum of 000001026, which means 10.26, but the column adds up to 10.25." in site.reason("a.txt")


def test_a_trailer_in_cents_under_rows_with_a_point(site):
    site.configure(format={"trailer": TRAILER | {"implied_decimals": 2}})
    site.drop("a.txt", "acct|Amount\nA|10.50\nB|2.25\nTRL|2|0001275\n")
    site.drop("b.txt", "acct|Amount\nA|1000\nB|275\nTRL|2|0001275\n")
    site.run()
    assert site.statuses() == {"a.txt": "loaded", "b.txt": "quarantined"}
