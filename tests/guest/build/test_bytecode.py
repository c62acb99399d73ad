"""The first imports of a layer, as they run in a container."""

import shutil
import subprocess
import sys

import pytest

from hvd_ci.guest.build import bytecode

# Compiling this warns, and running it does not.
WARNS = "print('value', {})\nif 1 is 1: pass\n"


@pytest.fixture
def module(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "python"], check=True)
    monkeypatch.setattr(bytecode, "ON_HOST", False)
    monkeypatch.setattr(bytecode, "PYTHON", tmp_path / "python/bin/python")
    monkeypatch.setattr(bytecode, "downloads", lambda name: tmp_path / name)
    return next(tmp_path.glob("python/lib/*/site-packages")) / "framework.py"


def in_a_new_layer(module, text, capsys):
    shutil.rmtree(module.with_name("__pycache__"), ignore_errors=True)
    module.write_text(text)
    bytecode.warm_up(["framework"], pip=False)
    assert any(module.parent.glob("__pycache__/framework.*.pyc"))
    output = capsys.readouterr().out
    return output.splitlines()[-1], "SyntaxWarning" in output


def test_a_file_is_compiled_once_for_all_layers_until_its_text_changes(module, capsys):
    seen = [in_a_new_layer(module, WARNS.format(value), capsys) for value in (1, 1, 2)]
    assert seen == [("value 1", True), ("value 1", False), ("value 2", True)]


def test_code_that_a_killed_step_cut_short_is_compiled_again(module, tmp_path, capsys):
    in_a_new_layer(module, WARNS.format(1), capsys)
    for path in (tmp_path / "bytecode").iterdir():
        path.write_bytes(path.read_bytes()[:-5])
    seen = [in_a_new_layer(module, WARNS.format(1), capsys) for _ in range(2)]
    assert seen == [("value 1", True), ("value 1", False)]


@pytest.mark.parametrize("text", ["def broken(", "import absent"])
def test_a_broken_package_ends_the_step_each_time(module, capsys, text):
    module.write_text(text)
    for _ in range(2):
        with pytest.raises(SystemExit):
            bytecode.warm_up(["json,framework"], pip=True)
        assert "framework.py" in capsys.readouterr().out
