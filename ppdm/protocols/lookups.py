"""Looking one owner's keys up at others, so that nobody learns which of them match."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ppdm.crypto.cuckoo import Indices, slot_offsets
from ppdm.crypto.digests import Keys
from ppdm.net.jobs import Party
from ppdm.net.session import Session
from ppdm.protocols.group import Bits, Group, Ring
from ppdm.protocols.lanes import Pair
from ppdm.protocols.slots import KeySets, LookupShape, Seating
from ppdm.protocols.third_party import trust_of


@dataclass(frozen=True)
class Found:
    """Shares per slot; the asker alone has `key_at`, its key in each slot or -1."""

    match: Bits
    rows: Ring
    key_at: Indices | None


def lookup(
    session: Session,
    asker: Party,
    holder: Party,
    keys: Keys,
    sizes: tuple[int, int],
    rows: Ring | None = None,
    width: int = 0,
    bits: int = 64,
) -> Found:
    """For each of the asker's keys, shares of whether the holder has it, and of its row or zeros.

    Learns:  Nothing but `sizes`, the public bounds on the asker's and the holder's keys.
    Assumes: Each owner's keys are distinct.
    Costs:   About 200 bytes per key of the asker, and 40 per key of the holder.
    """
    pair = Pair(session, asker, holder)
    shape = LookupShape(sizes[:1], sizes[1:], width, bits)
    sets = KeySets.of([keys], shape.asker_sizes if pair.leads else shape.holder_sizes)
    seating = Seating.of(sets, shape.asker_sizes) if pair.leads else None
    held = np.zeros((len(keys), width), np.uint64) if rows is None else rows
    match, found = trust_of(session).lookup(pair, seating or (sets, held), shape)
    return Found(match, found.T, seating.key_at if seating else None)


def held_by_others(
    group: Group, asker: Party, keys: Keys, sizes: Mapping[Party, int]
) -> tuple[Bits, Indices | None]:
    """Shares, per slot of the asker and other member, of whether that member has the slot's key."""
    session = group.session
    holders = [member for member in group.members if member != asker]
    sets = KeySets.of([keys], [sizes[session.me]])
    seating = Seating.of(sets, [sizes[asker]]) if session.me == asker else None
    match = np.zeros((slot_offsets([sizes[asker]])[-1], len(holders)), np.bool_)

    def look_up(holder: Party) -> None:
        shape = LookupShape([sizes[asker]], [sizes[holder]], 0, 1)
        mine = seating or (sets, np.zeros((len(keys), 0), np.uint64))
        found, _ = group.trust.lookup(Pair(session, asker, holder), mine, shape)
        match[:, holders.index(holder)] = found

    session.each(holders if seating else [session.me], look_up)
    return match, seating.key_at if seating else None
