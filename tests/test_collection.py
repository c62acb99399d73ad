"""No folder of tests is passed over because of its name."""

from fnmatch import fnmatch
from pathlib import Path


def test_pytest_enters_every_folder_that_has_tests(pytestconfig):
    top = Path(__file__).parent
    folders = {
        part for path in top.rglob("test_*.py") for part in path.relative_to(top).parent.parts
    }
    patterns = pytestconfig.getini("norecursedirs")
    assert "build" in folders
    assert [name for name in folders if any(fnmatch(name, each) for each in patterns)] == []
