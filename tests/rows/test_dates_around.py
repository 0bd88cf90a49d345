"""Lines that are left out of a table still show whether its days or its months come first."""

import pytest

from tests.site import Site

ROWS = "11/01/2031,Bakery,4.00\n11/05/2031,Rent,300.00\n11/05/2031,Fuel,20.00\n"


@pytest.mark.parametrize(
    ("above", "balance", "first"),
    [
        ("", "10/31/2031,Balance brought forward,9.00\n", "2031-11-01"),
        ("Printed on 23/06/2031\n\n", "", "2031-01-11"),
        ("Period: 2031-11-01 - 2031-11-30\n\n", "", "2031-11-01"),
        ("Period: 2031-01-01 - 2031-12-31\n\n", "", "11/01/2031"),
        ("Printed on 23.06.2031\n\n", "", "11/01/2031"),
        ("Printed on 23/06/2031\n\n", "10/31/2031,Balance brought forward,9.00\n", "11/01/2031"),
    ],
)
def test_only_the_same_spelling_or_a_period_settles_the_order(tmp_path, above, balance, first):
    site = Site(tmp_path)
    site.drop("sales.csv", f"{above}id,text,sum\n{balance}{ROWS}")
    site.run()
    assert str(min(site.ids())) == first
