"""What the errors of MySQL and MariaDB mean."""

from __future__ import annotations

import re

import pymysql

from forebay.errors import BadFile, ForebayError, Misconfigured, Transient
from forebay.text import redaction

ROW_TOO_LARGE = 1118
DENIED = (1044, 1142, 1143, 1227)
# That the statement is unsafe for the binary log, or uses something that is deprecated
HARMLESS_WARNINGS = (1287, 1592, 1681)
# A row too large, a cut text, a missing default, a wrong value, no partition, a trigger's SIGNAL, a broken CHECK
_REFUSED_ROW = (ROW_TOO_LARGE, 1265, 1364, 1366, 1526, 1591, 1644, 3819)
# A type that cannot change because of a key or a generated column, a wrong name, and SQL of a user's that cannot run
_LASTING = (1025, 1117, 1300, 1553, 1665, 1828, 1829, 1832, 1833, 3106, 3108, 3780, 3959)
_REFUSED_LOGIN = (1045, 1130, 1698)


def code_of(error: pymysql.Error) -> int:
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


def cause_of(error: pymysql.Error) -> str:
    return " ".join(str(error.args[-1] if error.args else "").split()).rstrip(".")[:500] or "the connection is closed"


def refuses_a_row(error: pymysql.Error) -> bool:
    return code_of(error) in _REFUSED_ROW or _state(error)[:2] in ("22", "23", "45")


def refused_row(cause: str) -> BadFile:
    """The error for a refused row. It omits the server's row number, which counts only within one statement."""
    column = re.search(r"column (?:`.*?`\.`.*?`\.`(.*)`|'(.*?)') at row \d+$", cause)
    if cause.startswith("Row size too large"):
        cause = "it does not fit into InnoDB's 8 kB, where each text takes up to 40 bytes"
    told = re.sub(r" at row \d+$", "", cause.rstrip("."))
    return BadFile(f"The table refused a row: {told}.", column=column and (column[1] or column[2]))


def fault_of(error: pymysql.Error, url: str, users_sql: bool) -> ForebayError:
    cause, code, state = cause_of(error), code_of(error), _state(error)
    where = f"MySQL at {redaction.without_credentials(url)}"
    if code in _REFUSED_LOGIN:
        remedy = "Check the user and password in `into`."
        return Transient(redaction.redact(f"{where} refused the login: {cause}. {remedy}"))
    if users_sql and state and not state.startswith(("08", "40", "70")):
        return Misconfigured(f"{cause}.")
    if refuses_a_row(error):
        return refused_row(cause)
    if code in _LASTING or (state.startswith(("0A", "42")) and code not in (1203, 1226)):  # Those are quotas.
        return Misconfigured(redaction.redact(f"{where} refused: {cause}."))
    return Transient(redaction.redact(f"{where} failed: {cause}."))


def _state(error: pymysql.Error) -> str:
    """The SQLSTATE, which only the server's errors have."""
    return getattr(error, "sqlstate", None) or ""
