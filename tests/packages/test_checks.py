"""Each framework's checks.py has all that guest/frameworks.py describes."""

import ast

import pytest

from hvd_ci.guest.frameworks import FRAMEWORKS
from hvd_ci.support.files import GUEST


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_built_in_framework_defines_every_name(name):
    tree = ast.parse((GUEST / "frameworks.py").read_text())
    (protocol,) = (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    wanted = {node.name for node in protocol.body if isinstance(node, ast.FunctionDef)}
    wanted |= {node.target.id for node in protocol.body if isinstance(node, ast.AnnAssign)}
    assert {"BOX", "to_tensor"} <= wanted <= set(vars(FRAMEWORKS[name]))
