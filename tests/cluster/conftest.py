import pytest

from ppdm.protocols import census, intersection_shards, keyed_shards
from ppdm.tables import pieces


@pytest.fixture
def small_pieces(monkeypatch):
    """Make tables of a few hundred rows as awkward as ones of many millions."""
    monkeypatch.setattr(pieces, "PIECE_ROWS", 80)
    monkeypatch.setattr(census, "GATHERED", 20)


@pytest.fixture
def shard_keys(monkeypatch):
    def set_to(keys):
        monkeypatch.setattr(keyed_shards, "SHARD_KEYS", keys)
        monkeypatch.setattr(intersection_shards, "SHARD_KEYS", keys)

    return set_to
