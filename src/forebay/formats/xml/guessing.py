"""Which element is the record, for a document that nothing else says it of."""

from __future__ import annotations

import re

from forebay.errors import BadFile
from forebay.formats.xml.paths import Name, Path
from forebay.text.naming import snake_case

# In a standard's documents, the record under each parent. Another element may well be more frequent.
_STANDARD_RECORDS = {
    **dict.fromkeys(("Stmt", "Rpt", "Ntfctn"), ("Ntry",)),
    "PmtInf": ("CdtTrfTxInf", "DrctDbtTxInf"),
    "FIToFICstmrCdtTrf": ("CdtTrfTxInf",),
    "FIToFICstmrDrctDbt": ("DrctDbtTxInf",),
    "channel": ("item",),
    "RDF": ("item",),
    "feed": ("entry",),
    "BANKTRANLIST": ("STMTTRN",),
    **dict.fromkeys(("DataSet", "Series"), ("Obs",)),
}
_MAY_BE_EMPTY = {"BkToCstmrStmt/Stmt", "BkToCstmrAcctRpt/Rpt", "BkToCstmrDbtCdtNtfctn/Ntfctn", "rss/channel"}
_SCHEMA_NAMESPACES = ("http://www.w3.org/2001/XMLSchema", "uuid:BDC6E3F0-6DA3-11d1-A2A3-00AA00C14882")
_USUAL_RECORD = re.compile(r"(?i)row|record|item|entry")
_USUAL_LIST = re.compile(r"(?i)rows|records|items|entries|results|list|data|feed|export|(?:new)?data_?set|row_?set")
_KEY = re.compile(r"(?:.*_)?(?:id|no|nr|number)")
_IDENTIFIERS = ("code", "guid", "id", "key", "name", "no", "nr", "number", "ref", "reference", "sku", "title", "uuid")
_PLURAL = re.compile("[^sui]s$")
_PAGING = re.compile(r"(?:start_position|max_results|total_(?:count|pages|results)|page(?:_size)?|per_page)")
_FAILURE = re.compile(r"(?i)error(?:_?response)?|fault|exception(?:_?report)?")
_MANY = 50  # So many elements are records, even inside one that is named as a record
_FEW_VALUES = 12
_SHOWN = 5
SET_RECORDS = "Set format.options.records (--records)"


def guess(document: Path) -> Path:
    """Guess the records' path, or raise BadFile if in doubt. A standard's path is returned even if it is absent."""
    if record := standard_record(document):
        return record
    everything = weight(document)
    candidates = sorted(_candidates(document), key=weight, reverse=True)
    if not candidates or 3 * weight(candidates[0]) < everything:
        lists = [each for each in candidates if each.repeats and _has_fields(each)]
        is_named = _is_identified(_single_record(document.elements[0]))
        if 2 * sum(map(weight, lists)) > everything and (not is_named or sum(each.count for each in lists) >= _MANY):
            raise _tie(lists)
        return _checked(_single_record(document.elements[0]))
    usual = [each for each in candidates if _USUAL_RECORD.fullmatch(each.local)]
    if len(usual) == 1 and 2 * weight(usual[0]) >= weight(candidates[0]):
        return usual[0]
    first, others = candidates[0], list(filter(_has_fields, candidates[1:]))
    rivals = [each for each in others if _is_a_table_beside(each, first)]
    lists = [first, *(each for each in others if each.repeats or each in rivals)]
    if rivals or 3 * weight(first) < 2 * sum(map(weight, lists)):
        raise _tie(lists)
    return _checked(first)


def _tie(lists: list[Path]) -> BadFile:
    choices = ", ".join(f'"{each}" ({each.count:,})' for each in lists[:_SHOWN])
    more = f", and {len(lists) - _SHOWN:,} more" if len(lists) > _SHOWN else ""
    remedy = f'{SET_RECORDS} to one of them, or to "" to load the whole document as one row.'
    return BadFile(f"Several elements could be the records: {choices}{more}.", remedy=remedy)


def _is_a_table_beside(path: Path, largest: Path) -> bool:
    """A few wide records may matter more than a long list, as trades do beside the exchange rates that they use."""
    width = weight(path) / path.count
    is_section = is_listed(path) and path.chain()[:-2] == largest.chain()[:-2]
    is_as_wide = (path.repeats or is_listed(path)) and 2 * width > weight(largest) / largest.count
    return width > _FEW_VALUES and (is_section or is_as_wide)


def _is_identified(path: Path) -> bool:
    """Whether it has a number or a name of its own: `id` or `orderId` in an order, but not `accountId`."""
    own = {*snake_case(path.local).split("_"), "doc", "document"}
    headers = [each for each in path.elements if each.local.lower().endswith(("header", "head", "hdr"))]
    fields = (each for owner in (path, *headers) for each in owner.children.values() if each.values)
    names = (snake_case(each.local).split("_") for each in fields)
    return any(last in _IDENTIFIERS and (not words or not own.isdisjoint(words)) for *words, last in names)


def _is_only_sections(path: Path, inner: list[Path]) -> bool:
    """Whether it is a frame around named lists, like a statement with its trades and its fees."""
    listed = sum(weight(each) for each in inner if (each.repeats or is_listed(each)) and each.parent is not path)
    # A list that is empty may still have a line end in it.
    has_values = any(each.values and not _PLURAL.search(each.local) for each in path.elements)
    return 3 * listed > 2 * weight(path) and not (has_values or _is_identified(path))


def standard_record(document: Path) -> Path | None:
    """The records' path, if the document follows a known standard.

    The search stops at an element that repeats, unless the standard has it as a parent, like a statement.
    """
    for path in document.elements:
        names = _STANDARD_RECORDS.get(path.local, ())
        if record := next((each for each in path.elements if each.local in names and _has_fields(each)), None):
            return record
        if f"{document.local}/{path.local}" in _MAY_BE_EMPTY:
            return Path(Name(names[0]), path)
        if (not path.repeats or path.local == "STMTTRNRS") and (record := standard_record(path)):
            return record
    return None


def is_schema(path: Path) -> bool:
    """Whether it is the description of the records that .NET and ADO put in front of them."""
    return path.local.lower() == "schema" and path.name.namespace in _SCHEMA_NAMESPACES and len(path.chain()) > 2


def is_listed(path: Path) -> bool:
    """Whether its parent is named as a list of it: `orders`, `entries`, `OrderList` or `ArrayOfOrder`."""
    name, parent = snake_case(path.local), snake_case(path.parent.local if path.parent else "")
    plurals = (f"{name}s", f"{name}es", f"{name[:-1]}ies", f"{name}_list", f"{name}_set", f"of_{name}")
    return path.is_element and bool(name) and any(parent == each or parent.endswith(f"_{each}") for each in plurals)


def weight(path: Path) -> int:
    """How many values there are in it."""
    return 0 if is_schema(path) else path.values + sum(map(weight, path.children.values()))


def _has_fields(path: Path) -> bool:
    return not path.is_markup and bool(path.elements or (path.children and path.type.family is None))


def _candidates(parent: Path) -> list[Path]:
    """The outermost elements that repeat, or that are named as if they could."""
    found = []
    for path in parent.elements:
        if is_schema(path):
            continue
        if not _has_fields(path):
            # Plain values are the records only where the document is little else. Otherwise they are one record's list.
            is_all = 5 * weight(path) >= 4 * weight(parent.chain()[0])
            is_the_list = is_listed(path) and len(parent.chain()) == 2
            found += [path] if weight(path) and (is_the_list or (path.repeats and is_all)) else []
            continue
        if path.repeats:
            found.append(path)
            continue
        inner = _candidates(path)
        is_named = is_listed(path) or _USUAL_RECORD.fullmatch(path.local)
        holds_records = _is_only_sections(path, inner) or any(
            2 * weight(each) > weight(path) and (each.count >= _MANY or each.local.lower() in ("row", "record"))
            for each in inner
        )
        found += [path] if is_named and not holds_records else inner
    return found


def _single_record(root: Path) -> Path:
    """Nothing repeats, so the record is what is left once its wrappers are off. The root may have a header in it."""
    path = root
    while inner := max(filter(_has_fields, path.elements), key=weight, default=None):
        has_key = any(_KEY.fullmatch(snake_case(each.local)) for each in path.children.values() if each.values)
        is_list = _USUAL_LIST.fullmatch(path.local)
        is_header = path is root and (is_list or (not has_key and 2 * weight(inner) > weight(path)))
        others = (each for each in path.children.values() if each is not inner and weight(each))
        is_wrapper = all(_PAGING.fullmatch(snake_case(each.local)) for each in others) and not path.values
        if inner.repeats or is_schema(inner) or not (is_header or is_wrapper):
            break
        path = inner
    return path


def _checked(record: Path) -> Path:
    """A table that was made from an error reply, or from the header of an empty feed, would refuse the real files."""
    if record.repeats:
        return record
    named = [*record.chain(), *(each for each in record.elements if weight(each))]
    is_reply = any(_FAILURE.fullmatch(each.local) and not is_listed(each) for each in named)
    if is_reply and weight(record.chain()[0]) <= _FEW_VALUES and not is_listed(record):
        remedy = f'Have the data sent. If this is a record, say so: {SET_RECORDS.lower()} to "{record}".'
        raise BadFile("The XML is an error reply, and holds no records.", record.line, remedy=remedy)
    is_plural = _USUAL_LIST.fullmatch(record.local) or _PLURAL.search(record.local)
    if is_plural and len(record.elements) < 4 and weight(record) and not any(map(_has_fields, record.elements)):
        remedy = f'Load a file that has records first. Or {SET_RECORDS.lower()}: "" makes the document one row.'
        raise BadFile(f'It is not clear whether "{record}" is one record or an empty list.', remedy=remedy)
    return record
