"""Where some rows come from, and what that place says about them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from forebay.paths.names import date_in, dates_in
from forebay.paths.partitions import Partitions, partitions_in

_MILLISECONDS = re.compile(r"(?<![0-9])([0-9]{14})[0-9]{3}(?![0-9])")


class RowOrigin(NamedTuple):
    source: str  # The address of its source, which may have `key=value` folders in it too
    path: str  # Below the source
    groups: Mapping[str, str]  # What the pipeline's regex found in the path
    member: str = ""  # Its name in an archive
    line_shift: int = 0  # The lines that the file has, and the parser was not given. A growing file is read in parts

    @property
    def file(self) -> str:
        """The value for the `_file` column."""
        return f"{self.path}/{self.member}" if self.member else self.path

    @property
    def name_date(self) -> str:
        """As evidence on the order of day and month, which `03-04-2031` is not."""
        name = _MILLISECONDS.sub(r"\1", self.file)
        named = date_in(name)
        may_swap = named and int(named[8:10]) <= 12 and any(each.iso != named for each in dates_in(name))
        return "" if may_swap else named

    @property
    def partitions(self) -> Partitions:
        if "=" not in self.source + self.path + self.member:
            return {}
        root = self.source.partition("?")[0]
        is_the_source = root.rpartition("/")[2] == self.path  # A source may be one file.
        return partitions_in(root if is_the_source else f"{root}/{self.path}") | partitions_in(self.member)
