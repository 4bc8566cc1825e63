"""Rough-set definitions on pooled plaintext rows (dicts), as the textbook states them."""

from collections import Counter
from fractions import Fraction
from itertools import combinations


def blocks(rows, columns):
    return Counter(tuple(row[name] for name in columns) for row in rows)


def pairs(rows, columns):
    return sum(size * size for size in blocks(rows, columns).values())


def conflicts(rows, columns, decision):
    """Ordered pairs of rows that agree on `columns` and differ in `decision`."""
    return pairs(rows, columns) - pairs(rows, [*columns, decision])


def sufficiency(rows, conditions, decision, tolerance):
    fewest, most = conflicts(rows, conditions, decision), conflicts(rows, [], decision)
    allowed = fewest + Fraction(str(tolerance)) * (most - fewest)
    return lambda columns: conflicts(rows, columns, decision) <= allowed


def without(columns, name):
    return [other for other in columns if other != name]


def greedy(rows, conditions, decision, tolerance=0):
    suffices = sufficiency(rows, conditions, decision, tolerance)
    core = [name for name in conditions if not suffices(without(conditions, name))]
    chosen, added, pruned = list(core), [], []
    while not suffices(chosen):
        best = min(
            (name for name in conditions if name not in chosen),
            key=lambda name: (
                conflicts(rows, [*chosen, name], decision),
                len(blocks(rows, [*chosen, name])),
            ),
        )
        chosen.append(best)
        added.append(best)
    for name in conditions:
        if name in added and suffices(without(chosen, name)):
            chosen.remove(name)
            pruned.append(name)
    reduct = [name for name in conditions if name in chosen]
    return {"core": core, "added": added, "pruned": pruned, "reduct": reduct}


def all_reducts(rows, conditions, decision, tolerance=0):
    suffices = sufficiency(rows, conditions, decision, tolerance)
    return [
        list(subset)
        for size in range(len(conditions) + 1)
        for subset in combinations(conditions, size)
        if suffices(subset) and not any(suffices(without(subset, name)) for name in subset)
    ]


def binned(value, cuts):
    """The number of cut points below a value; None stays None."""
    return None if value is None else sum(cut < value for cut in cuts)
