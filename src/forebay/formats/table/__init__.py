"""Tell a table from what lies around it, in any format that has rows of cells.

`find_top` reads the first rows and says where the header and the data are. `data_only` then takes totals and
footnotes out of the batches below.
"""

from forebay.formats.table.body import data_only
from forebay.formats.table.pages import without_repeats
from forebay.formats.table.rows import Row
from forebay.formats.table.sections import SECTION
from forebay.formats.table.top import SAMPLE_ROWS, Top, find_top

__all__ = ["SAMPLE_ROWS", "SECTION", "Row", "Top", "data_only", "find_top", "without_repeats"]
