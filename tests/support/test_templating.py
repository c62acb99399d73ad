import shutil

import jinja2
import pytest

from hvd_ci.support.templating import environment


def a_folder(path):
    path.unlink()
    (path / "inside").mkdir(parents=True)


def a_file_for_its_folder(path):
    shutil.rmtree(path.parent)
    path.parent.write_text("garbage")


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "cut early": lambda path: path.write_bytes(path.read_bytes()[:30]),
    "cut late": lambda path: path.write_bytes(path.read_bytes()[:-9]),
    "garbage": lambda path: path.write_bytes(path.read_bytes()[:17] + b"\xff garbage" * 40),
    "code that still loads": lambda p: p.write_bytes(p.read_bytes().replace(b"Hello", b"Jello")),
    "a folder": a_folder,
    "a file for its folder": a_file_for_its_folder,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_compiled_template_is_made_again(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("HVD_CI_CACHE", str(tmp_path / "cache"))
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/greeting.j2").write_text("Hello {{ who }}")

    def render():
        return environment.__wrapped__(tmp_path).get_template("greeting.j2").render(who="you")

    render()
    (compiled,) = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    DAMAGE[damage](compiled)
    assert render() == "Hello you"

    monkeypatch.setattr(jinja2.Environment, "compile", lambda *_: pytest.fail("it was not stored"))
    assert render() == "Hello you"
