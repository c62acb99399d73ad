"""Poetry's `python` on a dependency holds in the cells where it would for Poetry."""

import pytest

from hvd_ci.importer.project.model import Account
from hvd_ci.importer.project.poetry import requirements
from hvd_ci.matrix.pip.markers import holds
from hvd_ci.matrix.pip.package_sources import Workspace


@pytest.mark.parametrize(
    ("python", "expected"),
    [
        ("~3.10.1", ["3.10"]),
        (">=3.8 <3.11", ["3.9", "3.10"]),
        ("^2.7", []),
        ("^3.10", ["3.10", "3.11"]),
        ("~3.9 || ~3.11", ["3.9", "3.11"]),
        ("3.10", ["3.10"]),
        ("3.10.*", ["3.10"]),
        ("<=3.10", ["3.9", "3.10"]),
        ("*", ["3.9", "3.10", "3.11"]),
    ],
)
def test_a_source_and_a_copied_requirement_hold_for_the_same_pythons(tmp_path, python, expected):
    text = (
        f"[tool.poetry.dependencies]\nx = {{path = 'x', platform = 'linux', python = '{python}'}}"
    )
    (tmp_path / "pyproject.toml").write_text(text)

    (source,) = Workspace(tmp_path).sources()
    (copied,) = requirements({"x": {"python": python}}, Account())

    for marker in (source.marker, copied.partition(";")[2]):
        assert [each for each in ("3.9", "3.10", "3.11") if holds(marker, each)] == expected
