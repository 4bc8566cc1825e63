"""What a job declares about itself: its name, and everything that it may open."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_args

from ppdm.errors import InputError

Party = str
Products = Literal["auto", "paillier", "ot"]
TrustMode = Literal["none", "dealer", "trusted"]

MIN_COUNT = 3
MIN_ROWS = 10

# The names of simulated and rehearsed parties. There are never more owners than these.
OWNER_NAMES = ("alice", "bob", "carol", "dave", "erin", "frank", "grace", "heidi", "ivan", "judy")
THIRD_PARTY_NAME = "trent"

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Opening:
    """One disclosure, in words for people. `when` names a non-default setting that causes it."""

    label: str
    to: str
    what: str
    when: str = ""


@dataclass(frozen=True)
class Job:
    """A job's promise. The session, receipts, `ppdm check` and the audit all draw on it.

    `asker_only` names the keyword arguments that a simulation gives to the first owner alone.
    `cost(rows, columns, owners)` is a rough count of the bytes sent.
    """

    name: str
    summary: str
    opens: tuple[Opening, ...]
    hidden: str
    gives_away: str = ""
    asker_only: tuple[str, ...] = ()
    cost: Callable[[int, int, int], int] | None = None


JOBS: dict[str, Job] = {}
_IMPLEMENTED: dict[Callable[..., Any], Job] = {}


def implements(job: Job) -> Callable[[_Function], _Function]:
    """Register the decorated function as the one that runs `job`."""

    def register(function: _Function) -> _Function:
        JOBS[job.name] = _IMPLEMENTED[function] = job
        return function

    return register


def job_of(function: Callable[..., Any]) -> Job | None:
    """The job that `function` implements, if it was registered."""
    return _IMPLEMENTED.get(function)


def check_trust(trust: str) -> None:
    """Refuse a word that is not a trust mode."""
    if trust not in get_args(TrustMode):
        raise InputError(f"There is no trust mode {trust!r}.", hint="Use none, dealer or trusted.")


def stand_in_names(owners: int, trust: TrustMode) -> tuple[tuple[Party, ...], Party | None]:
    """The owners and the third party of a simulation or rehearsal."""
    check_trust(trust)
    if not 1 <= owners <= len(OWNER_NAMES):
        raise InputError(
            f"A job takes up to {len(OWNER_NAMES)} owners, and {owners} were given.",
            hint="Give one input for each owner.",
        )
    return OWNER_NAMES[:owners], None if trust == "none" else THIRD_PARTY_NAME
