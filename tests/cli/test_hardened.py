"""ppdm runs where it can write nothing, and its children print nothing of their own."""

import os
import subprocess
import sys
import tempfile

import pytest

from ppdm import InputError
from ppdm.cli.program import invoke
from ppdm.net import handshake
from ppdm.net.identity import Identity
from tests.cli.shell import PATIENCE

KERNEL = """
from ppdm.crypto.kernels import kernel

@kernel
def double(x):
    return 2 * x

print(double(21))
"""
FAULTS = {
    # Root may write anywhere, so a file stands where each cache folder would be made.
    "nowhere to write": "open('__pycache__', 'w'); open('home', 'w')",
    "a full disk": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))",
}


@pytest.mark.skipif(os.name == "nt", reason="it needs POSIX limits")
@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_kernel_runs_without_its_cache(fault, tmp_path):
    (tmp_path / "loop.py").write_text(fault + KERNEL)
    home = {"HOME": f"{tmp_path}/home", "XDG_CACHE_HOME": f"{tmp_path}/home", "NUMBA_CACHE_DIR": ""}
    done = subprocess.run(
        [sys.executable, "-B", "loop.py"],
        cwd=tmp_path,
        env=os.environ | home,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.stdout == "42\n", done.stderr
    assert not list(tmp_path.rglob("*.nb[ic]"))


@pytest.mark.parametrize("command", ["demo", "audit"])
def test_what_needs_a_temporary_folder_says_so(command, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(InputError, match="Set TMPDIR"):
        invoke([command])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files in memory")
def test_a_link_needs_no_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    mine, peer = Identity.fresh(), Identity.fresh()
    context = handshake.pinned_context(mine, [peer.certificate], server=True)
    assert context.cert_store_stats()["x509"] == 1
