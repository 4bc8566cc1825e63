"""Sums over all owners: of counts inside a job, and of a table's columns as the job `sum`."""

import builtins
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppdm.crypto.streams import Stream
from ppdm.errors import InputError, ProtocolError
from ppdm.net.jobs import Job, Opening, Party, Products, implements
from ppdm.net.receipts import Receipt
from ppdm.net.session import Session
from ppdm.protocols.decimals import Scale, exact, scale_of

if TYPE_CHECKING:
    from ppdm.tables.reading import TableLike

SUM = Job(
    name="sum",
    summary="Add up each column over all owners' rows.",
    opens=(
        Opening(
            "scales",
            to="all owners",
            what="per column, each owner's decimal places and a power-of-two bound on its numbers",
        ),
        Opening("totals", to="all owners", what="each column's total over all owners"),
    ),
    hidden="rows, and with three or more owners each owner's own totals",
    gives_away="The total minus your own is the others'. Between two owners, each therefore "
    "learns the other's totals, and if the other has one row, that row.",
    cost=lambda rows, columns, owners: 32 * columns * owners**2,
)


@dataclass(frozen=True)
class SumResult:
    totals: dict[str, int | Decimal]
    """Exact totals by column: ints, or Decimals where some owner has decimal places."""
    receipt: Receipt


def secure_sum(
    session: Session, counts: ArrayLike, label: str, *, to: Sequence[Party] | None = None
) -> NDArray[np.int64] | None:
    """Add the owners' integer arrays modulo 2**64. Owners outside `to` get None.

    Learns:  Those in `to` (by default, all) learn the total. They can subtract their own counts,
             so between two owners the total discloses the other's.
    Assumes: Owners follow the protocol, though any of them may pool what they saw.
    Costs:   One `reveal`: 8 bytes per count from each owner to each recipient.
    """
    # An owner's counts are its share of the total, and `reveal` masks shares before they leave.
    total = session.reveal(np.asarray(counts).astype(np.uint64), label, to=to)
    return None if total is None else total.astype(np.int64)


def sum_for_all(session: Session, counts: ArrayLike, label: str) -> NDArray[np.int64]:
    """`secure_sum` for when every owner is to learn the total."""
    total = secure_sum(session, counts, label)
    assert total is not None
    return total


@implements(SUM)
def sum(
    session: Session,
    table: "TableLike",
    *,
    ignore: Sequence[str] = (),
    products: Products = "auto",
) -> SumResult:
    """Total each column exactly over all owners' rows. Empty cells add nothing.

    Learns:  Every owner learns the totals, and the scale of each owner's columns.
    Assumes: Owners follow the protocol, though any of them may pool what they saw.
    Costs:   A few rounds of some bytes per column, whatever the number of rows.
    """
    from ppdm.tables.reading import read_table

    whole = read_table(table)
    mine = whole.drop(session.ignoring(whole, ignore))
    if not mine.names:
        raise InputError("There is no column left to add up.", hint="Ignore fewer columns.")
    subtotals, my_scales = {}, {}
    for name in mine.names:
        numbers = mine.amounts(name)
        if skipped := int(numbers.missing.sum()):
            logging.getLogger("ppdm").warning(
                "In column %r of %s, %d of %d cells have no value and add nothing.",
                *(name, mine.origin.file or "the table", skipped, mine.rows),
            )
        units = numbers.units[~numbers.missing]
        my_scales[name] = scale = scale_of(units, numbers.places, f"Column {name}")
        fits = len(units) << scale.bits < 2**63
        subtotals[name] = int(units.sum(dtype=np.int64 if fits else object))

    with session.job(SUM, settings={"products": products}, table=mine, columns=mine.names) as run:
        stated = session.announce(
            "scales", [my_scales[name] for name in run.columns], list[Scale], limit=2**24
        )
        for owner, scales in stated.items():
            if len(scales) != len(run.columns):
                raise ProtocolError(f"{owner} stated the scales of other columns.")
        places = [
            max(scale.places for scale in each) for each in zip(*stated.values(), strict=True)
        ]
        bound = builtins.sum(
            max(
                10 ** (common - s.places) << s.bits
                for common, s in zip(places, scales, strict=True)
            )
            * run.rows[owner]
            for owner, scales in stated.items()
        )
        parts = [
            subtotals[name] * 10 ** (common - my_scales[name].places)
            for name, common in zip(run.columns, places, strict=True)
        ]
        totals = wide_sum(session, parts, bound, "totals")
    return SumResult(dict(zip(run.columns, map(exact, totals, places), strict=True)), run.receipt)


def wide_sum(session: Session, parts: list[int], bound: int, label: str) -> list[int]:
    """`sum_for_all` for integers of any size. No part or total exceeds the public `bound`."""
    if bound < 2**63:
        totals: list[int] = sum_for_all(session, np.array(parts, np.int64), label).tolist()
        return totals
    # Sums of the owners' own 32-bit words would show the carries between them. So each pair of
    # owners first moves a random amount from one to the other, which leaves the carries random.
    words = bound.bit_length() // 32 + 1
    weights = np.array([1 << 32 * word for word in range(words)], object)
    modulus = 1 << 32 * words
    blinded = np.array(parts, object)
    for first, second in combinations(session.owners, 2):
        if session.me in (first, second):
            stream = Stream(session.joint_seed(among=(first, second)))
            amounts = stream.array((len(parts), words), np.uint32).astype(object) @ weights
            blinded += amounts if session.me == first else -amounts
    digits = blinded[:, None] % modulus // weights % 2**32
    wrapped = sum_for_all(session, digits, label).astype(object) @ weights
    return [(total + modulus // 2) % modulus - modulus // 2 for total in wrapped]
