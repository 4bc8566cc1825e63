"""What each owner states before a job, and how differences are named."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from ppdm.errors import InputError, MismatchError
from ppdm.net.jobs import Party, TrustMode
from ppdm.net.messages import to_builtin

_NAMES_SHOWN = 8


class Proposal(msgspec.Struct, frozen=True):
    """An owner consents to a job by stating it. All of this is public, but for `seed`."""

    version: str
    trust: TrustMode
    job: str
    settings: dict[str, Any]
    rows: Annotated[int, msgspec.Meta(ge=0)]
    columns: dict[str, str]  # The owner's spelling of each canonical name.
    seed: bytes = b""  # The sender's half of a seed that only it and the recipient know.
    ignored: dict[str, str] = {}
    """Only in a rehearsal or simulation: for each name to ignore, "" or why it was not found."""


def plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings or notes as JSON holds them, so that all parties compare and sign the same."""
    result = {}
    for name, value in values.items():
        try:
            text = msgspec.json.encode(value, enc_hook=to_builtin, order="deterministic")
            result[name] = msgspec.json.decode(text)
            msgspec.msgpack.encode(result[name])
        except (NotImplementedError, OverflowError, TypeError, ValueError):
            raise InputError(
                f"The value of {name} cannot be stated to the other parties.",
                hint="Use text, a number below 2^63, or a list of them.",
            ) from None
    return dict(sorted(result.items()))


def compare(proposals: Mapping[Party, Proposal]) -> None:
    """Raise at the first kind of difference. Every party reaches the same verdict."""
    (first, ours), *others = proposals.items()
    for field, noun in (("version", "ppdm version"), ("job", "job"), ("trust", "trust mode")):
        require_same(noun, {party: getattr(stated, field) for party, stated in proposals.items()})
    for name in sorted({name for stated in proposals.values() for name in stated.settings}):
        values = {party: stated.settings.get(name) for party, stated in proposals.items()}
        require_same(f"setting {name}", values)
    ignored = [pair for stated in proposals.values() for pair in stated.ignored.items()]
    for name, problem in ignored:
        if (name, "") not in ignored:
            raise InputError(problem)
    for other, theirs in others:
        here, there = ours.columns, theirs.columns
        lacks = [
            f"{party} lacks {_listed(missing)}"
            for party, missing in (
                (other, [name for key, name in here.items() if key not in there]),
                (first, [name for key, name in there.items() if key not in here]),
            )
            if missing
        ]
        if lacks:
            raise MismatchError(
                f"The columns of {first} and {other} differ: {'; '.join(lacks)}.",
                hint="Rename those columns, or leave them out with --ignore.",
            )


def require_same(noun: str, values: Mapping[Party, object]) -> None:
    """Raise unless all parties stated the same value."""
    first, *rest = values.values()
    if any(value != first for value in rest):
        stated = ", ".join(f"{party} has {value!r}" for party, value in values.items())
        raise MismatchError(
            f"The {noun} differs: {stated}.", hint="Agree on one, and run the job again."
        )


def by_canonical_name(columns: Sequence[str] | None) -> dict[str, str]:
    """Columns as a proposal states them."""
    if columns is None:
        return {}
    from ppdm.tables.values import fold  # Loads pyarrow, which a third party never needs.

    return {fold(name): name for name in columns}


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, names[:_NAMES_SHOWN])) + more
