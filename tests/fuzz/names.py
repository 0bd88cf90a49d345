"""What a path says, and patterns on it. The lines are the path, the glob, the regex and the template."""

import re
from datetime import datetime

from forebay.paths import templates
from forebay.paths.names import date_in, shape
from forebay.paths.partitions import partitions_in, without_partitions
from forebay.paths.proposals import propose
from forebay.paths.selection import LONGEST_TABLE, Selector
from forebay.paths.series import place_in, whole_of
from forebay.sources.names import escape, unescape
from forebay.text.patterns import compile_glob, compile_regex

SEEDS = [
    b"2031/03/orders_20310304_2.csv.gz\n\n\n",
    b"in/a_4th-Mar-2031 copy (2).csv\n**/[a-c]_*.csv\n\n${stem}",
    b"acme_sales_20310304.csv\n\n(?<brand>[^_]+)_(?<kind>\\D+?)_?(?<date>[0-9]{8})\\.csv\n${brand}/${kind}.done",
    "Größe/part-00000-0123abcd-0123-0123-0123-0123456789ab.c000.parquet\n*\n.*/.*\n${path}".encode(),
    b"day=2031-03-04/shop=a%2Fb/Q4_2031 28-Feb-31 at 9.15.02 pm+01:00 part 1 of 3.csv\n\n\n",
    "2031年3月4日/log_04.03.2031T101500123-05:30_v2.7.log.1\n\n\n".encode(),
]


def check_path(path):
    place = place_in(path)
    assert all(datetime.fromisoformat(when) for when in (place.when, place.other_when) if when)
    assert place.when or not date_in(path)
    assert whole_of(path).count("/") <= path.count("/") + 1
    assert not partitions_in(without_partitions(path))
    assert re.fullmatch(shape(path), path)
    paths = [path, path.replace("1", "2"), "other.csv"]
    for proposal in propose(paths, "inbox"):
        glob, regex = proposal.settings.get("pattern"), proposal.settings.get("regex")
        takes = compile_regex(regex).fullmatch if glob is None else compile_glob(glob)
        assert all(takes(each) or takes(each.rpartition("/")[2]) for each in proposal.paths)


def check(data):
    assert unescape(escape(data)) == data
    path, glob, regex, template = (*data.decode(errors="replace").split("\n", 3), "", "", "")[:4]
    check_path(path)
    try:
        selector = Selector(glob or None, regex or None, template or None, done_marker=template and f"{template}.ok")
    except ValueError as error:
        assert type(error) is ValueError and str(error)
        return False
    assert all(templates.split_prefix(f"out/{template}"))
    if match := path and selector.match("inbox", path):
        assert 0 < len(match.table.encode()) <= LONGEST_TABLE
        assert selector.table("inbox", path, match.groups, "a.csv", "Sheet 1")
    return bool(match)
