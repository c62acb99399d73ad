"""Stored wheels are made again when the code that makes them changes."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from hvd_ci.export import wheel
from hvd_ci.recipe.steps import guest_files
from hvd_ci.support.files import GUEST
from tests.projects import bare_project, project  # noqa: F401


@pytest.fixture
def edit(monkeypatch):
    def forget():
        guest_files.files_of.cache_clear()
        guest_files._bare.cache_clear()

    def edit(changed):
        read_text, read_bytes = Path.read_text, Path.read_bytes

        def text(path, *args, **kwargs):
            return read_text(path, *args, **kwargs) + ("edited = 1\n" if path == changed else "")

        def content(path):
            return read_bytes(path) + (b"edited = 1\n" if path == changed else b"")

        monkeypatch.setattr(Path, "read_text", text)
        monkeypatch.setattr(Path, "read_bytes", content)
        forget()

    yield edit
    forget()


@pytest.mark.parametrize("name", ["wheels/gather.py", "requirements.py"])
def test_the_key_covers_the_guest_programs_and_what_they_import(project, edit, name):  # noqa: F811
    (recipe,) = project.recipes("baseline: {python: 3.8, torch: 2.0.0}")
    assert "_guest/requirements.py" not in recipe.files
    engine = SimpleNamespace(name="host")
    before = wheel._inputs(recipe, engine)
    edit(GUEST / name)
    assert wheel._inputs(recipe, engine) != before
