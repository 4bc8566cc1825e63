"""Hand the reading key, and nothing else, to a registry."""

import os
import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hpke import AEAD, KDF, KEM, Suite

from ppdm import files, outputs
from ppdm.errors import InputError
from ppdm.outputs import FileKind
from ppdm.records.keys import (
    KEY_BYTES,
    KeyFile,
    KeyLike,
    ReadingKey,
    SiteKey,
    any_key,
    derive,
    site_key,
)

_SUITE = Suite(KEM.X25519, KDF.HKDF_SHA256, AEAD.AES_256_GCM)
_PURPOSE = b"ppdm records 1 export"
_PREFIX = "ppdm-public-"


def public_key(key: KeyLike) -> str:
    """What a registry gives to the sites. Its key is created if its folder has none."""
    return _PREFIX + _recipient(site_key(key, create=True)).public_key().public_bytes_raw().hex()


def seal_reading_key(key: KeyLike, *, to: str, output: files.PathLike) -> None:
    """Write the reading key so that only the holder of the public key `to` can import it."""
    mine = any_key(key)
    try:
        recipient = X25519PublicKey.from_public_bytes(bytes.fromhex(to.removeprefix(_PREFIX)))
        sealed = _SUITE.encrypt(mine.reading, recipient, info=_PURPOSE)
    except ValueError:
        raise InputError(
            "That is not a public key.", hint="Copy the whole line that `ppdm key public` printed."
        ) from None
    KeyFile.write(output, "sealed reading key", mine.fingerprint, sealed)


def split_reading_key(key: KeyLike, first: files.PathLike, second: files.PathLike) -> None:
    """Write two shares of the reading key. Each alone is uniformly random."""
    mine = any_key(key)
    outputs.check([(first, FileKind.KEY), (second, FileKind.KEY)])
    mask = secrets.token_bytes(KEY_BYTES)
    KeyFile.write(first, "reading key share", mine.fingerprint, mask)
    try:
        KeyFile.write(second, "reading key share", mine.fingerprint, _xor(mask, mine.reading))
    except InputError:
        os.unlink(first)
        raise


def import_reading_key(*exported: files.PathLike, key: KeyLike | None = None) -> ReadingKey:
    """Recover a reading key from two shares, or from a sealed file and the recipient's key."""
    if len(exported) == 2 and key is None:
        found, other = (KeyFile.read(path, "reading key share") for path in exported)
        recovered = ReadingKey(_xor(found.data, other.data))
        if recovered.fingerprint != found.fingerprint:
            raise InputError(
                "These two shares do not belong together.", hint="Give both files of one export."
            )
        return recovered
    if len(exported) == 1 and key is not None:
        found, recipient = KeyFile.read(exported[0], "sealed reading key"), site_key(key)
        try:
            return ReadingKey(_SUITE.decrypt(found.data, _recipient(recipient), info=_PURPOSE))
        except InvalidTag:
            raise InputError(
                f"{exported[0]} was sealed to another key, or is damaged.",
                hint="Have the site export it again, to the line that `ppdm key public` prints.",
            ) from None
    raise InputError(
        "These files do not make a reading key.",
        hint="Give one sealed file with your own key, or two shares without a key.",
    )


def _recipient(key: SiteKey) -> X25519PrivateKey:
    return X25519PrivateKey.from_private_bytes(derive(key.secret, "recipient"))


def _xor(left: bytes, right: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(left, right, strict=False))
