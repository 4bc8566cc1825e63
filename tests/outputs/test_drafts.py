"""What is left on the disk when writing is cut short."""

import gzip
import os
import signal
from pathlib import Path

import pytest

from ppdm import InputError, files, outputs, records
from ppdm.outputs import FileKind
from ppdm.rough_sets.model import Model
from ppdm.tables.writing import write_table
from tests.cli.shell import line_with, started

pytestmark = pytest.mark.skipif(os.name == "nt", reason="it needs POSIX signals and locks")

GOLDEN = Path(__file__).parent.parent / "golden"

# `ppdm`, stopped for good once it has written clear rows. With "named", as on macOS or a shared
# drive, where a draft has a name.
STALLING = """
import os, sys, time
from ppdm import files
from ppdm.cli.main import main
if sys.argv.pop(1) == "named":
    files.OPEN_FILES /= "absent"
os.fsync = lambda _: (print("written", file=sys.stderr, flush=True), time.sleep(300))
main()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unprotecting(drafts):
    table, key = GOLDEN / "records-protected.csv", GOLDEN / "records-site-key.json"
    arguments = "unprotect", table, "--key", key, "--output", "back.csv"
    return started(drafts, *arguments, program=("-c", STALLING))


@pytest.mark.parametrize("name", ["SIGHUP", "SIGQUIT", "SIGTERM"])
def test_no_draft_outlives_a_signal(name):
    with unprotecting("named") as process:
        line_with(process, "written")
        assert [b"007" in draft.read_bytes() for draft in Path().iterdir()] == [True]
        process.send_signal(signal.Signals[name])
        assert process.wait() == 128 + signal.Signals[name]
    assert not os.listdir()


def test_on_linux_even_a_kill_leaves_nothing():
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except (AttributeError, OSError):
        pytest.skip("this file system has no files without names")
    with unprotecting("unnamed") as process:
        line_with(process, "written")
    assert not os.listdir()


def test_the_next_run_removes_a_killed_runs_draft_and_no_living_one():
    Path(".other.csv.0123abcd.tmp").write_text("another program's")
    Path(".next.csv.0123abcd.tmp").write_text("007")
    with unprotecting("named") as process:
        line_with(process, "written")
        write_table({"a": [1]}, "next.csv")
        assert len(list(Path().glob(".ppdm.*"))) == 1
    write_table({"a": [1]}, "next.csv")
    assert set(os.listdir()) == {"next.csv", ".other.csv.0123abcd.tmp"}


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet"])
def test_a_disk_that_fills_up_leaves_the_old_file(name, named, full_disk, monkeypatch):
    if named:
        monkeypatch.setattr(files, "OPEN_FILES", Path("absent"))
    write_table({"a": [1]}, name)
    old = Path(name).read_bytes()
    for rows in 500, 50_000:  # Found when the file is closed, and while it is written.
        cells = [os.urandom(8).hex() for _ in range(rows)]
        with full_disk(1000), pytest.raises(InputError, match=f"Cannot write {name}"):
            write_table({"a": cells}, name)
        assert os.listdir() == [name] and Path(name).read_bytes() == old


def test_python_writers_pass_the_gate_too():
    key = records.SiteKey()
    key.save("site.key")
    saved, model = Path("site.key").read_bytes(), Model.load(GOLDEN / "naive_bayes_v1.json")
    for write in model.save, key.save, lambda path: write_table({"a": [1]}, path):
        with pytest.raises(InputError, match=r"holds a key|never overwritten"):
            write("site.key")
    assert Path("site.key").read_bytes() == saved


@pytest.mark.parametrize("name", ["p.csv.gz", "p.parquet"])
def test_a_protected_table_is_known_in_any_format(name):
    records.protect_file({"id": ["a"]}, name, id="id", key=records.SiteKey())
    with pytest.raises(InputError, match="holds a protected table"):
        write_table({"a": [1]}, name)


def test_a_read_only_file_and_the_ledgers_place_are_refused():
    Path("t.csv.gz").write_bytes(gzip.compress(b"a\n1\n"))
    Path("t.csv.gz").chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        write_table({"a": [1]}, "t.csv.gz")
    with pytest.raises(InputError, match="place of your ledger"):
        outputs.write(files.home() / "ledger.sqlite", FileKind.RECEIPT, b"{}")
