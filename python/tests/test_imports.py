"""Imports point one way. docs/architecture.md has the layers, and this holds the code to them."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python" / "hazardctl"
OFF_THE_ROBOT = {"cli", "benchmark", "training", "sim"}


@pytest.fixture(scope="module")
def imports():
    """The importing file, its part of the package, and the module imported, even inside a function."""
    found = []
    for path in PACKAGE.rglob("*.py"):
        file = path.relative_to(PACKAGE)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found += [(str(file), Path(file.parts[0]).stem, (prefix + name.name).split(".")) for name in node.names]
    return [row for row in found if row[1] not in ("__init__", "__main__")]


def test_each_part_imports_only_from_the_layers_below_it(imports):
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").split("## Layers")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (\d+) \| (.+?) \|", table, re.M)
    layer = {name: int(number) for number, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert {part for _, part, _ in imports} <= set(layer), "give each new part a layer"
    upward = [
        f"{file} imports {'.'.join(module)}"
        for file, part, module in imports
        if module[0] == "hazardctl" and module[1] != part and layer[module[1]] >= layer[part]
    ]
    assert not upward


def test_what_runs_on_the_robot_imports_no_simulator_and_no_learner(imports):
    banned = OFF_THE_ROBOT | {"torch", "rsl_rl", "mujoco"}
    strays = {file for file, part, module in imports if part not in OFF_THE_ROBOT and banned & set(module[:2])}
    assert strays == {"navigation/lingbot_server.py"}  # It runs on another computer, beside its model.
