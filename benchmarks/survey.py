"""Every job, through Python and the command line: small, usual, ten times usual, and odd shapes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

import ppdm
from benchmarks.commands import time_command
from benchmarks.inputs import by_columns, by_rows, categories, numbers, real
from benchmarks.parties import call, time_call


@dataclass
class Case:
    job: str
    shape: str
    tables: Callable[[], list[pd.DataFrame]]
    settings: dict = field(default_factory=dict)
    asker: dict = field(default_factory=dict)
    trust: str = "none"

    @property
    def name(self):
        return f"`{self.job}`, {self.shape}" + (f", `{self.trust}`" if self.trust != "none" else "")

    def in_python(self, tables, far=False):
        job = getattr(ppdm, self.job)
        calls = [partial(call, job, table, self.settings) for table in tables]
        calls[0] = partial(call, job, tables[0], self.settings | self.asker)
        return time_call(calls, self.trust, far, repeat=1 if far else 2)[1]

    def as_command(self, tables, folder):
        def saved(name, value):
            if not isinstance(value, pd.DataFrame):
                return value
            value.to_csv(path := folder / f"{name}.csv", index=False)
            return path

        arguments = [saved(f"owner{index}", table) for index, table in enumerate(tables)]
        for name, value in (self.settings | self.asker | {"trust": self.trust}).items():
            flag = {"k": "-k", "rows": "--row"}.get(name, f"--{name}")
            for each in value if isinstance(value, list) else [value]:
                arguments += [flag, saved(name, each)]
        return time_command(self.job, *arguments)


LABEL = {"target": "label"}
JOINED = {"target": "label", "id": "id"}


def _rows(make, rows, owners=2, **shape):
    return lambda: by_rows(make(rows, **shape), owners)


def _columns(rows, owners=2):
    return lambda: by_columns(numbers(rows), owners)


def _ids(rows, owners=2):
    starts = [owner * rows // 10 for owner in range(owners)]
    return lambda: [pd.DataFrame({"id": [f"p{at + n}" for n in range(rows)]}) for at in starts]


def _vectors(rows):
    return lambda: [numbers(rows, 1)[["x0"]] for _ in range(2)]


def generated():
    queries = {"queries": numbers(10).drop(columns="label")}
    for rows in 1000, 10**6, 10**7:
        yield Case("dot", f"{rows:,} entries of 8 bits", _vectors(rows))
    for rows in 1000, 10**6:
        yield Case("sum", f"{rows:,} x 16", _rows(numbers, rows), {"ignore": ["label"]})
    for rows in 200, 10_000, 100_000:
        yield Case("reduct", f"{rows:,} x 10", _rows(categories, rows), LABEL)
    yield Case("reduct", "10,000 x 10, skewed", _rows(categories, 10_000, skew=2), LABEL)
    yield Case("reduct", "2,000 x 200", _rows(categories, 2000, columns=200), LABEL)
    many = _rows(categories, 10_000, levels=500, classes=20)
    yield Case("reduct", "10,000 x 10, 500 levels, 20 classes", many, LABEL)
    yield Case("reduct", "10,000 x 16 numbers", _rows(numbers, 10_000), LABEL)
    yield Case("reduct", "50,000 + 200 rows", lambda: [categories(50_000), categories(200)], LABEL)
    for owners in 3, 7:
        yield Case(
            "reduct", f"10,000 x 10, {owners} owners", _rows(categories, 10_000, owners), LABEL
        )
    for job in "bayes", "rules":
        for rows in 200, 50_000, 500_000:
            yield Case(job, f"{rows:,} x 16 numbers", _rows(numbers, rows), LABEL)
    yield Case("bayes", "50,000 x 10, 500 levels", _rows(categories, 50_000, levels=500), LABEL)
    yield Case("bayes", "50,000 x 16, 7 owners", _rows(numbers, 50_000, 7), LABEL)
    for rows in 200, 10_000, 100_000:
        yield Case("knn", f"10 of {rows:,} x 16", _rows(numbers, rows), LABEL, queries)
    for owners in 3, 7:
        yield Case(
            "knn", f"10 of 10,000, {owners} owners", _rows(numbers, 10_000, owners), LABEL, queries
        )
    for rows in 200, 10_000, 100_000:
        by_column = {"target": "label", "split": "columns"}
        yield Case("knn", f"10 of {rows:,}, columns split", _columns(rows), by_column, queries)
        yield Case("nearest", f"1 of {rows:,}", _nearest(rows), {"id": ["id"]}, {"rows": [0]})
    for rows in 1000, 10**5, 10**6:
        yield Case("align", f"{rows:,} a side", _ids(rows), {"id": "id"})
    for owners in 3, 7:
        yield Case("align", f"100,000, {owners} owners", _ids(10**5, owners), {"id": "id"})
    for rows in 200, 5000, 50_000:
        yield Case("boost", f"{rows:,} x 16", _columns(rows), JOINED)
    yield Case("boost", "50,000 x 16", _columns(50_000), JOINED, trust="dealer")
    for owners in 3, 7:
        yield Case(
            "boost",
            f"1,000 x 16, {owners} owners, 10 rounds",
            _columns(1000, owners),
            JOINED | {"rounds": 10},
        )


def _nearest(rows):
    return lambda: by_columns(numbers(rows).drop(columns="label"))


def on_real_tables():
    if (mushroom := real("mushroom.csv")) is None:
        return
    target = {"target": "class"}
    for trust in "none", "dealer", "trusted":
        yield Case("reduct", "mushroom", partial(by_rows, mushroom), target, trust=trust)
    for trust in "none", "dealer":
        yield Case(
            "reduct", "mushroom, 7 owners", partial(by_rows, mushroom, 7), target, trust=trust
        )
    adult = real("adult.csv.gz")
    words = adult.loc[:, ~adult.iloc[0].str.isdigit()]
    yield Case("reduct", "adult's categories", partial(by_rows, words), {"target": "income"})
    yield Case("rules", "adult", partial(by_rows, adult), {"target": "income"})
    nhanes = partial(by_rows, real("nhanes_blood_pressure.csv"))
    yield Case("rules", "NHANES", nhanes, {"target": "diabetes", "ignore": ["id"]})
    yield Case(
        "boost", "diabetes", partial(by_columns, real("pima_diabetes.csv")), target | {"id": "id"}
    )
    soil = real("satellite.csv")
    soil["class"] = soil["class"] == "damp_grey_soil"
    yield Case("boost", "satellite damp soil", partial(by_columns, soil), target | {"id": "id"})


BETWEEN_CITIES = (
    "`dot`, 1,000,000 entries of 8 bits",
    "`sum`, 1,000 x 16",
    "`reduct`, mushroom",
    "`reduct`, mushroom, `dealer`",
    "`bayes`, 50,000 x 16 numbers",
    "`rules`, adult",
    "`knn`, 10 of 10,000 x 16",
    "`knn`, 10 of 10,000, columns split",
    "`nearest`, 1 of 10,000",
    "`align`, 1,000,000 a side",
    "`boost`, diabetes",
)
"""The cases that also run through the slow relay."""
