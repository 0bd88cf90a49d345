"""Decrypt with GnuPG's program the messages that Sequoia does not read.

Those are OCB packets, which current GnuPG writes by default and the OpenPGP standard lacks, ElGamal, and bzip2. GnuPG
gets a private home folder for each message, so the user's own keys and settings play no part, and reaches no network.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

from forebay.errors import BadFile
from forebay.model.options import Limits, Pgp
from forebay.unpack.pgp_running import run_watched

# What Sequoia says of such a message, and what the message then is
_BEYOND_SEQUOIA = {
    "AEAD Encrypted Data Packet": "uses GnuPG's OCB encryption",
    "Malformed OpenPGP message": "is damaged, or is compressed with bzip2",
    "No key to decrypt": "is not encrypted to the key in `pgp.key_file`, or uses ElGamal",
}
_OPTIONS = "--no-options --batch --no-tty --yes --disable-dirmngr --trust-model always --status-fd 1"
_PASSPHRASE_ERRORS = (11, 177)  # GnuPG's codes for a wrong passphrase and for none


def needed_for(words: str) -> str | None:
    """The feature of the message that may need GnuPG, going by Sequoia's error. None if GnuPG would not help."""
    return next((feature for said, feature in _BEYOND_SEQUOIA.items() if said in words), None)


def decrypt(key: Pgp, source: str, target: str, limits: Limits, feature: str) -> tuple[str, str]:
    """Decrypt with GnuPG. Returns the kind of fault and its message, as `pgp_process` does."""
    program = shutil.which("gpg")
    if program is None:
        raise BadFile(f"The PGP message {feature}.", remedy="Such a message needs GnuPG. Install `gpg`, and retry.")
    with _private_home(program) as gpg:

        def run(*arguments: str, request: bytes = b"") -> _GpgStatus:
            status, lines, complaint = run_watched([*gpg, *arguments], request, target, limits)
            fields = [line.split()[1:] for line in lines.decode(errors="replace").splitlines() if line.count(" ")]
            return _GpgStatus(status, fields, complaint.decode(errors="replace").strip().rpartition("\n")[2])

        signers = {fields[1] for fields in run("--import", key.signed_by).all("IMPORT_OK")} if key.signed_by else None
        run("--import", os.fspath(key.key_file))
        secret = ("--pinentry-mode", "loopback", "--passphrase-fd", "0")
        checking = () if key.signed_by else ("--skip-verify",)
        passphrase = f"{key.passphrase or ''}\n".encode()
        return _outcome(run(*secret, *checking, "-o", target, "--decrypt", source, request=passphrase), key, signers)


@dataclass(frozen=True)
class _GpgStatus:
    status: int
    lines: list[list[str]]  # GnuPG's status lines, each a keyword and its fields
    complaint: str

    def all(self, keyword: str) -> list[list[str]]:
        return [line[1:] for line in self.lines if line[0] == keyword]


@contextlib.contextmanager
def _private_home(program: str) -> Iterator[list[str]]:
    """Yields the start of a command. The agent that GnuPG starts in that home ends with it."""
    with tempfile.TemporaryDirectory(prefix="forebay-", ignore_cleanup_errors=True) as home:
        try:
            yield [program, "--homedir", home, *_OPTIONS.split()]
        finally:
            if gpgconf := shutil.which("gpgconf", path=os.path.dirname(program)):
                subprocess.run([gpgconf, "--homedir", home, "--kill", "gpg-agent"], capture_output=True, check=False)


def _outcome(report: _GpgStatus, key: Pgp, signers: set[str] | None) -> tuple[str, str]:
    if "No space left" in report.complaint:
        return "disk", report.complaint
    if not report.all("DECRYPTION_OKAY"):
        codes = [int(fields[1]) & 0xFFFF for fields in report.all("ERROR") if fields[0] == "pkdecrypt_failed"]
        if any(code in _PASSPHRASE_ERRORS for code in codes):
            return "key", "`pgp.passphrase` is wrong" if key.passphrase else "it needs `pgp.passphrase`"
        if report.all("NEED_PASSPHRASE_SYM") or (report.all("NO_SECKEY") and not report.all("DECRYPTION_KEY")):
            return "message", "No key to decrypt"
    if not report.all("DECRYPTION_OKAY") or report.all("DECRYPTION_FAILED") or len(report.all("PLAINTEXT")) != 1:
        return "message", report.complaint
    if signers is not None and not _signed_by_one_of(report, signers):
        return "signature", ""
    # A second signature from a stranger makes GnuPG report failure, though the message is whole.
    excused = report.all("NO_PUBKEY") and not any(map(report.all, ("ERROR", "NODATA", "UNEXPECTED", "BADSIG")))
    return ("message", report.complaint) if report.status and not excused else ("", "")


def _signed_by_one_of(report: _GpgStatus, signers: set[str]) -> bool:
    """GOODSIG, which an expired or revoked key does not get, comes just before its VALIDSIG."""
    verdict = ""
    for keyword, *fields in report.lines:
        if keyword == "VALIDSIG" and verdict == "GOODSIG" and fields[-1] in signers:
            return True
        verdict = keyword if keyword.endswith("SIG") else verdict
    return False
