"""Three made-up hospitals add up their wards' beds, admissions and costs.
Each learns the totals, and no other hospital's part in them."""

import random
from pathlib import Path

WARDS = {"north.csv": 12, "south.csv": 20, "west.csv": 15}


def prepare(folder: Path) -> list[str]:
    for name, wards in WARDS.items():
        rows = [
            f"{random.randint(8, 40)},{random.randint(100, 900)},{random.uniform(1e5, 9e5):.2f}"
            for _ in range(wards)
        ]
        (folder / name).write_text("\n".join(["beds,admissions,cost", *rows]))
    return ["sum", *WARDS]
