"""Which site has which columns, and so what joins them."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from ppdm.crypto.digests import Keys, digest
from ppdm.errors import InputError
from ppdm.neighbors.cells import Spelling, names_of
from ppdm.net.jobs import Opening, Party
from ppdm.net.session import Session
from ppdm.tables import arrays
from ppdm.tables.table import Table
from ppdm.tables.values import fold

SCHEMA_OPENING = Opening("columns", to="all owners", what="each site's column names")


@dataclass(frozen=True)
class Key:
    """The columns that exactly these sites share. They join as one."""

    names: tuple[str, ...]
    holders: tuple[Party, ...]


@dataclass(frozen=True)
class Schema:
    """Names are folded, and keys are known by their position in `keys`."""

    holders: dict[str, tuple[Party, ...]]
    sites: tuple[Party, ...]
    keys: tuple[Key, ...]
    asked: tuple[str, ...]
    """The columns of the queries."""

    def keys_of(self, site: Party) -> tuple[int, ...]:
        return tuple(number for number, key in enumerate(self.keys) if site in key.holders)

    def measured(self, names: Iterable[str], ids: Collection[str]) -> list[str]:
        """These names without `ids`. It says so if one of them looks like a join's identifier."""
        kept = [name for name in names if name not in ids]
        shared = [name for name in kept if len(self.holders.get(name, ())) > 1]
        if suspects := [name for name in shared if name.endswith("id")]:
            logging.getLogger("ppdm").warning(
                "Distances include %s. Name with --id the columns that should only join.",
                ", ".join(suspects),
            )
        return kept

    def require(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self.holders:
                raise InputError(
                    f"No site has a column {name!r}.",
                    hint="Check its spelling, or ignore it if it is a column of the queries.",
                )

    def assign(self, features: Sequence[str], busy: Party) -> dict[Party, list[str]]:
        """Give each feature to one holder, so that it counts once. Fewer sites compare faster."""
        given: dict[Party, list[str]] = {busy: []}
        for name in sorted(features, key=lambda name: len(self.holders[name])):
            holders = self.holders[name]
            site = next((site for site in given if site in holders), holders[0])
            given.setdefault(site, []).append(name)
        return given


class _Names(msgspec.Struct):
    kept: list[str]
    asked: list[str]
    not_found: list[str]
    """Names that this owner was told to ignore, and does not have."""


def without(table: Table, ignore: Sequence[str]) -> Table:
    """Drop those of these columns that the table has; other sites may have the rest."""
    return table.drop(name for name in names_of(ignore) if table.has(name))


def agree_schema(
    session: Session, table: Table | None, queries: Table | None, ignore: Sequence[str]
) -> Schema:
    """Tell each other the names of the columns that are not ignored, and find the keys."""
    ignored = names_of(ignore)
    own, asked = ([] if t is None else [fold(name) for name in t.names] for t in (table, queries))
    mine = _Names(
        [name for name in own if name not in ignored],
        [name for name in asked if name not in ignored],
        [name for name in ignored if name not in own + asked],
    )
    stated = session.announce("columns", mine, _Names, limit=1 << 24)
    if doubtful := {name for said in stated.values() for name in said.not_found}:
        dropped = sorted(doubtful.intersection(ignored, own + asked))
        found = session.announce("columns", dropped, list[str]).values()
        if unknown := sorted(doubtful.difference(*found)):
            raise InputError(
                f"No site that ignores {unknown[0]!r} has such a column.",
                hint="Check its spelling. A column is ignored by the site that holds it.",
            )

    holders: dict[str, tuple[Party, ...]] = {}
    for site, said in stated.items():
        for name in said.kept:
            holders[name] = (*holders.get(name, ()), site)
    keys = tuple(
        Key(tuple(name for name in holders if holders[name] == sharing), sharing)
        for sharing in dict.fromkeys(holders.values())
        if len(sharing) > 1
    )
    sites = tuple(site for site, said in stated.items() if said.kept)
    _check_connected(sites, keys)
    return Schema(holders, sites, keys, tuple(n for said in stated.values() for n in said.asked))


def key_digests(
    table: Table, key: Key, measured: Collection[str], spelling: Spelling, salt: bytes
) -> tuple[Keys, NDArray[np.bool_]]:
    """Each row's value of a key, and whether it has one: a missing value joins nothing.

    Columns that are `measured` match as values (1.50 is 1.5), the others as identifiers.
    """
    total, present = np.zeros((table.rows, 2), np.uint64), np.ones(table.rows, np.bool_)
    for position, name in enumerate(key.names):
        own_salt = salt + position.to_bytes(4)
        if name in measured or spelling.declared[name].synonyms:
            total += spelling.digests(table, name, own_salt)
        else:
            total += digest(pc.coalesce(table.identifiers(name), arrays.scalar("")), own_salt)
        present &= ~table.missing(name)
    return total, present


def _check_connected(sites: Sequence[Party], keys: Sequence[Key]) -> None:
    reached = set(sites[:1])
    for _ in sites:
        reached.update(*(key.holders for key in keys if not reached.isdisjoint(key.holders)))
    if apart := [site for site in sites if site not in reached]:
        raise InputError(
            f"No column joins the table of {' or '.join(apart)} to that of {sites[0]}.",
            hint="Tables join on the columns whose names they share: give the identifier the "
            "same name at each site.",
        )
