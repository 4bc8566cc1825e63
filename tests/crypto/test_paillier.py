import math
import random

import gmpy2
import numpy as np
import pytest

from ppdm.crypto.paillier import FixedBase, PrivateKey, PublicKey
from ppdm.crypto.paillier_sizes import Comb, best_comb
from ppdm.errors import InputError, ProtocolError


@pytest.fixture(scope="module")
def key():
    return PrivateKey(2048)


def test_primes_suit_fixed_base_randomisers(key):
    p, q = key.phe.p, key.phe.q
    assert gmpy2.is_prime(p) and gmpy2.is_prime(q)
    assert (p % 4, q % 4, math.gcd(p - 1, q - 1), (p * q).bit_length()) == (3, 3, 2, 2048)


@pytest.mark.parametrize("bits", [512, 2047, 2100, 16384, "3072", 3072.0])
def test_short_or_odd_key_lengths_are_refused(bits):
    with pytest.raises(InputError, match="key_bits must be"):
        PrivateKey(bits)


def test_phe_and_ppdm_decrypt_each_other(key):
    n = int(key.public.n)
    values = [0, 1, -1, n - 1, 2**1000]
    ours = key.encrypt(values)
    assert [key.phe.raw_decrypt(int(ciphertext)) for ciphertext in ours] == [v % n for v in values]
    assert key.decrypt(key.phe.public_key.raw_encrypt(12345)) == 12345


def test_equal_plaintexts_get_different_ciphertexts(key):
    assert len(set(key.encrypt([7] * 50))) == 50


@pytest.mark.parametrize("powers", [1, 100, 10**4, 10**7])
def test_exponents_are_never_short(powers):
    assert math.prod(best_comb(1536, powers)) >= 1536


def test_a_comb_uses_each_bit_of_the_exponent_once():
    comb, modulus = Comb(teeth=5, tables=3, steps=7), gmpy2.mpz(2**521 - 1)
    table = FixedBase(gmpy2.mpz(3), modulus, comb)
    digits = table.random_exponent()
    exponent = sum(
        (digit >> i & 1) << ((t * 5 + i) * 7 + 6 - s)
        for s, row in enumerate(digits)
        for t, digit in enumerate(row)
        for i in range(5)
    )
    assert table.power(digits) == pow(3, exponent, modulus)
    assert table.power([[31] * 3] * 7) == pow(3, 2**105 - 1, modulus)


@pytest.mark.parametrize(("count", "bits"), [(1, 1), (3, 64), (80, 13)])
def test_weighted_sum(key, count, bits):
    rng = random.Random(count)
    values = [rng.getrandbits(30) for _ in range(count)]
    weights = [2**bits - 1] + [rng.getrandbits(bits) for _ in range(count - 1)]
    total = key.public.weighted_sum(key.encrypt(values), np.array(weights, np.uint64), bits)
    assert key.decrypt(total) == sum(v * w for v, w in zip(values, weights, strict=True))


def test_rerandomising_leaves_the_key_holders_subgroup(key):
    # The fixed base -x² has Jacobi symbol +1, and half of all uniform r have -1.
    (ciphertext,) = key.encrypt([5])
    fresh = (key.public.rerandomise(ciphertext) for _ in range(60))
    outside = next(other for other in fresh if gmpy2.jacobi(other, key.public.n) == -1)
    assert gmpy2.jacobi(ciphertext, key.public.n) == 1
    assert key.decrypt(outside) == 5


@pytest.mark.parametrize("n", [0, 2**2047, 2**2046 + 1])
def test_keys_out_of_range_are_refused(n):
    with pytest.raises(ProtocolError, match="bob sent a Paillier key"):
        PublicKey.from_bytes(n.to_bytes(256, "big"), 2048, "bob")


def test_ciphertexts_out_of_range_are_refused(key):
    good = key.encrypt([1, 2])
    assert key.public.load(key.public.dump(good), "bob") == good
    for bad in (0, key.phe.p, key.public.n, key.public.square + 1):
        with pytest.raises(ProtocolError, match="bob sent a Paillier ciphertext"):
            key.public.load(key.public.dump([*good, gmpy2.mpz(bad)]), "bob")
