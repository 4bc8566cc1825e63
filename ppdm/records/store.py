"""A site's store of protected records. Every change is one transaction."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ppdm import files
from ppdm.errors import InputError
from ppdm.records import dendrogram
from ppdm.records.keys import KeyLike, ReadingKey, new_key, pseudonym_text, site_key
from ppdm.records.people import Person, Record, Summary
from ppdm.records.profiles import SHIPPED, Profile, ProfileLike, load_profile
from ppdm.records.vault import BATCH, Site, Vault, compact, is_blank, touch, transaction

if TYPE_CHECKING:
    from ppdm.records.intake import Arrival, Intake
    from ppdm.tables.reading import TableLike


@dataclass
class Change:
    """What a command did: the people and readings it touched, and the people now held."""

    people: int = 0
    readings: int = 0
    repeated: int = 0
    """Rows skipped because the store had already taken them in."""
    held: int = 0
    ignored: list[str] = field(default_factory=list)
    """Columns that the profile does not name, which were not stored."""


@dataclass(frozen=True)
class Members:
    """Everyone in a store, in order of pseudonym."""

    profile: Profile
    pseudonyms: NDArray[np.uint64]
    """Two big-endian words each."""
    leaves: NDArray[np.intp]
    highest: NDArray[np.float64]


class Store:
    """The store at `path`. Nothing is opened, or kept open, outside a method."""

    def __init__(self, path: files.PathLike, key: KeyLike) -> None:
        self.path, self.key = Path(path), key

    def add(self, table: "TableLike", profile: ProfileLike | None = None) -> Change:
        """Take in new readings. The first call creates the store, and the key if there is none."""
        if self._exists():
            return self._import(self._intake(table, profile), _add)
        if profile is None:
            raise InputError(
                f"{self.path} is a new store, so it needs a profile.",
                hint=f"Give --profile: {', '.join(SHIPPED)} or a TOML file.",
            )
        chosen = load_profile(profile)
        intake = _read(table, chosen)
        files.check_output(self.path)
        site_key(self.key, create=True)
        files.check_output(self.path, *([] if isinstance(self.key, ReadingKey) else [self.key]))
        touch(self.path)
        return self._import(intake, _add)

    def update(
        self, table: "TableLike", profile: ProfileLike | None = None, *, replace: bool = False
    ) -> Change:
        """Correct people's readings at the table's times; with `replace`, their whole history."""
        change = self._import(self._intake(table, profile), _replace if replace else _correct)
        compact(self.path)
        return change

    def delete(self, ids: Iterable[object]) -> Change:
        """Remove people and rewrite the file. If one of them is unknown, nobody is removed."""
        with self._open(write=True) as vault:
            wanted = vault.key.pseudonyms(_normalised(ids))
            distinct, found = sorted(set(wanted)), set[bytes]()
            for first in range(0, len(distinct), BATCH):
                for pseudonym, record in vault.get(distinct[first : first + BATCH]).items():
                    vault.site.tally[record.leaf] -= 1
                    found.add(pseudonym)
            if unknown := [at for at, each in enumerate(wanted, 1) if each not in found]:
                raise InputError(
                    f"The store does not hold {len(unknown)} of the identifiers, the first being "
                    f"number {unknown[0]} of those given. Nobody was deleted.",
                    hint=_SPELLING,
                )
            vault.remove(distinct)
            vault.save_site()
        compact(self.path)
        return Change(people=len(distinct), held=sum(vault.site.tally))

    def rotate(self, key: KeyLike) -> None:
        """Move to a new key, which is created if there is none. Every pseudonym changes."""
        with self._open(write=True) as vault:
            vault.rekey(new_key(key, replacing=vault.key))
        self.key = key
        compact(self.path)

    def person(self, id: object) -> Person:
        """One person's record, decrypted, with its gaps filled."""
        with self._open() as vault:
            for pseudonym, record in vault.get(vault.key.pseudonyms(_normalised([id]))).items():
                return record.describe(vault.site.profile, pseudonym_text(pseudonym))
        raise InputError("The store does not hold that identifier.", hint=_SPELLING)

    def dendrogram(self) -> dendrogram.Dendrogram:
        members = self.members()
        return dendrogram.build(members.profile, members.leaves, members.highest)

    def site(self) -> Site:
        """The profile, and the number of people in each leaf."""
        with self._open() as vault:
            return vault.site

    def members(self) -> Members:
        pseudonyms, leaves, highest = bytearray(), [], []
        with self._open() as vault:
            for pseudonym, summary in vault.scan(Summary):
                pseudonyms += pseudonym
                leaves.append(summary.leaf)
                highest += summary.highest
        return Members(
            vault.site.profile,
            np.frombuffer(pseudonyms, ">u8").astype(np.uint64).reshape(-1, 2),
            np.array(leaves, np.intp),
            np.array(highest, np.float64).reshape(-1, len(vault.site.profile.names)),
        )

    def _exists(self) -> bool:
        if not self.path.exists():
            return False
        with transaction(self.path) as database:
            return not is_blank(database)

    @contextmanager
    def _open(self, *, write: bool = False, create: Profile | None = None) -> Iterator[Vault]:
        with transaction(self.path, write=write) as database:
            key = site_key(self.key)
            if create is not None and is_blank(database):
                Vault.create(database, key, create)
            yield Vault(database, self.path, key)

    def _intake(self, table: "TableLike", profile: ProfileLike | None) -> "Intake":
        own = self.site().profile
        given = own if profile is None else load_profile(profile)
        check_bands(own, given, self.path)
        return _read(table, given)

    def _import(self, intake: "Intake", merge: "_Merge") -> Change:
        change, now = Change(ignored=intake.ignored), time.time_ns() // 1000
        with self._open(write=True, create=intake.profile) as vault:
            profile, tally = vault.site.profile, vault.site.tally
            check_bands(profile, intake.profile, self.path)  # Two first imports may race.
            for arrivals in intake.batches(vault.key):
                held, changed = vault.get([arrival.pseudonym for arrival in arrivals]), []
                for arrival in arrivals:
                    record = held.get(arrival.pseudonym) or Record.new(arrival.identifier)
                    if taken := merge(record, arrival, intake):
                        tally[record.leaf] -= record.version > 0
                        record.settle(profile, now)
                        tally[record.leaf] += 1
                        changed.append((arrival.pseudonym, record))
                        change.readings += taken
                vault.put(changed)
                change.people += len(changed)
            if change.people:
                vault.site.profile = intake.profile
                vault.save_site()
        change.repeated, change.held = intake.table.rows - change.readings, sum(tally)
        return change


def check_bands(own: Profile, given: Profile, path: Path) -> None:
    if own.bands != given.bands:
        raise InputError(
            f"{path} has the bands {own.bands}, but the profile has {given.bands}.",
            hint="Leave the profile out, or start another store for it.",
        )


_SPELLING = "Check the spelling: letter case and leading zeros count."

_Merge = Callable[[Record, "Arrival", "Intake"], int]
"""Put a person's rows into their record, and return how many were taken."""


def _add(record: Record, arrival: "Arrival", intake: "Intake") -> int:
    return _take(record, arrival, intake, skip=set(record.seen))


def _correct(record: Record, arrival: "Arrival", intake: "Intake") -> int:
    _require_held(record, arrival, intake)
    recent = {moment for moment, _ in record.recent}
    for row, _, (moment, _) in arrival.rows:
        if moment not in recent:
            merged = any(window.first <= moment <= window.last for window in record.windows)
            raise InputError(
                f"In {intake.table.place(row)}, that person has no reading at that time"
                + (" outside a consolidated window." if merged else "."),
                hint="Use `records add` for a new reading, or --replace with the person's whole "
                "corrected history.",
            )
    corrected = {moment for _, _, (moment, _) in arrival.rows}
    record.recent = [reading for reading in record.recent if reading[0] not in corrected]
    return _overwrite(record, arrival, intake)


def _replace(record: Record, arrival: "Arrival", intake: "Intake") -> int:
    _require_held(record, arrival, intake)
    record.recent, record.windows = [], []
    return _overwrite(record, arrival, intake)


def _overwrite(record: Record, arrival: "Arrival", intake: "Intake") -> int:
    # The old fingerprints stay, so that adding an old file again does not undo the correction.
    taken = _take(record, arrival, intake, skip=set())
    record.seen = list(dict.fromkeys(record.seen))
    return taken


def _take(record: Record, arrival: "Arrival", intake: "Intake", skip: set[int]) -> int:
    before = len(record.recent)
    for row, fingerprint, reading in arrival.rows:
        if fingerprint not in skip:
            skip.add(fingerprint)
            record.seen.append(fingerprint)
            record.recent.append(reading)
            intake.describe(record, row)
    return len(record.recent) - before


def _require_held(record: Record, arrival: "Arrival", intake: "Intake") -> None:
    if not record.version:
        raise InputError(
            f"The store does not hold the person in {intake.table.place(arrival.rows[0][0])}.",
            hint=f"{_SPELLING} Use `records add` for a new person.",
        )


# The table readers are loaded on use: a count needs none of them.
def _read(table: "TableLike", profile: Profile) -> "Intake":
    from ppdm.records.intake import Intake
    from ppdm.tables.reading import read_table

    return Intake(read_table(table), profile)


def _normalised(ids: Iterable[object]) -> list[str]:
    from ppdm.tables.reading import read_table

    given = [ids] if isinstance(ids, str) else list(ids)
    found = read_table({"id": given}).identifiers("id").to_pylist() if given else []
    return [identifier or "" for identifier in found]
