"""Boosting on the pooled table, in plain integers.

A table is a list of columns, in owner order. A column is a float array (NaN is missing) or an
array of strings. A stump is (column, test, value, fill); it is +1 on the rows that pass its test.
"""

from collections import Counter
from math import ceil

import numpy as np

UNIT = 64
ALWAYS = (None, "always", None, None)


def number_stumps(place, column):
    known = np.sort(column[~np.isnan(column)])
    apart = len(column) - len(known) >= 10 or not len(known)
    fill = -np.inf if apart else known[len(known) // 2]
    rest = np.sort(np.where(np.isnan(column), fill, column))
    cuts = []
    while len(cuts) < 15:
        values, counts = np.unique(rest, return_counts=True)
        below = np.cumsum(counts)
        allowed = (below >= 10) & (len(rest) - below >= 10)
        if not allowed.any():
            break
        full = allowed & ((below >= ceil(len(rest) / (16 - len(cuts)))) | (values == -np.inf))
        cuts.append(values[full][0] if full.any() else values[allowed][-1])
        rest = rest[rest > cuts[-1]]
    return [(place, "at most", cut, fill) for cut in cuts]


def category_stumps(place, column):
    counts = Counter(column.tolist())
    usable = [level for level, count in counts.items() if 10 <= count <= len(column) - 10]
    usable.sort(key=lambda level: (-counts[level], level))
    return [(place, "is", level, None) for level in usable[:15]]


def all_stumps(table):
    stumps = [ALWAYS]
    for place, column in enumerate(table):
        stumps += (number_stumps if column.dtype.kind == "f" else category_stumps)(place, column)
    return stumps


def signs(stump, table):
    place, test, value, fill = stump
    if test == "always":
        return np.ones(len(table[0]), dtype=np.int64)
    column = table[place]
    passed = column == value if test == "is" else np.where(np.isnan(column), fill, column) <= value
    return np.where(passed, 1, -1)


def boost(table, y, rounds=50, product_terms=True):
    """Return a (term, step, stump, sign) per round, for labels y of +1 and -1."""
    stumps = all_stumps(table)
    h = np.array([signs(stump, table) for stump in stumps], dtype=np.float32)
    n = len(y)
    terms, steps, history = [], [], []
    for _ in range(rounds):
        score = sum(c * t for c, t in zip(steps, terms, strict=True))
        e = y * np.maximum(0, UNIT - y * score)
        recent = range(len(terms))[::-1][:3] if product_terms else []
        options = []
        for term in len(terms), *recent:
            t, c = (terms[term], steps[term]) if term < len(terms) else (1, 0)
            target = e * t + c
            assert abs(target).sum() < 2**24  # So float32, which is fast, is also exact.
            sums = h @ target.astype(np.float32)
            best = int(np.argmax(abs(sums)))
            g, u = int(abs(sums[best])), int((e * t).sum())
            gain = g**2 + u**2 - (u + c * n) ** 2 if term < len(terms) else 8 * g**2
            options.append((gain, term, t, best, -1 if sums[best] < 0 else 1, g))
        _, term, t, best, sign, g = max(options, key=lambda option: option[0])
        step = min(127, (2 * g + n) // (2 * n))
        terms[term : term + 1] = [t * sign * signs(stumps[best], table)]
        steps[term : term + 1] = [step]
        history.append((term, step, stumps[best], sign))
    return history


def score(history, table):
    terms, steps = {}, {}
    for term, step, stump, sign in history:
        terms[term] = terms.get(term, 1) * sign * signs(stump, table)
        steps[term] = step
    return sum(steps[term] * terms[term] for term in terms)


def train(table, labels, **settings):
    """Return the sorted classes, and a history per class (for two classes, of the second)."""
    classes = np.unique(labels)
    modelled = classes[1:] if len(classes) == 2 else classes
    return classes, [boost(table, np.where(labels == c, 1, -1), **settings) for c in modelled]


def scores(histories, table):
    return np.column_stack([score(history, table) for history in histories])


def predict(classes, histories, table):
    each = scores(histories, table)
    return classes[(each[:, 0] > 0).astype(int) if len(classes) == 2 else each.argmax(axis=1)]
