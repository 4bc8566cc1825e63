"""Nearest neighbours by their definitions, on tables that are lists of dictionaries."""

from collections import Counter


def join(*tables):
    """The natural join. Each row remembers, under None, its row of the first table."""
    joined = [{**row, None: number} for number, row in enumerate(tables[0])]
    for table in tables[1:]:
        if not joined:
            break
        shared = [name for name in table[0] if name in joined[0]]
        index = {}
        for row in table:
            index.setdefault(tuple(row[name] for name in shared), []).append(row)
        joined = [
            {**left, **right}
            for left in joined
            for right in index.get(tuple(left[name] for name in shared), [])
        ]
    return joined


def squared_distance(a, b, features):
    return sum(a[f] != b[f] if isinstance(a[f], str) else (a[f] - b[f]) ** 2 for f in features)


def neighbours(rows, query, target, k):
    """The k least (squared distance, class), over the columns of the query."""
    return sorted((squared_distance(row, query, query), row[target]) for row in rows)[:k]


def classify(rows, query, target, k):
    votes = Counter(label for _, label in neighbours(rows, query, target, k))
    return min(votes, key=lambda label: (-votes[label], label))


def nearest_rows(tables, row, k, skip=()):
    """The k least (squared distance, row of the first table), over all pairs of extensions."""
    joined = join(*tables)
    features = {name for table in tables for name in table[0]} - set(skip)
    best = {}
    for a in (a for a in joined if a[None] == row):
        for b in (b for b in joined if b[None] != row):
            distance = squared_distance(a, b, features)
            best[b[None]] = min(distance, best.get(b[None], distance))
    return sorted((distance, other) for other, distance in best.items())[:k]
