"""Decrypt an OpenPGP message, and check who signed it.

Sequoia does the work. It holds the GIL for a whole message and cannot be told to stop at a size, so it runs in a
process of its own, which is ended if its output passes the limit. The kinds of message that Sequoia leaves out go to
GnuPG's program. Nothing is read until the whole message has passed its integrity check.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Iterator

from forebay.errors import BadFile, Misconfigured
from forebay.model import Content
from forebay.model.options import Limits, Pgp
from forebay.registry import require
from forebay.unpack import pgp_gnupg
from forebay.unpack.pgp_running import run_watched
from forebay.unpack.scratch import Scratch
from forebay.unpack.stream import SEND_AGAIN, cut_off, pieces_of

_SCRIPT = os.path.join(os.path.dirname(__file__), "pgp_process.py")
_BEGIN, _END = b"-----BEGIN PGP", b"-----END PGP MESSAGE-----"


@contextlib.contextmanager
def decrypted(message: Content, key: Pgp | None, scratch: Scratch, limits: Limits) -> Iterator[Content]:
    if key is None:
        raise BadFile("The file is encrypted with PGP.", remedy="Give the pipeline `pgp: {key_file: ...}`, and retry.")
    require("pysequoia", "pgp")
    _check_armour(message)
    target = scratch.new_file()
    try:
        with scratch.on_disk(message) as source:
            fault, words = _run(key, source, target, limits)
            if fault == "message" and (feature := pgp_gnupg.needed_for(words)):
                fault, words = pgp_gnupg.decrypt(key, source, target, limits, feature)
        if fault:
            raise _explain(fault, words, key)
        yield Content(target, os.path.getsize(target))
    finally:
        scratch.remove(target)


def _check_armour(message: Content) -> None:
    """The library stops after the first armoured message, without a word about the rest."""
    if _BEGIN not in message.read(128):
        return
    begun = ended = 0
    tail = b""
    for piece in pieces_of(message):
        text = tail + piece
        begun += text.count(_BEGIN) - tail.count(_BEGIN)
        ended += text.count(_END) - tail.count(_END)
        tail = text[-len(_END) :]
    if not ended:
        raise cut_off("PGP message")
    if begun > 1 or not message.read(4096, max(0, message.size - 4096)).rstrip().endswith(_END):
        raise BadFile(
            "There is more data after the PGP message.", remedy="Have each message sent as a file of its own."
        )


def _run(key: Pgp, source: str, target: str, limits: Limits) -> tuple[str, str]:
    # The passphrase goes through a pipe: other users can read a process's arguments.
    job = {"key_file": os.fspath(key.key_file), "passphrase": key.passphrase, "signed_by": key.signed_by}
    request = json.dumps(job | {"source": source, "target": target, "modules": sys.path}).encode()
    status, answer, complaint = run_watched([sys.executable, "-I", "-S", _SCRIPT], request, target, limits)
    if status:
        last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise OSError(f"The process that decrypts ended with status {status}. {last_line}".strip())
    fault, words = json.loads(answer)
    return fault, words


def _explain(fault: str, words: str, key: Pgp) -> Exception:
    if fault == "key":
        return Misconfigured(f"The PGP key in {key.key_file} (`pgp.key_file`) cannot be used: {words}.")
    if fault == "signers":
        return Misconfigured(f"The PGP keys in {key.signed_by} (`pgp.signed_by`) cannot be used: {words}.")
    if fault == "signature":
        return BadFile(
            "The file has no valid signature from a key in `pgp.signed_by`.",
            remedy="Have it signed. If the sender's key is new or was renewed, add it to that file and retry.",
        )
    if fault == "disk":
        return OSError(words)
    if "No key to decrypt" in words:
        return BadFile(
            "The file is not encrypted to the key in `pgp.key_file`.",
            remedy="Have it encrypted to that key, or add the right secret key to that file and retry.",
        )
    if "Symmetrically Encrypted Data Packet" in words:
        return BadFile("The PGP message has no integrity check.", remedy="Have it encrypted again with one (MDC).")
    return BadFile(f"The PGP message is damaged or cut off ({words}).", remedy=SEND_AGAIN)
