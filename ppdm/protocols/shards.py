"""Running a protocol shard by shard: in the session itself, or on the owners' clusters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from ppdm.crypto.streams import BlockCipher, Blocks
from ppdm.errors import PpdmError
from ppdm.net.jobs import Opening, Party
from ppdm.net.session import Session
from ppdm.tables.pieces import HERE, Pieces, by_bucket, ready

P = TypeVar("P")
R = TypeVar("R")

MOST_AT_ONCE = 64

_LANE = "#shards"
_LOG_ODDS = 64 * math.log(2)  # Leaves room for 2**24 bounds in a job, at 2**-40 for them all.


class _Capacity(msgspec.Struct, array_like=True):
    is_cluster: bool
    at_once: Annotated[int, msgspec.Meta(ge=1)]


class Plan(msgspec.Struct, frozen=True, array_like=True):
    """How many shards there are, how many run at once, and which owners have a cluster."""

    shards: Annotated[int, msgspec.Meta(ge=2, le=2**20)]
    at_once: Annotated[int, msgspec.Meta(ge=1, le=MOST_AT_ONCE)]
    clusters: tuple[Party, ...]


@dataclass(frozen=True, repr=False)
class Dealing:
    """Deals keys to shards by a hash that the owners key together."""

    count: int
    seed: bytes

    @classmethod
    def agree(cls, session: Session, count: int) -> "Dealing":
        return cls(count, session.joint_seed() if count > 1 else b"")

    def positions(self, keys: Blocks) -> list[NDArray[np.intp]]:
        """The positions of each shard's keys."""
        return by_bucket(BlockCipher(self.seed)(keys)[:, 0], self.count)

    def bound(self, size: int) -> int:
        return fullest_part(size, self.count)


def fullest_part(size: int, parts: int) -> int:
    """The most that one of `parts` random parts gets of `size` keys, by Bernstein's inequality."""
    mean, slack = size / parts, _LOG_ODDS / 3
    return min(size, math.ceil(mean + slack + math.sqrt(slack**2 + 2 * mean * _LOG_ODDS)))


def shards_for(size: int, per_shard: int) -> int:
    """The number of shards for a public size."""
    return max(1, -(-size // per_shard))


def require_fit(keys: Blocks, bound: int) -> None:
    if len(keys) > bound:
        raise PpdmError(
            "A shard has more keys than its public bound, which happens under once in 2^40 jobs.",
            hint="Run the job again.",
        )


def in_shards(
    session: Session,
    shards: Pieces[P],
    work: Callable[[Session, P], R],
    *,
    opens: Sequence[Opening] = (),
    then: Callable[[R], Any] = lambda result: result,
) -> list[Any]:
    """Run `work(session, shard)` with all owners for each shard, and list `then(its result)`.

    `work` may run on a worker, in a session of its own that `opens` no more than is given here.
    A result counts only once every party has completed the same attempt.

    Learns:  With several shards, who has a cluster, how many shards each can run at once, where
             the workers listen, and which attempts failed.
    Costs:   Nothing for one shard. Else one round, and on a cluster a fresh set-up per shard.
    """
    count = len(shards)
    if count > 1 and (plan := _agree_plan(session, shards)).clusters:
        from ppdm.protocols.attempts import Attempts, as_owner

        if session.third_party and session.me == session.owners[0]:
            session.send(session.third_party, "plan", plan, lane=_LANE)
        play = as_owner(work, opens, session.settings)
        return Attempts(session, plan, shards, play).run(then)
    results = []
    for done, shard in enumerate(shards):
        if count > 1:
            session.progress("Shards", done, count)
        results.append(then(work(session, shard)))
    return results


def serve_shards(session: Session, assist: Callable[[Session], object]) -> None:
    """As the third party, `assist` in each shard that has its own session, until the job ends."""
    for plan in session.requests(session.owners[0], "plan", Plan, lane=_LANE):
        from ppdm.protocols.attempts import Attempts

        nothing = Pieces([ready(None)] * plan.shards, HERE)
        Attempts(session, plan, nothing, lambda shard, _: assist(shard)).run(lambda _: None)


def add_to_note(session: Session, name: str, more: int) -> None:
    """Raise a figure on the running job's receipt."""
    session.scratch[name] = session.scratch.get(name, 0) + more
    session._current().note(name, session.scratch[name])


def _agree_plan(session: Session, shards: Pieces[Any]) -> Plan:
    mine = _Capacity(shards.runner.is_cluster, shards.runner.capacity())
    for peer in session.peers:
        session.send(peer, "capacity", mine, lane=_LANE)
    stated = {
        owner: session.recv_value(owner, "capacity", _Capacity, lane=_LANE)
        if owner != session.me
        else mine
        for owner in session.owners
    }
    at_once = min(MOST_AT_ONCE, len(shards), *(each.at_once for each in stated.values()))
    add_to_note(session, "shards", len(shards))
    return Plan(len(shards), at_once, tuple(o for o, each in stated.items() if each.is_cluster))
