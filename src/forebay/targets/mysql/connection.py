"""The settings of a MySQL target, and a connection made from them."""

from __future__ import annotations

import os
import re
import socket
import ssl
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, Self, get_args
from urllib.parse import parse_qsl, unquote, urlsplit

import pymysql
from pydantic import BaseModel, Field, field_validator, model_validator
from pymysql.constants import CLIENT, COMMAND, FIELD_TYPE
from pymysql.protocol import OKPacketWrapper

from forebay.errors import Misconfigured
from forebay.text.units import Duration

SslMode = Literal["disabled", "preferred", "required", "verify_ca", "verify_identity"]
INTEGERS = (FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.INT24, FIELD_TYPE.LONG, FIELD_TYPE.LONGLONG)
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}  # A silent peer is an error in two minutes.
_PACKET_BYTES = 1 << 15
_ASKS_FOR_A_FILE = b"\xfb"  # The first byte of the server's answer to LOAD DATA LOCAL


class MysqlSettings(BaseModel, extra="forbid"):
    url: str = Field(description="`mysql://user:password@host:3306/database`. The database is made if need be.")
    password: str | None = Field(None, description="The password, if it is not in the URL.")
    ssl_mode: SslMode | None = Field(
        None, description="As MySQL's `--ssl-mode`. Default: `verify_identity` with `ca_file`, or else `preferred`."
    )
    ca_file: str | None = Field(None, description="The certificates to trust. Default: the system's.")
    connect_timeout: Duration = Field(10, description="How long to wait for a connection.")
    lock_timeout: Duration = Field(300, description="How long to wait for a table that another session has locked.")

    @field_validator("url")
    @classmethod
    def _names_a_database(cls, url: str) -> str:
        try:
            at = urlsplit(url)
            is_whole = at.hostname and at.username and at.port != 0 and re.fullmatch("/[^/@]+", at.path)
        except ValueError:  # Its message may quote a piece of the password.
            is_whole = False
        if not is_whole or at.fragment:
            raise ValueError("This should be mysql://user:password@host/database, with the password percent-encoded")
        for key, mode in parse_qsl(at.query):
            if not re.fullmatch("ssl[-_]?mode", key.lower()) or mode.lower() not in get_args(SslMode):
                raise ValueError(f"The URL's only parameter is ssl-mode, one of: {', '.join(get_args(SslMode))}")
        return url

    @model_validator(mode="after")
    def _checks_with_the_ca_file(self) -> Self:
        if self.ca_file and not self.tls.startswith("verify"):
            raise ValueError("`ca_file` needs the `ssl_mode` verify_ca or verify_identity")
        return self

    @property
    def database(self) -> str:
        return unquote(urlsplit(self.url).path[1:])

    @property
    def tls(self) -> str:
        in_url = next((mode.lower() for _, mode in parse_qsl(urlsplit(self.url).query)), None)
        return self.ssl_mode or in_url or ("verify_identity" if self.ca_file else "preferred")


if TYPE_CHECKING:
    _Base = pymysql.Connection[Any]
else:
    _Base = pymysql.Connection


class Connection(_Base):
    """Gives integers as `int`, binary strings as `bytes` and all other values as text.

    PyMySQL's own LOAD DATA LOCAL sends whichever file the server names. That stays off, and `load` sends from memory.
    """

    def __init__(self, settings: MysqlSettings, folder: str) -> None:
        at, seconds = urlsplit(settings.url), max(settings.connect_timeout, 0.001)
        super().__init__(
            host=at.hostname,
            port=at.port or 3306,
            user=unquote(at.username or ""),
            password=(settings.password or unquote(at.password or "")).encode(),
            charset="utf8mb4",
            conv=dict.fromkeys(INTEGERS, int),
            client_flag=CLIENT.LOCAL_FILES | CLIENT.FOUND_ROWS,
            autocommit=True,
            program_name="forebay",
            ssl=_tls_context(settings, folder),
            ssl_disabled=settings.tls == "disabled",
            read_timeout=seconds,
            defer_connect=True,
        )
        try:
            wire = socket.create_connection((self.host, self.port), seconds)
        except OSError as error:
            raise pymysql.OperationalError(2003, f"Cannot connect: {error}") from error
        wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in _KEEP_ALIVE.items():
            if hasattr(socket, option):
                wire.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
        self.connect(wire)
        self._read_timeout = None  # A statement may rightly take hours.

    def _create_ssl_ctx(self, given: Any) -> ssl.SSLContext:
        """PyMySQL would read all of the system's certificates for each connection, even to check none."""
        return given or _unchecked_tls()

    @property
    def is_mariadb(self) -> bool:
        return "mariadb" in self.get_server_info().lower()

    def run(self, sql: str | bytes) -> Any:
        """The cursor, with the statement's rows and counts."""
        cursor = self.cursor()
        cursor.execute(sql)
        return cursor

    def load(self, statement: str, data: memoryview) -> tuple[int, int]:
        """Run a LOAD DATA LOCAL with `data` as its file. Returns the numbers of rows and of warnings."""
        driver: Any = self
        driver._execute_command(COMMAND.COM_QUERY, statement)
        if driver._read_packet().get_all_data()[:1] != _ASKS_FOR_A_FILE:
            raise pymysql.OperationalError(2014, "The server did not ask for the rows")
        for start in range(0, len(data), _PACKET_BYTES):
            self.write_packet(bytes(data[start : start + _PACKET_BYTES]))
        self.write_packet(b"")
        done = OKPacketWrapper(driver._read_packet())
        return done.affected_rows, done.warning_count

    def result_fields(self) -> list[Any]:
        """The fields of the last result. Unlike a cursor's description, they show which are binary or unsigned."""
        driver: Any = self
        return list(getattr(driver._result, "fields", None) or ())

    def discard(self) -> None:
        """Close it, whatever state the protocol is in. The server then rolls back, and frees this session's locks."""
        driver: Any = self
        if driver._result is not None:
            driver._result.unbuffered_active = False  # Or PyMySQL would read the rest of the rows first.
        with suppress(pymysql.Error):
            self.close()


def _tls_context(settings: MysqlSettings, folder: str) -> ssl.SSLContext | None:
    if settings.tls in ("disabled", "preferred"):
        return None
    if settings.tls == "required":
        return _unchecked_tls()
    path = settings.ca_file and os.path.join(folder, os.path.expanduser(settings.ca_file))
    try:
        context = ssl.create_default_context(cafile=path)
    except OSError:
        raise Misconfigured(f"ca_file: {path} is missing, or holds no certificate.") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # The certificates that MySQL makes for itself would fail that.
    context.check_hostname = settings.tls == "verify_identity"
    return context


def _unchecked_tls() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
