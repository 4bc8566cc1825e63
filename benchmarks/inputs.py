"""Tables to time the jobs on: generated ones of many shapes, and real ones where present."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

_REAL = Path(os.environ.get("PPDM_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_random = np.random.default_rng(0)  # Only the made-up data is seeded, so that runs compare.


def real(name):
    """A table of the UCI repository, or None where the real tables are absent."""
    path = _REAL / name
    return pd.read_csv(path, dtype=str, keep_default_na=False) if path.exists() else None


def categories(rows, columns=10, levels=6, skew=0.0, classes=2):
    """The first three columns decide the class. With `skew`, level i is 1 / i**skew as common."""
    weights = 1 / np.arange(1, levels + 1) ** skew
    codes = _random.choice(levels, (rows, columns), p=weights / weights.sum())
    names = np.array([f"v{level}" for level in range(max(levels, classes))])
    table = pd.DataFrame(names[codes]).add_prefix("x")
    return table.assign(label=names[codes[:, :3] @ [1, 3, 5] // 2 % classes])


def numbers(rows, columns=16):
    """Bytes, and a class that follows the first and the last of them."""
    table = pd.DataFrame(_random.integers(0, 256, (rows, columns))).add_prefix("x")
    score = table.iloc[:, 0] + table.iloc[:, -1] + _random.normal(0, 40, rows)
    return table.assign(label=np.where(score > 255, "high", "low"))


def people(rows):
    """Records of which about one in twenty repeats another's keys."""
    who = _random.integers(0, 10 * rows, rows)
    names = [f"name{number % 9973}" for number in who]
    return pd.DataFrame({"id": who, "name": names, "born": who % 20011, "sbp": 100 + who % 80})


def readings(rows):
    return pd.DataFrame(
        {
            "id": [f"p{number}" for number in np.arange(rows) // 20],
            "time": np.datetime64("2024-01-01") + np.arange(rows) % 20,
            "sbp": _random.normal(120, 15, rows).round().astype(int),
            "dbp": _random.normal(75, 8, rows).round().astype(int),
        }
    )


def by_rows(table, owners=2):
    return [table[owner::owners] for owner in range(owners)]


def by_columns(table, owners=2):
    """Every owner gets an `id`; the first gets the last column, which is the label."""
    ids = [f"p{number}" for number in range(len(table))]
    return [table[table.columns[::-1][owner::owners]].assign(id=ids) for owner in range(owners)]
