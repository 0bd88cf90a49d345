import pytest

from forebay.paths.names import date_in, stem, table_for


@pytest.mark.parametrize(
    ("path", "table", "date"),
    [
        ("orders_20310304_2.csv.gz", "orders", "2031-03-04"),
        ("orders20310304.csv", "orders", "2031-03-04"),
        ("2031-03-04_OrderLines.csv", "order_lines", "2031-03-04"),
        ("orders_20310304T101500Z.json", "orders", "2031-03-04"),
        ("orders_20310304101500.csv", "orders", "2031-03-04"),
        ("orders_2031-03-04_10h15.csv", "orders", "2031-03-04"),
        ("Orders 2031-03-04 at 9.15.00 AM.csv", "orders", "2031-03-04"),
        ("orders_23.06.2031.csv", "orders", "2031-06-23"),
        ("orders_06-23-2031.csv", "orders", "2031-06-23"),
        ("orders_4Mar2031.csv", "orders", "2031-03-04"),
        ("report_March_2031.csv", "report", "2031-03-01"),
        ("売上_2031年3月4日.csv", "売上", "2031-03-04"),
        ("Orders (1).csv", "orders", ""),
        ("Orders - Copy (2).xlsx", "orders", ""),
        ("orders_v2.csv", "orders", ""),
        ("orders2.csv", "orders", ""),
        ("Q1 2031 budget.xlsx", "budget", ""),
        ("orders_20319999.csv", "orders", ""),
        ("access.log.1", "access", ""),
        ("access.log-20310304.gz", "access", "2031-03-04"),
        ("s3_usage.csv", "s3_usage", ""),
        ("b2b_orders.csv", "b2b_orders", ""),
        ("pm25_20310304.csv", "pm25", "2031-03-04"),
        ("sales_24h.csv", "sales_24h", ""),
        ("may_orders.csv", "may_orders", ""),
        ("marketing_2031.csv", "marketing", ""),
        ("sales/dt=2031-03-04/part-0001.csv", "sales", "2031-03-04"),
        ("sales/year=2031/month=3/day=4/000000_0", "sales", "2031-03-04"),
        ("2031/03/04/part-00000-6f1c2a9e-1111-2222-3333-123456789abc-c000.snappy.parquet", "inbox", "2031-03-04"),
        ("2030-01-01/orders_20310304.csv", "orders", "2031-03-04"),
        ("06-23-2031.csv", "inbox", "2031-06-23"),
    ],
)
def test_what_a_name_says(path, table, date):
    assert (table_for(path, "inbox"), date_in(path)) == (table, date)


def test_a_letter_that_only_folds_to_one_of_a_month_makes_no_date():
    assert date_in("\N{LATIN SMALL LETTER LONG S}ep2031.csv") == ""


def test_a_table_always_has_a_name():
    assert table_for("1.csv", "..") == "data"


@pytest.mark.parametrize(
    ("name", "bare"), [("a.csv.gz.pgp", "a"), ("a.b.csv", "a.b"), ("a.xyz", "a"), ("a", "a"), (".csv", ".csv")]
)
def test_stem(name, bare):
    assert stem(name) == bare
