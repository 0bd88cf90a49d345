from tests.examples.terminal import Terminal, copy_example


def test_the_sample_files_load_once_with_their_values_intact(tmp_path):
    copy_example("inbox", tmp_path / "examples/inbox")
    terminal = Terminal(tmp_path)

    assert "Loaded 16 rows from 5 files and skipped 1 duplicate" in terminal.run("load", "examples/inbox")
    assert "Nothing new" in terminal.run("load", "examples/inbox")

    assert terminal.rows(
        """
        select city, postcode, article, counted_on::text, value_eur::text, count(*), count(coupon)
        from orders join stores using (store) join stock using (sku)
        where sku = '00731' group by all order by city
        """
    ) == [
        ("Boston", "02134", "Crème brûlée dish", "2026-03-27", "9016.00", 2, 0),
        ("Dresden", "01067", "Crème brûlée dish", "2026-03-27", "9016.00", 1, 0),
        ("Nice", "06000", "Crème brûlée dish", "2026-03-27", "9016.00", 1, 0),
    ]
