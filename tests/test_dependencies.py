"""What the package imports, it declares, though another dependency may bring it along today."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def normal(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-").replace(".", "-")


def imported():
    for file in (ROOT / "monitor").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (each.name.partition(".")[0] for each in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    declared = {normal(one) for group in (project["dependencies"], *extras) for one in group}
    providers = packages_distributions()
    foreign = set(imported()) - sys.stdlib_module_names - {"monitor", "_typeshed"}
    assert "kafka" in foreign
    assert {name for name in foreign if declared.isdisjoint(map(normal, providers[name]))} == set()
