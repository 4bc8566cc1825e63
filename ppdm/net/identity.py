"""A party's Ed25519 key, the certificate that others pin, and the key file."""

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated

import msgspec
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding

from ppdm import files, outputs
from ppdm.addresses import Address, parse_address
from ppdm.crypto.blinding import PRIME
from ppdm.errors import InputError
from ppdm.formats import JsonFile, to_json
from ppdm.outputs import FileKind

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")


@dataclass(frozen=True)
class Identity:
    """A private key and its certificate (DER)."""

    key: Ed25519PrivateKey = field(repr=False)
    certificate: bytes

    @classmethod
    def from_seed(cls, seed: bytes) -> "Identity":
        """Every field is fixed, so both ends of an invite build the same certificate."""
        key = Ed25519PrivateKey.from_private_bytes(seed)
        # OpenSSL finds a pinned certificate by its subject, so each key has its own.
        common_name = hashlib.sha256(key.public_key().public_bytes_raw()).hexdigest()[:16]
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), serial_number=1)
            .not_valid_before(datetime(2020, 1, 1))
            .not_valid_after(datetime(9999, 12, 31))
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .sign(key, algorithm=None)
        )
        return cls(key, certificate.public_bytes(Encoding.DER))

    @classmethod
    def fresh(cls) -> "Identity":
        return cls.from_seed(secrets.token_bytes(32))


@dataclass(frozen=True)
class Contact:
    """How to recognise a party, and where to reach it if it has an open port."""

    certificate: bytes
    address: Address | None = None


_FORMAT, _VERSION = "ppdm identity", 1


class _KeyFile(msgspec.Struct, forbid_unknown_fields=True):
    format: str
    version: int
    name: str
    private_key: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


def fingerprint(certificate: bytes) -> str:
    """96 bits of the certificate's SHA-256, in groups to read over the phone."""
    return hashlib.sha256(certificate).digest()[:12].hex("-", 2)


def public_key(certificate: bytes) -> Ed25519PublicKey:
    """Raises ValueError unless this is an intact, self-signed Ed25519 certificate."""
    try:
        parsed = x509.load_der_x509_certificate(certificate)
        key = parsed.public_key()
        if isinstance(key, Ed25519PublicKey):
            _require_large_order(key)
            key.verify(parsed.signature, parsed.tbs_certificate_bytes)
            return key
    except (InvalidSignature, UnsupportedAlgorithm, x509.InvalidVersion):
        pass
    raise ValueError("not a certificate made by ppdm")


def _require_large_order(key: Ed25519PublicKey) -> None:
    """Anyone can sign under the eight points of small order, so raise ValueError for those.

    X25519 refuses just these points, once they are mapped to its curve (RFC 7748, section 4.1).
    The identity has no image there, and the inversion refuses it.
    """
    y = int.from_bytes(key.public_bytes_raw(), "little") % 2**255
    u = (1 + y) * pow(1 - y, -1, PRIME) % PRIME
    point = X25519PublicKey.from_public_bytes(u.to_bytes(32, "little"))
    X25519PrivateKey.generate().exchange(point)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot be a party's name.",
            hint="Use up to 40 letters (A to Z), digits, hyphens and underscores.",
        )


def keygen(name: str, path: files.PathLike, address: str | None = None) -> tuple[str, str]:
    """Write a new private key, never over a file. Returns its study entry and its fingerprint."""
    check_name(name)
    where = '# address = "HOST:PORT"  (leave out if this site opens no port)'
    if address is not None:
        where = f'address = "{reachable(address)}"'
    identity = Identity.fresh()
    stored = _KeyFile(_FORMAT, _VERSION, name, identity.key.private_bytes_raw())
    outputs.write(path, FileKind.KEY, to_json(stored))
    certificate = base64.b64encode(identity.certificate).decode()
    entry = f'[parties.{name}]\n{where}\ncertificate = "{certificate}"\n'
    return entry, fingerprint(identity.certificate)


def reachable(text: str, default_port: int | None = None) -> Address:
    """An address that others can call."""
    address = parse_address(text, default_port)
    if address.is_wildcard or not address.port:
        raise InputError(
            f"Others cannot call {address}.",
            hint="Give the host name or IP address, and the port, by which they reach this site.",
        )
    return address


def read_identity(path: files.PathLike) -> Identity:
    hint = "Name the file that `ppdm keygen` wrote."
    file = JsonFile(path, "the key", kind="a party's key", hint=hint)
    return Identity.from_seed(file.decode(_KeyFile, _FORMAT, _VERSION).private_key)
