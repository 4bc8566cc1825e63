"""Demonstrations of leaks: how much of a made-up secret one party can work out from what it gets.

Each runs real jobs in this process on fresh random data, first unguarded and then under ppdm's
defaults. Alice is the curious party and Bob the one with the secret.
"""

from functools import partial
from importlib import import_module

from ppdm.audit.checks import Check, Task

# Module and function, slowest first. Modules load in the process that runs them.
_DEMONSTRATIONS = (
    ("weights", "labels_from_weights"),
    ("distances", "rows_from_distances"),
    ("replies", "column_from_replies"),
    ("products", "vector_from_repeated_products"),
    ("reducts", "record_from_crafted_reduct"),
    ("counts", "person_from_near_repeat"),
    ("counts", "counts_from_pooled_model"),
    ("products", "vector_from_single_probe"),
    ("tokens", "readings_from_frequencies"),
    ("tokens", "identifiers_from_hashes"),
)


def checks(thorough: bool) -> list[Task]:
    """All demonstrations. `thorough` makes each secret about three times as large."""
    return [partial(_run, *each, 3 if thorough else 1) for each in _DEMONSTRATIONS]


def _run(module: str, function: str, scale: int) -> Check:
    check: Check = getattr(import_module(f"{__name__}.{module}"), function)(scale)
    return check
