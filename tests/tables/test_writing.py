import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppdm.tables.reading import read_batches, read_table
from ppdm.tables.writing import batch_writer, write_table


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.parquet"])
@given(cells=st.lists(st.text("a0é ,;|\t\n\r\"'=-", max_size=5), min_size=1))
def test_verbatim_cells_come_back_unchanged(tmp_path, name, cells):
    columns = {"row": [str(row) for row in range(len(cells))], "cell": cells}
    write_table(columns, tmp_path / name, verbatim=True)
    assert read_table(tmp_path / name).to_arrow().to_pydict() == columns


def test_formulas_stay_text_and_keep_their_value(tmp_path):
    risky, harmless = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1"], ["-1.5", "+7", "-", "a=b"]
    table = read_table({"=name": risky + harmless})
    write_table(table, tmp_path / "t.csv")

    with open(tmp_path / "t.csv", newline="") as file:
        written = [cell for (cell,) in csv.reader(file)]
    assert written == ["'" + cell for cell in ["=name", *risky]] + harmless
    assert read_table(tmp_path / "t.csv").identifiers("=name") == table.identifiers("=name")


def test_semicolons_stay_with_their_decimal_commas(tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1,5;1.200\n")
    with batch_writer(tmp_path / "b.csv") as write:
        for batch in read_batches(tmp_path / "a.csv"):
            write(batch)
    assert (tmp_path / "b.csv").read_text() == "x;y\n1,5;1.200\n"


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_failure_leaves_the_old_file(tmp_path, name):
    path = tmp_path / name
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), batch_writer(path) as write:
        write({"x": [1]})
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
