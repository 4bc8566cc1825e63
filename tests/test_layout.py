"""Imports point down the layout that docs/code.md shows."""

import ast
import re
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = [
    ["cli"],
    ["audit"],
    ["rough_sets", "neighbors", "boosting", "records"],
    ["protocols"],
    ["net"],
    ["crypto", "tables"],
    ["formats", "outputs"],
    ["pages", "files", "addresses"],
    ["errors", "defaults", "limits", "version"],
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def imported_parts(source, package):
    """The parts of ppdm that a module imports anywhere. The package as a whole is ""."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        for top, part, *_ in (f"{name}.".split(".") for name in names):
            if top == "ppdm":
                yield part


def wrong_imports(source, package, part):
    # A public name such as `ppdm.reduct` may come from any layer, so it counts as the top.
    found = set(imported_parts(source, package)) - {part}
    return {other for other in found if DEPTH.get(other, -1) <= DEPTH[part]}


def test_imports_point_down():
    wrong = {}
    for path in [*(ROOT / "ppdm").rglob("*.py"), *(ROOT / "ppdm").rglob("*.pyi")]:
        *package, _ = names = path.relative_to(ROOT).with_suffix("").parts
        if names[1] not in ("__init__", "__main__"):
            wrong[".".join(names)] = wrong_imports(path.read_bytes(), ".".join(package), names[1])
    assert "ppdm.net.session" in wrong
    assert {module: parts for module, parts in wrong.items() if parts} == {}


def test_every_way_of_importing_is_seen():
    source = """
import ppdm, ppdm.cli.main, ppdm.errors
from ppdm import files, reduct
from . import frames
def late():
    from ..net import session
    from ppdm.crypto.streams import Stream
"""
    assert wrong_imports(source, "ppdm.tables", "tables") == {"", "cli", "reduct", "net", "crypto"}


def test_the_map_shows_these_layers():
    page = (ROOT / "docs" / "code.md").read_text("utf-8")
    table = page.split("| in `ppdm/` |")[1].split("\n\n")[0].splitlines()[2:]
    assert [re.findall(r"`(\w+)`", row.split("|")[1]) for row in table] == LAYERS
