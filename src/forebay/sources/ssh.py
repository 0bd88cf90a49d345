"""One SSH connection, on an event loop of its own, for any number of threads."""

from __future__ import annotations

import asyncio
import concurrent.futures
import os
import threading
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import asyncssh

from forebay.errors import ConnectionError

T = TypeVar("T")
_CIPHERS = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"  # First, as processors do these in hardware
# These are appended to the usual algorithms, so a server that knows a better one still uses it.
_LEGACY_ALGORITHMS = {
    "kex_algs": "+diffie-hellman-group14-sha1,diffie-hellman-group-exchange-sha1,diffie-hellman-group1-sha1",
    "server_host_key_algs": "+ssh-rsa,ssh-dss",
    "signature_algs": "+ssh-rsa,ssh-dss",
    "encryption_algs": "+aes256-cbc,aes192-cbc,aes128-cbc,3des-cbc",
    "mac_algs": "+hmac-sha1,hmac-sha1-96,hmac-md5",
}
_HOST_KEY_ALGORITHMS = (
    *("ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"),
    *("rsa-sha2-512", "rsa-sha2-256", "ssh-rsa", "ssh-dss"),
)


@dataclass(frozen=True)
class Login:
    host: str
    port: int
    username: str | None
    password: str | None
    key_file: str | None
    known_hosts: str
    settings: Mapping[str, Any]


class _Client(asyncssh.SSHClient):
    def __init__(self, login: Login) -> None:
        self._settings = login.settings
        self.shown: list[asyncssh.SSHKey] = []

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        """Asked only about a key that known_hosts does not vouch for."""
        self.shown.append(key)
        return not self._settings["verify_host_key"] or key.get_fingerprint() == self._settings["host_key"]


class SshSession:
    """An SSH connection that is opened on first use. Once it is `broken`, its owner replaces it with a new one."""

    def __init__(self, login: Login) -> None:
        self._login, self._client = login, _Client(login)
        self._connection: asyncssh.SSHClientConnection | None = None
        self._loop = asyncio.SelectorEventLoop()
        self._connecting: asyncio.Task[asyncssh.SFTPClient] | None = None
        self._lock = threading.Lock()
        self._closed = self._timed_out = self._failed = False
        self._heard_at = time.monotonic()
        self._thread = threading.Thread(target=self._serve, name="forebay-sftp", daemon=True)
        self._thread.start()

    @property
    def broken(self) -> bool:
        return self._closed or self._failed or bool(self._connection and self._connection.is_closed())

    def heard(self) -> None:
        """Note a sign of life. Only silence times out, however long a transfer takes."""
        self._heard_at = time.monotonic()

    def run(self, work: Callable[[asyncssh.SFTPClient], Coroutine[Any, Any, T]]) -> T:
        began, timeout = time.monotonic(), self._login.settings["timeout"]
        with self._lock:
            if self._closed:
                raise ConnectionAbortedError
            future = asyncio.run_coroutine_threadsafe(self._with_client(work), self._loop)
        while True:
            patience = max(began, self._heard_at) + timeout - time.monotonic()
            if patience <= 0:
                self._timed_out = True
                self.close()
                raise TimeoutError
            try:
                future.exception(patience)
            except TimeoutError:
                continue
            except concurrent.futures.CancelledError:
                raise (TimeoutError if self._timed_out else ConnectionAbortedError)() from None
            return future.result()

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _serve(self) -> None:
        self._loop.set_exception_handler(lambda loop, context: None)  # Each caller is told of its own fault.
        self._loop.run_forever()
        self._loop.run_until_complete(self._hang_up())
        self._loop.close()

    async def _hang_up(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        if self._connection:
            self._connection.abort()
        while tasks:  # A cancelled task may start a last request, which nobody will answer.
            _, tasks = await asyncio.wait(tasks, timeout=0.05)
            for task in tasks:
                task.cancel()
        await asyncio.sleep(0)

    async def _with_client(self, work: Callable[[asyncssh.SFTPClient], Coroutine[Any, Any, T]]) -> T:
        self._connecting = self._connecting or asyncio.ensure_future(self._connect())
        result = await work(await self._connecting)
        self.heard()
        return result

    async def _connect(self) -> asyncssh.SFTPClient:
        login = self._login
        try:
            self._connection = await self._log_in()
            self.heard()
            return await self._connection.start_sftp_client(path_encoding=None)
        except BaseException as error:
            self._failed = True
            if isinstance(error, asyncssh.HostKeyNotVerifiable):
                raise ConnectionError(self._untrusted()) from error
            if isinstance(error, asyncssh.PermissionDenied):
                raise ConnectionError(
                    f"{login.host} refused the login. Check the user's name, and `password` or `key_file`."
                ) from error
            if isinstance(error, asyncssh.KeyExchangeFailed) and not login.settings["legacy_algorithms"]:
                raise ConnectionError(
                    f"{login.host} offers no algorithm that is safe today ({error.reason.partition(',')[0]}). Ask its "
                    "owner to upgrade it, or set `legacy_algorithms: true`."
                ) from error
            raise

    async def _log_in(self) -> asyncssh.SSHClientConnection:
        """A server has keys of several kinds and shows one at a time. `host_key` may be the fingerprint of any."""
        login, shown = self._login, self._client.shown
        options = _options(login)
        while True:
            before = len(shown)
            try:
                return await asyncssh.connect(login.host, login.port, client_factory=lambda: self._client, **options)
            except asyncssh.HostKeyNotVerifiable:
                if not login.settings["host_key"] or len(shown) == before:
                    raise
            except asyncssh.PermissionDenied:
                # An old server does not say which signatures it takes, so an RSA key is offered again with SHA-1.
                uses_keys = login.key_file or not login.password
                if not uses_keys or options.get("signature_algs") != _LEGACY_ALGORITHMS["signature_algs"]:
                    raise
                options["signature_algs"] = "ssh-rsa"
                continue
            except asyncssh.KeyExchangeFailed as error:
                if shown:
                    raise asyncssh.HostKeyNotVerifiable("It has no key of another kind.") from error
                raise
            self.heard()
            options["server_host_key_algs"] = self._other_host_keys()

    def _other_host_keys(self) -> str:
        """The algorithms to ask for, so that the server shows a key that it has not shown yet."""
        seen = [algorithm.decode() for key in self._client.shown for algorithm in key.sig_algorithms]
        others = [algorithm for algorithm in _HOST_KEY_ALGORITHMS if algorithm not in seen]
        return ",".join(others) if others and self._login.settings["legacy_algorithms"] else "-" + ",".join(seen)

    def _untrusted(self) -> str:
        login = self._login
        fingerprints = " or ".join(key.get_fingerprint() for key in self._client.shown)
        expected = "the one in `host_key`" if login.settings["host_key"] else f"in {login.known_hosts}"
        return (
            f"The host key of {login.host}:{login.port} ({fingerprints or 'revoked or unusable'}) is not "
            f"{expected}. Confirm that fingerprint with the server's owner, then give it as `host_key`."
        )


def _options(login: Login) -> dict[str, Any]:
    options: dict[str, Any] = {
        "config": None,
        "known_hosts": _known_hosts(login),
        "password": login.password,
        "encryption_algs": _CIPHERS,
        "compression_algs": ["none", "zlib@openssh.com", "zlib"],
        "gss_host": None,
        "x509_trusted_certs": None,
        "login_timeout": 0,
        "keepalive_interval": 30,
        "utf8_decode_errors": "replace",
    }
    if login.settings["legacy_algorithms"]:
        options |= _LEGACY_ALGORITHMS
    if login.username:
        options["username"] = login.username
    if login.key_file or login.password:  # Offering other keys first could use up the server's allowance of tries.
        options |= {"agent_path": None, "client_keys": _keys(login)}
    return options


def _known_hosts(login: Login) -> asyncssh.SSHKnownHosts:
    settings = login.settings
    if settings["host_key"] or not settings["verify_host_key"] or not os.path.exists(login.known_hosts):
        return asyncssh.import_known_hosts("")
    try:
        return asyncssh.read_known_hosts(login.known_hosts)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"Cannot read the host keys in {login.known_hosts}: {error}.") from error


def _keys(login: Login) -> Any:
    if not login.key_file:
        return None
    try:
        return asyncssh.load_keypairs([login.key_file], login.settings["passphrase"])
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise ConnectionError(
            f"Cannot use the key {login.key_file}: {cause}. Check `key_file` and `passphrase`."
        ) from None
