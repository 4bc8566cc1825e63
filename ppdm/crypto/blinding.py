"""Commutative blinding of names on X25519, for a small private set intersection.

Each side hashes its names to the curve and multiplies them by its secret key, and then multiplies
the other's by that key too. Two twice-blinded points are equal just when the names are (Meadows
1986; Huberman, Franklin and Hogg 1999), and a name cannot be tested against a guess without the
other side's key.
"""

import hashlib
import itertools
from collections.abc import Iterable

import gmpy2
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from ppdm.errors import ProtocolError

POINT_BYTES = 32
PRIME = 2**255 - 19

_CURVE_A = 486662


class Blinder:
    """One side's key, which serves one comparison with one peer."""

    def __init__(self) -> None:
        self._key = X25519PrivateKey.generate()

    def blind(self, names: Iterable[str]) -> bytes:
        """A point for each name, end to end."""
        return b"".join(multiply(self._key, _hash_to_curve(name)) for name in names)

    def blind_again(self, points: bytes) -> bytes:
        return b"".join(multiply(self._key, point) for point in split(points))


def split(points: bytes) -> list[bytes]:
    return [points[at : at + POINT_BYTES] for at in range(0, len(points), POINT_BYTES)]


def multiply(key: X25519PrivateKey, point: bytes) -> bytes:
    """The result is in the prime-order subgroup, as X25519 keys are multiples of the cofactor."""
    try:
        return key.exchange(X25519PublicKey.from_public_bytes(point))
    except ValueError:
        raise ProtocolError(
            "A peer sent an invalid X25519 key.", hint="Check that it runs an unmodified ppdm."
        ) from None


def on_curve(u: int) -> bool:
    """Half of all coordinates lie on the curve's twist, and no multiplication hides which."""
    return bool(gmpy2.legendre(u * (u * u + _CURVE_A * u + 1), PRIME) == 1)


def _hash_to_curve(name: str) -> bytes:
    text = name.encode(errors="surrogatepass")
    hashes = (
        hashlib.blake2b(text, person=b"ppdm name", salt=attempt.to_bytes(8)).digest()
        for attempt in itertools.count()
    )
    u = next(filter(on_curve, (int.from_bytes(each) % PRIME for each in hashes)))
    return u.to_bytes(POINT_BYTES, "little")
