"""The commands that work on one's own data, and the registry's questions about it."""

import shutil
import time
from functools import partial

import pandas as pd

import ppdm
from benchmarks.commands import time_command
from benchmarks.inputs import numbers, people, readings
from benchmarks.parties import Figures, call, time_call
from ppdm.records import Store

SITES = 7


def _timed(function, *arguments, **settings):
    start = time.perf_counter()
    function(*arguments, **settings)
    return Figures(time.perf_counter() - start)


def _ask(job, path, key, session):
    return call(job, Store(path, key), {"where": "sbp > 160"}, session)


def cases(folder):
    """Yield each case's name, and its figures in Python and as a command."""
    model = ppdm.simulate(ppdm.bayes, numbers(1000), target="label")[0].model
    model.save(folder / "model.json")
    for rows in 1000, 10**6:
        (here := folder / str(rows)).mkdir()
        source, sealed, out, key = (here / n for n in ("in.csv", "sealed.csv", "out.csv", "k.key"))

        (table := people(rows)).to_csv(source, index=False)
        yield (
            f"`clean`, {rows:,} rows",
            _timed(ppdm.clean, table, primary=["id"], secondary=["name", "born"]),
            time_command(
                *("clean", source, "--primary", "id", "--output", here / "clean.csv"),
                *("--secondary", "name", "--secondary", "born"),
            ),
        )
        yield (
            f"`protect`, {rows:,} x 3",
            _timed(ppdm.protect, table, id="id", columns=["born", "sbp"], key=key),
            time_command(
                *("protect", source, "--id", "id", "--column", "born", "--column", "sbp"),
                *("--key", key, "--output", sealed),
            ),
        )
        yield (
            f"`unprotect`, {rows:,} x 3",
            _timed(ppdm.unprotect, pd.read_csv(sealed), key=key),
            time_command("unprotect", sealed, "--key", key, "--output", out),
        )

        (table := numbers(rows).drop(columns="label")).to_csv(source, index=False)
        yield (
            f"`predict`, {rows:,} x 16",
            _timed(model.predict, table),
            time_command("predict", folder / "model.json", source, "--output", here / "labels.csv"),
        )

        (table := readings(rows)).to_csv(source, index=False)
        stores = [here / f"site{site}.db" for site in range(SITES)]
        yield (
            f"`records add`, {rows:,} readings",
            _timed(Store(stores[0], key).add, table, "hypertension"),
            time_command(
                "records", "add", stores[1], source, "--profile=hypertension", "--key", key
            ),
        )
        for store in stores[2:]:
            shutil.copy(stores[0], store)
        for job in ppdm.records.count, ppdm.records.fetch:
            yield (
                f"`records {job.__name__}`, {SITES} such stores",
                time_call([partial(_ask, job, store, key) for store in stores])[1],
                time_command(
                    "records", job.__name__, *stores, *["--key", key] * SITES, "--where=sbp > 160"
                ),
            )
