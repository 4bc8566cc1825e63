"""The oblivious pseudorandom function of each slot, as an exchange between two owners."""

from collections.abc import Iterator

import numpy as np

from ppdm.crypto import cuckoo
from ppdm.crypto.cuckoo import Indices
from ppdm.crypto.iknp import ExtensionReceiver, ExtensionSender
from ppdm.crypto.okvs import Planes
from ppdm.crypto.oprf import WIDTH, WORDS, Oprf
from ppdm.crypto.streams import SEED_BYTES, Stream
from ppdm.protocols.lanes import Pair
from ppdm.protocols.slots import KeySets, Seating
from ppdm.protocols.transfers import seed_list
from ppdm.protocols.trust import Trust

KEYS_PER_RUN = 1 << 16
_SLOTS_PER_MESSAGE = 1 << 15


def ask(trust: Trust, pair: Pair, seating: Seating, words: int) -> Planes:
    """The first owner's side: each slot's function at the key that sits there.

    Learns: The other owner learns the number of slots.
    Costs:  64 bytes per slot, in one flight.
    """
    scratch, lane = pair.session.scratch, pair.lane()
    if (name := f"slot functions {pair.name}") not in scratch:
        gaps = Stream().array((2, WIDTH))
        share = trust.bit_product(pair.swapped(), gaps, (2, WIDTH), 64)()
        scratch[name] = ExtensionReceiver(seed_list(-share), seed_list(gaps - share))
    receiver: ExtensionReceiver = scratch[name]

    lane.send_bytes("table seed", seating.seed)
    oprf = Oprf(seating.seed)
    outputs = np.empty((words, len(seating.keys)), np.uint64)
    for start in range(0, len(seating.keys), _SLOTS_PER_MESSAGE):
        part = slice(start, start + _SLOTS_PER_MESSAGE)
        rows, message = receiver.extend(oprf.code_words(seating.keys[part]))
        lane.send("masked code words", message)
        outputs[:, part] = oprf.of_own_rows(rows, start, words)
    return outputs


class Evaluator:
    """The second owner's side: it can compute any slot's function at any key."""

    def __init__(self, trust: Trust, pair: Pair, offsets: Indices) -> None:
        scratch, lane = pair.session.scratch, pair.lane()
        if (name := f"slot functions {pair.name}") not in scratch:
            choices = Stream().bits(WIDTH)
            share = trust.bit_product(pair.swapped(), choices, (2, WIDTH), 64)()
            scratch[name] = ExtensionSender(choices, seed_list(share))
        sender: ExtensionSender = scratch[name]

        self.seed = lane.recv_bytes("table seed", SEED_BYTES)
        self._offsets, self._secret = offsets, sender.secret
        self._rows = np.empty((offsets[-1], WORDS), np.uint64)
        for start in range(0, len(self._rows), _SLOTS_PER_MESSAGE):
            part = self._rows[start : start + _SLOTS_PER_MESSAGE]
            part[:] = sender.extend(lane.recv("masked code words", part.shape))

    def runs(self, sets: KeySets, words: int) -> Iterator[tuple[Planes, Indices]]:
        """For each run of keys: the outputs in each key's four slots, and those slots."""
        oprf = Oprf(self.seed)
        for start in range(0, len(sets.keys), KEYS_PER_RUN):
            keys = sets.keys[start : start + KEYS_PER_RUN]
            starts = np.clip(sets.starts - start, 0, len(keys))
            slots = cuckoo.candidates(keys, starts, self._offsets, self.seed)
            yield oprf.of_keys(self._rows, self._secret, keys, slots, words), slots
