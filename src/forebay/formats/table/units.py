"""The words that describe a column's values: units, statistics, types and date patterns."""

from __future__ import annotations

import re

_SYMBOL = (
    r"(?:[GMkhdcmµμun]?(?:m|g|s|l|L|Pa|Hz|Whr?|VA|[AVWNJKS]|mol|bar|[Oo]hm|Ω|eV)|[$€£¥%‰#]|[°º] ?[CFKNE]?|[CFht]|d|pH"
    r"|mmHg|inHg|psi|pp[mbt]v?|dB[AmZz]?|rpm|mph|kph|kts?|lbs?|ft|in|oz|gal|mi|ha|hrs?|yr|PSU|NTU|lux|rad|[kKMG]B|cfs)"
)
_WORD = (
    r"(?i:usd|eur|gbp|chf|jpy|pcs|pct|percent|prozent|anzahl|stück|number|counts?|index|deg(?:rees?)?[ _]?[cfkne]?"
    r"|degrees_\w+|celsius|fahrenheit|kelvin|volts?|amps?|watts?|(?:kilo|centi|milli)?(?:met(?:er|re)|gram|lit(?:er|re))s?"
    r"|sec(?:onds?)?|min(?:utes?)?|hours?|days?|months?|years?|persons|dollars|euros|percentage|tonnes|thousands?|millions?|knots|unitless"
    r"|\d\d?[sdn]|ts|rn|utc|avg|smp|tot|max|std"
    r"|string|text|(?:var)?char|(?:big|small|u)?int(?:eger)?\d*|long|float\d*|double|decimal|numeric|bool(?:ean)?"
    r"|date|time|datetime|timestamp|(?:yy|mm|dd|hh|tt|jj|ss|[-/.: T]){5,})"
)
_TERM = rf"(?:{_SYMBOL}|{_WORD})(?:(?:\^|\*\*)?-?[123]|[²³])?"
# Left to the cache of `re`, since most files never need it and it takes long to compile
_UNIT = rf"\d{{4}} ?= ?100|\[[^\]]{{1,24}}\]|\([^)]{{1,24}}\)|(?:1/|in )?{_TERM}(?:(?:[/*·. ]| per ){_TERM}){{0,3}}"
_VALUE_IN_BRACKETS = re.compile(r"(?i)[(\[](?:\W*\d[^/]*|blank|empty|missing|none|null|unknown|n/?a|not .*).")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # As East Asian text spells `kWh`
_LABEL = re.compile(r"(?i)\W*(?:units?|einheit(?:en)?|unités?|unidad(?:es)?|uom)\W*")


def is_unit(cell: str) -> bool:
    cell = cell.strip().translate(_FULL_WIDTH)
    return len(cell) < 40 and re.fullmatch(_UNIT, cell) is not None and not _VALUE_IN_BRACKETS.fullmatch(cell)


def announces_units(cell: str) -> bool:
    """Whether the cell says that its row holds units."""
    return _LABEL.fullmatch(cell) is not None
