"""Decrypts the members of a zip archive: WinZip's AES, and the older ZipCrypto."""

from __future__ import annotations

import contextlib
import hashlib
import hmac
import struct
import zipfile
from collections.abc import Iterator
from typing import NamedTuple

from forebay.unpack.passwords import from_extra, wrong_password
from forebay.unpack.stream import Stream, damaged

_WHAT, _NEED = "zip archive", "a zip archive that has a password"
AES_METHOD = 99
_AES_FIELD = struct.Struct("<HHH2xBH")  # Its id and size, the version, the key's strength and the real method
_AES_FIELD_ID = 0x9901
_KEY_BYTES = {1: 16, 2: 24, 3: 32}
_VERIFIER_BYTES, _CODE_BYTES, _ROUNDS = 2, 10, 1000
_ZIPCRYPTO_HEADER_BYTES = 12
_HAS_DESCRIPTOR = 0x8


class Aes(NamedTuple):
    has_crc: bool  # The second version leaves it out, since it gives away short content
    key_bytes: int
    method: int  # How the member was compressed before it was encrypted


def aes_of(member: zipfile.ZipInfo) -> Aes:
    extra = member.extra
    while len(extra) >= _AES_FIELD.size:
        field, size, version, strength, method = _AES_FIELD.unpack_from(extra)
        if field == _AES_FIELD_ID and strength in _KEY_BYTES:
            return Aes(version == 1, _KEY_BYTES[strength], method)
        extra = extra[4 + size :]
    raise damaged(_WHAT, "an encrypted member does not say how it was encrypted")


def decrypt_aes(stream: Stream, member: zipfile.ZipInfo, password: str) -> Iterator[bytes]:
    """Decrypt a member that has WinZip's AES. The member is authenticated only once this has been read to its end."""
    ciphers, counters = from_extra("Crypto.Cipher.AES", _NEED), from_extra("Crypto.Util.Counter", _NEED)
    size = aes_of(member).key_bytes
    salt, verifier = stream.read_exactly(size // 2, _WHAT), stream.read_exactly(_VERIFIER_BYTES, _WHAT)
    derived = (
        hashlib.pbkdf2_hmac("sha1", each, salt, _ROUNDS, 2 * size + _VERIFIER_BYTES) for each in _bytes(password)
    )
    if not (keys := next((each for each in derived if each.endswith(verifier)), None)):
        raise wrong_password(_WHAT)
    cipher = ciphers.new(keys[:size], ciphers.MODE_CTR, counter=counters.new(128, little_endian=True))
    code = hmac.new(keys[size : 2 * size], digestmod="sha1")
    for piece in stream.take(max(member.compress_size - len(salt) - _VERIFIER_BYTES - _CODE_BYTES, 0), _WHAT):
        code.update(piece)
        yield cipher.decrypt(piece)
    if stream.read_exactly(_CODE_BYTES, _WHAT) != code.digest()[:_CODE_BYTES]:
        raise damaged(_WHAT, "the member's authentication code is not the one recorded")


def decrypt_zipcrypto(stream: Stream, member: zipfile.ZipInfo, password: str) -> Iterator[bytes]:
    """Decrypt a ZipCrypto member.

    The password is checked by a single byte, which one wrong password in 256 gets right.
    """
    decryptor_for = from_extra("stream_unzip", _NEED).zipcrypto_decryptor
    header = stream.read_exactly(_ZIPCRYPTO_HEADER_BYTES, _WHAT)
    hour, minute = member.date_time[3:5]
    check = hour << 3 | minute >> 3 if member.flag_bits & _HAS_DESCRIPTOR else member.CRC >> 24
    decrypt = next((each for each in map(decryptor_for, _bytes(password)) if each(header)[-1] == check), None)
    if decrypt is None:
        raise wrong_password(_WHAT)
    return map(decrypt, stream)


def _bytes(password: str) -> list[bytes]:
    """The format does not say how a password is encoded, and Windows programs use one of the system's code pages."""
    spellings = [password.encode(errors="surrogateescape")]
    for encoding in ("cp1252", "cp850"):
        with contextlib.suppress(UnicodeError):
            spellings.append(password.encode(encoding))
    return list(dict.fromkeys(spellings))
