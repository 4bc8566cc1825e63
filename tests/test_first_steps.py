"""What a new user is likely to try, and the slips that go with it, across jobs."""

import json

import pandas as pd
import pytest

import ppdm
from ppdm import InputError, simulate
from ppdm.cli.program import invoke

PEOPLE = pd.DataFrame({"id": range(12), "x": [0, 1] * 6, "c": [0, 1] * 6})
JOBS = [
    (ppdm.sum, {}),
    (ppdm.reduct, {"target": "c"}),
    (ppdm.bayes, {"target": "c"}),
    (ppdm.align, {"id": "id"}),
    (ppdm.knn, {"target": "c", "queries": PEOPLE[["x"]]}),
]


@pytest.mark.parametrize(("job", "settings"), JOBS)
def test_a_simulation_ignores_a_column_wherever_it_is_but_not_a_misspelt_one(job, settings):
    tables = PEOPLE, PEOPLE.assign(note=7)
    assert simulate(job, *tables, ignore="note", trust="trusted", **settings)[0].receipt.rounds
    with pytest.raises(InputError, match="no column 'nite'"):
        simulate(job, *tables, ignore="nite", trust="trusted", **settings)


def test_a_real_owner_must_have_what_it_ignores():
    with ppdm.listen("127.0.0.1:0", lazy=True) as session, pytest.raises(InputError, match="nite"):
        ppdm.sum(session, PEOPLE, ignore="nite")


@pytest.mark.parametrize(("ignore", "left"), [(None, ["0", "1"]), (0, ["1"]), ([1], ["0"])])
def test_ignore_takes_nothing_one_name_or_several(ignore, left):
    assert list(simulate(ppdm.sum, {0: [1], 1: [2]}, ignore=ignore)[0].totals) == left


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda: ppdm.dot([1], [2]), r"ppdm.simulate\(dot"),
        (lambda: ppdm.reduct(PEOPLE.assign(job=1), PEOPLE, target="c"), "is a session"),
        (lambda: simulate(ppdm.sum, [PEOPLE, PEOPLE]), "one table per argument"),
        (lambda: simulate(ppdm.dot, [1], [2], products="OT"), "auto, paillier or ot"),
        (lambda: simulate(ppdm.align, *[PEOPLE.set_index("id")] * 2, id="id"), "reset_index"),
        (lambda: ppdm.listen(7700), "HOST:PORT"),
    ],
)
def test_a_slip_gets_its_remedy(slip, words):
    with pytest.raises(InputError, match=words):
        slip()


@pytest.mark.parametrize(
    ("name", "left_out"), [("ID", True), ("case_id", True), ("CaseId", True), ("lipid", False)]
)
def test_numbers_are_an_identifier_only_by_their_name(name, left_out):
    [result] = simulate(ppdm.reduct, PEOPLE.rename(columns={"id": name}), target="c")
    assert result.left_out == [name] * left_out


@pytest.mark.parametrize(
    "command",
    ["bayes --model", "rules --model", "boost --id id --model", "boost --id id --report"],
)
def test_a_model_or_report_never_replaces_another_kind_of_file(tmp_path, command):
    table, key = tmp_path / "a.csv", tmp_path / "site.key"
    PEOPLE.to_csv(table, index=False)
    key.write_text('{"format": "a key"}')
    tested = ["--test", str(table)] if command.startswith("boost") else []
    with pytest.raises(InputError, match="another kind of file"):
        invoke([*command.split(), str(key), str(table), "--target", "c", *tested])
    assert key.read_text() == '{"format": "a key"}'

    for _ in range(2):
        output = str(tmp_path / "output")
        assert invoke([*command.split(), output, str(table), "--target", "c", *tested]) == 0


@pytest.mark.parametrize("rows", [20, 1000])
def test_check_estimates_the_traffic_within_a_factor_of_three(tmp_path, capsys, rows):
    table = tmp_path / "ids.csv"
    pd.DataFrame({"id": range(rows)}).to_csv(table, index=False)
    invoke(["check", "align", str(table), "--id", "id", "--json"])
    estimate = json.loads(capsys.readouterr().out)["estimated_bytes"]
    assert 1 / 3 < simulate(ppdm.align, table, table, id="id")[0].receipt.bytes_sent / estimate < 3
