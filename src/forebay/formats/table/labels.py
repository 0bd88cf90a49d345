"""The words that label a row as a total, and a quick search for the rows that have one."""

from __future__ import annotations

import re
from enum import Enum, auto
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from forebay.formats.table.cells import kind
from forebay.formats.table.rows import empty_cells


class Label(Enum):
    SURE = auto()  # `Subtotal`, `Total: Account`. Nothing else is called so
    BARE = auto()  # `Total`, which is also a firm
    PHRASE = auto()  # `North Total`, but also `Total Energies`
    HINT = auto()  # SAP's `*`, `All campaigns`, or no label at all. Only its sums can show that it is a total
    STATISTIC = auto()  # `Average` or `Net Income`, which is no sum, and goes with a total beside it


_WORDS = (
    *("total", "totals", "totaal", "totale", "totales", "totali", "totalt", "totais", "totaux", "sum", "summe"),
    *("summa", "suma", "soma", "somme", "gesamt", "ergebnis", "razem", "celkem", "spolu", "toplam", "jumlah"),
    *("ukupno", "i alt", "итого", "всего", "разом", "σύνολο", "gesamtbetrag", "kokku", "kopā", "iš viso", "skupaj"),
    *("общо", "усього", "tổng cộng", "รวม", "รวมทั้งสิ้น", "الإجمالي", "المجموع", 'סה"כ', "कुल"),
)
_SURE_WORDS = (
    *("subtotal", "subtotals", "sub-total", "sub total", "grand total", "grand totals", "overall total", "sous-total"),
    *("total général", "total general", "total geral", "totale complessivo", "subtotaal", "eindtotaal", "subtotale"),
    *("gesamtsumme", "gesamtergebnis", "zwischensumme", "endsumme", "insgesamt", "zusammen", "delsumma", "totalsumma"),
    *("yhteensä", "összesen", "ogółem", "genel toplam", "общий итог"),
)
_UNSPACED = ("合計", "合计", "总计", "總計", "総計", "小計", "小计", "합계", "총계", "소계")
MEANS = ("average", "avg", "mean", "durchschnitt", "mittelwert", "moyenne", "promedio")
_STATISTICS = (
    *MEANS,
    *("median", "min", "minimum", "max", "maximum", "count", "sd", "stdev", "std dev", "standard deviation", "cv"),
)
_RESULTS = (
    *("gross profit", "gross margin", "net income", "net profit", "net loss", "net earnings", "net assets"),
    *("net operating income", "net ordinary income", "net other income", "operating profit", "operating income"),
    *("net profit/loss", "net profit / loss", "net profit/(loss)", "net profit (loss)", "net income (loss)"),
)
_WORD, _SURE, _SIGN = ("|".join(words) for words in (_WORDS, _SURE_WORDS, _UNSPACED))
WHOLE = r"overall|all(?: [a-z]+){0,2}"  # It is looked for only at the ends of a table
_FILL = " \t*=:.\u00a0："
_PATTERNS = (
    (rf"(?:{_SURE})(?:\W.*)?|.*\W(?:{_SURE})|(?:{_WORD}) ?(?::|\(|- |for |of |amount\b).*|{_SIGN}", Label.SURE),
    (_WORD, Label.BARE),
    (rf"(?:{_WORD}) .*|.* (?:{_WORD})|.{{0,12}}(?:{_SIGN}).{{0,4}}", Label.PHRASE),
    ("|".join((*_STATISTICS, *_RESULTS)), Label.STATISTIC),
    (WHOLE, Label.HINT),
)
_ALONE = (*_STATISTICS, *_RESULTS, "all", "overall")  # These count only at the start of a cell.
_EVERY_WORD = re.compile("|".join((*_WORDS, *_SURE_WORDS, *_UNSPACED, f"^(?:{'|'.join(_ALONE)})")))
_LONGEST = 100
# Arrow's match is the last and slowest step of the search. It may let too much through, and never too little.
_ANY = "|".join((*_WORDS, *_SURE_WORDS, *_RESULTS))
_MAYBE = rf"^[{_FILL}]*(?:{_ANY})(?:[^a-z]|$)|[^a-z](?:{_ANY})[{_FILL}]*$|{_SIGN}|^ *\*{{1,4}} *$"
_FIRST_COLUMNS = 3  # Further right, a label has empty cells before it, or ends a long key


def label_of(cell: str) -> Label | None:
    text = cell[: 10 * _LONGEST].strip(_FILL).lower()
    if len(text) > _LONGEST or not _EVERY_WORD.search(text):
        return None
    label = next((label for pattern, label in _PATTERNS if re.fullmatch(pattern, text)), None)
    return Label.SURE if label in (Label.BARE, Label.PHRASE) and cell.rstrip().endswith(":") else label


def is_result(cell: str) -> bool:
    """Whether the cell names what a statement of accounts works out from its totals."""
    return cell.strip(_FILL).lower() in _RESULTS


def _key(three: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Sixteen bits that stand for three bytes, whatever the case of their ASCII letters."""
    keys: NDArray[np.uint32] = ((three | np.uint32(0x20202020)) * np.uint32(0x3779B100)) >> np.uint32(16)
    return keys


def _edges(first: bool) -> NDArray[np.bool_]:
    """A table of the keys of the three bytes with which a label starts, or ends."""
    words = (*_WORDS, *_SURE_WORDS, *_UNSPACED, *(_RESULTS if first else ()))
    spellings = [spell(word).encode() for word in words for spell in (str.lower, str.upper, str.capitalize)]
    codes = [int.from_bytes(each[:3] if first else each[-3:], "little") for each in spellings]
    table = np.zeros(1 << 16, np.bool_)
    table[_key(np.array(codes, np.uint32))] = True
    return table


_STARTS, _ENDS = _edges(first=True), _edges(first=False)
_PADDING = np.isin(np.arange(256), list(b" \t*=:.\xa0\x9a"))


def labelled_rows(data: pa.RecordBatch) -> NDArray[np.intp]:
    """The positions of the rows that may have a label. Every batch of every file is searched, so this must be quick."""
    if not data.num_rows or data.num_columns < 2:
        return np.empty(0, np.intp)
    found = [_labelled(data.column(at), at == 0) for at in range(min(_FIRST_COLUMNS, data.num_columns))]
    if data.num_columns > _FIRST_COLUMNS:
        first, second, third = (empty_cells(data.column(at)) for at in range(_FIRST_COLUMNS))
        if len(rows := np.flatnonzero(first | (second & third))):
            found += [rows[_labelled(column.take(rows), False)] for column in data.columns[_FIRST_COLUMNS:]]
        found.append(_labelled_before_the_figures(data))
    return np.unique(np.concatenate(found))


def _labelled_before_the_figures(data: pa.RecordBatch) -> NDArray[np.intp]:
    """Under a long key, the label takes the place of its last part, so the rows of one group share a first cell."""
    first = data.column(0)[:2].to_pylist()
    kinds = (kind(data.column(at)[0].as_py() or "") for at in range(_FIRST_COLUMNS, data.num_columns))
    words = sum(1 for _ in takewhile("word".__eq__, kinds)) if first == first[:1] * 2 else 0
    return _labelled(data.column(_FIRST_COLUMNS + words - 1), False) if words else np.empty(0, np.intp)


def has_label(cells: pa.Array) -> bool:
    """Whether any of the cells may be a label."""
    return bool(len(_labelled(cells, stars=False)))


def _offsets(cells: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, cells.offset * 4)


def _labelled(cells: pa.Array, stars: bool) -> NDArray[np.intp]:
    offsets, values = _offsets(cells), cells.buffers()[2]
    codes = np.frombuffer(values or b"", np.uint8)[offsets[0] : offsets[-1]]
    if not len(codes) or (codes.max() < ord("A") and not (stars and (codes == ord("*")).any())):
        return np.empty(0, np.intp)
    if len(codes) > _LONGEST * 1000 * len(cells):  # Huge cells are no labels, and not worth a copy
        short = np.flatnonzero(np.diff(offsets) < _LONGEST * 1000)
        return short[_labelled(cells.take(short), stars)]
    padded = np.concatenate((np.zeros(3, np.uint8), codes, np.zeros(4, np.uint8)))
    fours = np.ndarray(len(padded) - 3, "<u4", padded, strides=(1,))
    edges = (offsets - offsets[0]).astype(np.intp)
    starts, ends = edges[:-1] + 3, edges[1:]
    maybe = _STARTS.take(_key(fours[starts])) | _ENDS.take(_key(fours[ends]))
    maybe |= _PADDING.take(padded.take(starts)) | _PADDING.take(padded.take(ends + 2))
    rows = np.flatnonzero(maybe)
    if not len(rows):
        return rows
    matches = pc.match_substring_regex(cells.take(rows), _MAYBE, ignore_case=True)
    return rows[np.flatnonzero(matches.fill_null(False).to_numpy(zero_copy_only=False))]
