"""Small tables for the cluster tests, and ways to cut them up."""

import numpy as np
import pandas as pd


def patients(seed, rows=300):
    """Columns of each kind: an identifier, text, few numbers and many, and a class."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"p{n}" for n in random.permutation(2 * rows)[:rows]],
            "town": random.choice([f"Town {n}" for n in range(30)], rows),
            "sex": random.choice(["F", "m", "f "], rows),
            "grade": random.integers(1, 5, rows),
            "weight": random.normal(70, 12, rows).round(1),
        }
    )
    ill = (frame.grade > 2) ^ (frame.town.str.len() > 6) ^ (random.random(rows) < 0.02)
    return frame.assign(ill=np.where(ill, "Yes", "No"))


def folder_of(frame, path, files=4):
    path.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), files)):
        frame.iloc[rows].to_parquet(path / f"part-{number:02}.parquet")
    return path


def answer(result):
    """A result without its receipt, in a form that can be compared."""
    fields = {name: value for name, value in vars(result).items() if name != "receipt"}
    if "table" in fields:
        fields["table"] = result.ids
    return fields
