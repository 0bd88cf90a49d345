"""The words by which a line shows that it is a note, a count of the rows, or an error message."""

from __future__ import annotations

import re
from collections.abc import Sequence

from forebay.formats.table.cells import extent

PAGE_NUMBER = r"^ *(page|seite|p[aá]gina|sida|strona) \d+ ?(of|von|sur|de|di|van|av|z|/) ?\d+ *$"
_COUNT = re.compile(
    r"(?i)\s*(?:\((\d+) (?:rows?|row\(s\)|zeilen?|zeile\(n\)|lignes?|filas?|linhas?|registros?|righe|riga|строк\w?)"
    r"(?: \w+)?\)|(\d+) (?:rows?|records?|record\(s\)) (?:in set\b.*|selected\.?)"
    r"|(\d+) (?:records|record\(s\)) downloaded|(?:t|trl|trailer) (\d+) (?:lines|rows|records)"
    r"|(?:(?:record|row) count|(?:number of|total) (?:records|rows)) ?[:=] ?(\d+)|no rows selected"
    r"|(?:there (?:are|were|is) )?no (?:data|records|results|rows|transactions) "
    r"(?:(?:available|found|returned|to display|to show)\.?|(?:\w+ )?(?:for|in|during) (?:this|the) [a-z .]+))\s*"
)
_HEADINGS = (
    "(?:data )?sources?|(?:foot)?notes?|remarks?|disclaimer|legend[ae]?|symbol legend|table corrections"
    "|completion time|elapsed|time taken|quellen?|anmerkung(?:en)?|hinweise?|stand|fuentes?|font[ei]|notas?|bron|källa"
    "|kilde|źródło|zdroj|источник|примечание|注|出典|(?:资料|数据)?来源|备注|単位|資料|자료|출처|단위|주"
    "|champ ?|lecture ?|sumber|catatan|kaynak|forrás|lähde|avots|šaltinis|джерело"
)
_MADE = "(?:(?:report|file|data|date|last) )?(?:generated|printed|exported|downloaded|extracted|updated|created)"
_NOTE_STARTS = (
    rf"(?:{_HEADINGS})\s*(?:[:：]|$)",
    rf"{_MADE}(?::| (?:on|at|by|from)[ :]| \d)",
    r"©|\(c\) |copyright\b|confidential\W*$|\w*sql\w*>|\w+=[#>] *$",
    r"[*†]+ ?\w+ \w|[(\[](?:\d\d?|[a-z])[)\]] \w|\d\) \w",  # A footnote's mark
    r"\d\d? +(?:\S+ +){5,40}\S+\.\s*$|```\s*$",
    r"(?:accrual|cash) basis\b|(?:mon|tues|wednes|thurs|fri|satur|sun)day, .* (?:accrual|cash) basis\s*$",
    r"※|[（(]注|\d+ (?:items|rows|records|results)\s*$|#(?: \w|end\s*$)",
    r"applied filters:|(?:no )?filters applied\b|(?:eof|end)\s*$",
    r"\W*end of (?:file|report|data|list|statement)|[>*#=-]{3,} ?end\b",
)
_NOTE = rf"(?i)\s*(?:{'|'.join(_NOTE_STARTS)})"
SUMMARY = re.compile(r"(?i).*(?::|balance|saldo|solde|kontostand|\b(?:rows|records|count|entries|transactions)\b.*)\s*")
FAILURE = re.compile(
    r"(?i)\W*(?:error|fatal|exception|traceback|ora-\d+|sp2-\d+|msg \d+)\b|.*\b(?:truncated|timed out)\b"
)
UNKNOWN = re.compile(  # In place of a key, it marks the record of all that has none
    r"(?i)\W*(?:(?:date |year )?(?:unknown|missing)|unspecified|undated|not (?:known|stated|specified|reported|set)"
    r"|unbekannt|(?:ohne|keine) angabe|inconnue?|non renseignée?|desconocid[oa]|no consta|ignorad[oa]|sconosciut[oa]"
    r"|onbekend|okän[dt]|uppgift saknas|ukjent|ukendt|uoplyst|tuntematon|неизвестно|不明|不詳|미상)\W*"
)
LONGEST = 2000


def stated_count(cells: Sequence[str]) -> int | None:
    """The number in `(2 rows affected)` and the like."""
    match = extent(cells) <= 2 and _COUNT.fullmatch(" ".join(cells[:2])[:LONGEST])
    return int(next(filter(None, match.groups()), 0)) if match else None


def is_note(text: str) -> bool:
    """Whether a line says by its first words that it is no data."""
    return bool(re.match(_NOTE, text[:LONGEST]) or _COUNT.fullmatch(text))
