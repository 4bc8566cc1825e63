"""Tables as lists of dictionaries for the oracle, and as columns for the jobs."""

import csv
import json
from fractions import Fraction


def columns(rows, names=None):
    return {name: [row[name] for row in rows] for name in names or rows[0]}


def read(path):
    with open(path, encoding="utf-8", newline="") as file:
        return [{name: _value(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


def listed(table):
    """A table as the vector files write it."""
    return [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))


def without(rows, *names):
    return [{name: row[name] for name in row if name not in names} for row in rows]


SCHEMAS = {
    "pair": ["a", "a"],
    "composite": ["ab", "ab"],
    "chain": ["a", "ab", "bc", "c"],
    "star": ["a", "a", "a"],
    "hub": ["abc", "a", "b", "c"],
    "cycle": ["ab", "bc", "ac"],
    "cycle with tails": ["d", "abd", "bc", "ace"],
    "square": ["ab", "bc", "cd", "ad"],
}


def random_sites(rng, schema, rows=6):
    """Many-to-many tables with some dangling keys. Site i has a column vi of its own."""
    return [
        [
            {
                **{key: rng.choice([0, 0, 1, 1, 2 + site % 2]) if row else 0 for key in keys},
                f"v{site}": rng.randint(-4, 4),
            }
            for row in range(rows)
        ]
        for site, keys in enumerate(SCHEMAS[schema])
    ]


def _value(cell):
    try:
        return Fraction(cell) if "." in cell else int(cell)
    except ValueError:
        return cell
