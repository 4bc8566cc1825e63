"""From the owners' columns to common attributes: kinds agreed, identifiers out, numbers cut."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ppdm.errors import GuardError, InputError
from ppdm.net.jobs import MIN_ROWS, Party
from ppdm.net.runs import Run
from ppdm.net.session import Session
from ppdm.protocols.agreement import AGREEMENT_OPENINGS, Agreed, agree
from ppdm.protocols.columns import Column, Declarations, read_columns, stated
from ppdm.protocols.declarations import listed
from ppdm.rough_sets.cuts import CUT_OPENINGS, Distribution, bin_codes, bin_labels, find_cuts
from ppdm.tables.reading import TableLike, read_table
from ppdm.tables.table import Table
from ppdm.tables.values import MISSING

PREPARATION_OPENINGS = (*AGREEMENT_OPENINGS, *CUT_OPENINGS)


@dataclass(frozen=True)
class Survey:
    """One's own table, checked and counted before anyone is contacted."""

    table: Table
    columns: dict[str, Column]

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    @property
    def settings(self) -> dict[str, Any]:
        """What every owner must state alike."""
        return stated(self.columns)


@dataclass(frozen=True)
class Attribute:
    """A column as categories: its own values, or the bins between common cut points."""

    column: Column
    cuts: list[float] | None
    bounds: dict[Party, int]
    """Public: how many of the levels can occur at each owner."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def synonyms(self) -> Mapping[str, str]:
        return self.column.declared.synonyms

    @property
    def levels(self) -> list[str]:
        """Names that mean the same at every owner. A cut column lists all its bins."""
        return self.column.levels if self.cuts is None else [*bin_labels(self.cuts), MISSING]

    @property
    def spellings(self) -> list[str]:
        return self.column.spellings if self.cuts is None else self.levels

    def codes(self, table: Table) -> NDArray[np.int32]:
        """The level of each row of the surveyed table, or of a part of it."""
        codes = self.column.codes(table)
        return codes if self.cuts is None else bin_codes(self.column.floats(), self.cuts)[codes]


@dataclass(frozen=True)
class Prepared:
    """One's own decision table. The conditions are in the first owner's column order."""

    table: Table
    conditions: list[Attribute]
    decision: Attribute
    left_out: list[str]
    rows: dict[Party, int]

    @property
    def cuts(self) -> dict[str, list[float]]:
        attributes = [*self.conditions, self.decision]
        return {each.name: each.cuts for each in attributes if each.cuts is not None}


def survey(
    session: Session,
    table: TableLike,
    *,
    target: str,
    ignore: Sequence[str] = (),
    columns: Declarations | None = None,
    accept: Sequence[str] = (),
    include: Sequence[str] = (),
    case_sensitive: bool = False,
    min_rows: int = MIN_ROWS,
) -> Survey:
    """Check one's own decision table. Nothing is sent."""
    whole = read_table(table)
    target = whole.find(target)
    mine = whole.drop(listed(ignore))
    if not mine.has(target):
        raise InputError(f"The target {target!r} is also ignored.", hint="Do not ignore it.")
    if len(mine.names) == 1:
        raise InputError(
            f"The table has no column besides the target {target!r}.",
            hint="Check the file and the ignored columns.",
        )
    if mine.rows == 0:
        raise InputError("The table has no rows.", hint="Check the file or query.")
    if session.peers and mine.rows < min_rows:
        raise GuardError(
            f"Your table has fewer than {min_rows} rows, so the result could give them away.",
            hint="Use a larger table, or lower --min-rows.",
        )
    found = read_columns(
        session,
        mine,
        target=target,
        columns=columns,
        accept=accept,
        include=include,
        case_sensitive=case_sensitive,
    )
    return Survey(mine, found)


def prepare(session: Session, run: Run, mine: Survey) -> Prepared:
    """Turn the owners' columns into common attributes, inside a running job.

    Learns:  Everyone learns `PREPARATION_OPENINGS`.
    Assumes: Parties follow the protocol, and the job has compared `mine.settings`.
    Costs:   Those of `agree`, and of `find_cuts` if a column has many numbers.
    """
    agreed = agree(session, run, mine.columns)
    left_out = [each.column.name for each in agreed if each.kind == "identifier"]
    numeric = [
        each.column
        for each in agreed
        if each.kind == "many numbers" and each.column.declared.cuts is None
    ]
    values = [Distribution(each.floats(), each.counts, each.places()) for each in numeric]
    found = find_cuts(session, values, sum(run.rows.values()))
    cuts = {column.name: points for column, points in zip(numeric, found, strict=True)}
    if uncut := [repr(name) for name, points in cuts.items() if not points]:
        raise InputError(
            f"The numbers in column {', '.join(uncut)} are too large, small or close to be cut.",
            hint="Rescale them, declare cuts, or --ignore the column.",
        )
    attributes = [
        _attribute(each, cuts.get(each.column.name, each.column.declared.cuts))
        for each in agreed
        if each.kind != "identifier"
    ]
    conditions = [each for each in attributes if not each.column.is_target]
    [decision] = (each for each in attributes if each.column.is_target)
    if not conditions:
        raise InputError(
            f"Besides the target there are only identifiers: {', '.join(map(repr, left_out))}.",
            hint="To use such a column anyway, all owners add --include COLUMN.",
        )
    return Prepared(mine.table, conditions, decision, left_out, dict(run.rows))


def _attribute(agreed: Agreed, cuts: Sequence[float] | None) -> Attribute:
    if cuts is None:
        return Attribute(agreed.column, None, agreed.bounds)
    bounds = {owner: min(bound, len(cuts) + 2) for owner, bound in agreed.bounds.items()}
    return Attribute(agreed.column, list(cuts), bounds)
