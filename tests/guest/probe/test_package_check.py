import pytest

from hvd_ci.guest.probe.environment.package_check import judge_usable, modules_of
from hvd_ci.guest.probe.sandbox import Sandbox


def install(folder, distribution, files):
    files = {**files, f"{distribution}-1.0.dist-info/RECORD": "".join(f"{f},,\n" for f in files)}
    files[f"{distribution}-1.0.dist-info/METADATA"] = f"Name: {distribution}\nVersion: 1.0\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("files", "modules"),
    [
        ("my_ops/__init__.py my_ops/deep/__init__.py other/__init__.py", ["my_ops"]),
        ("sklearn/__init__.py sklearn/a.py tests/__init__.py _private.py", ["sklearn"]),
        ("google/protobuf/__init__.py google/protobuf/a.py", ["google.protobuf"]),
        ("one.py two.cpython-38-x86_64-linux-gnu.so ../../bin/tool.py a.libs/b.so", ["one", "two"]),
        ("README", []),
    ],
)
def test_the_modules_of_a_distribution(tmp_path, files, modules):
    install(tmp_path / "a/b", "My_Ops", dict.fromkeys(files.split(), ""))
    assert modules_of("my-ops", [str(tmp_path / "a/b")]) == modules


@pytest.mark.parametrize(
    ("source", "command", "ok"),
    [
        ("", "", True),
        ("raise OSError('broken')", "", False),
        ("raise OSError('broken')", "python -c 'import os'", True),
        ("", "false | true", False),
    ],
)
def test_a_package_is_imported_unless_it_has_a_check(tmp_path, monkeypatch, source, command, ok):
    install(tmp_path / "site", "ops", {"operators.py": source})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.syspath_prepend(tmp_path / "site")
    (tmp_path / "box").mkdir()
    assert judge_usable("ops", command, Sandbox(tmp_path / "box", 60, True)).ok == ok


def test_a_package_that_is_not_there_has_not_passed(tmp_path):
    assert not judge_usable("no-such-package", "", Sandbox(tmp_path, 60, True)).ok
