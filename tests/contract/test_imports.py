"""An algorithm works after a plain install, which lacks much that the tests' environment has."""

import ast
import re
import sys
import tomllib

import pytest

from baselines._algorithms import ALGORITHMS
from tests.support import ROOT


@pytest.mark.parametrize("alg", ALGORITHMS)
def test_it_imports_only_what_every_install_has(alg):
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    known = {"baselines", *sys.stdlib_module_names, *(re.match(r"[\w-]+", line)[0] for line in required)}
    imported = set()
    for file in (ROOT / "baselines" / alg).rglob("*.py"):
        for node in ast.parse(file.read_text()).body:
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    assert imported and {name.partition(".")[0] for name in imported} <= known
