import json
import os
from pathlib import Path

from hvd_ci.guest.harness.beside import reconcile
from hvd_ci.guest.harness.startup.sitecustomize import BUILT_VARIABLE
from tests.guest.probe.test_usable import install


def test_what_only_the_build_made_is_told_from_the_source(tmp_path, monkeypatch):
    source = {"ops/__init__.py": "", "ops/table.txt": "1", "plain/__init__.py": ""}
    built = {"ops/_C.cpython-38.so": "", "plain/_version.py": "new", "../../bin/tool": ""}
    install(tmp_path / "lib/site", "My_Ops", source | built)
    # The folder at the top only has the package's name.
    decoys = {"../ops/README": "", "plain/_version.py": "old"}
    install(tmp_path / "project/src", "unrelated", source | decoys)
    monkeypatch.syspath_prepend(tmp_path / "lib/site")
    monkeypatch.setenv(BUILT_VARIABLE, "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    reconcile({"my_ops": str(tmp_path / "project")})

    assert json.loads(Path(os.environ[BUILT_VARIABLE]).read_text()) == {
        "generated": ["ops", "ops._C", "plain", "plain._version"],
        "whole": {"ops": str(tmp_path / "project/src/ops")},
    }
    links = {path.name for path in (tmp_path / "lib/site").rglob("*") if path.is_symlink()}
    assert links == {"__init__.py"}
