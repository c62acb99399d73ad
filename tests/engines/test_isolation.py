"""A launch on the host may change its image, and nobody else sees it: by overlay, and by copy."""

import os
import subprocess
import sys
import time
import zipfile

import pytest

from hvd_ci.engines.host import doctor, overlay
from hvd_ci.engines.protocol import Launch
from hvd_ci.support.errors import BadInput, Unavailable
from hvd_ci.support.files import cache_folder
from tests.host_images import CELL, SITE, root_of

OTHER = CELL.replace("}", ", pip: [six==1.16.0]}")
TORCH = "f=$(python -c 'import torch; print(torch.__file__)'); "
EDIT = TORCH + "echo 'VALUE = 22' >> $f; "
LIST = "cd $(python -c 'import sys; print(sys.prefix)'); find . -printf '%p %y %m\\n' | sort"
QUIET = {"PYTHONDONTWRITEBYTECODE": "1"}
# Neither needs an account or a privilege: each is a user namespace.
AS_A_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
AS_ROOT_THAT_CANNOT_MOUNT = ["unshare", "-r", "setpriv", "--bounding-set=-sys_admin"]


def need_namespaces():
    if why := overlay.refusal():
        pytest.skip(f"this machine allows no overlay: {why}")


@pytest.fixture(params=["overlay", "copy"])
def image(request, host, monkeypatch):
    if request.param == "overlay":
        need_namespaces()
    monkeypatch.setenv("HVD_CI_ISOLATION", request.param)
    return host.build().image


def test_an_edit_is_seen_by_its_launch_and_by_no_other_image_or_build(host, image):
    assert host.run(image, EDIT + "value") == "22"
    assert host.run(image, "value") == "1"
    assert host.build().status == "cached"
    assert host.run(host.build(OTHER).image, "value") == "1"


def test_launches_at_the_same_time_do_not_see_each_other(host, image):
    script = EDIT + "touch edited; until [ -e read ]; do sleep 0.05; done; value"
    first, log = host.start(image, script)
    try:
        while not (host.project.root / "edited").exists():
            assert first.wait(0.05) is None
        assert host.run(image, "value; touch read") == "1"
        assert (first.wait(60), log.read_text()) == (0, "22\n")
    finally:
        first.close()


@pytest.mark.parametrize(
    "change",
    [
        "cp -p $f then; echo 'VALUE = 2' > $f; touch -r then $f",
        "rm -r ${f%/*}; mkdir ${f%/*}; touch ${f%/*}/other.py",
        "rm $f; mkdir $f; touch $f/x; chmod 0 $f",
        'rm -r ${f%/*}; ln -s "$PWD/mine" ${f%/*}',
        "mv ${f%/*} ${f%/*}2",
        "chmod 700 $f ${f%/*}",
        "rm -r $(python -c 'import sys; print(sys.prefix)')",
    ],
)
def test_whatever_a_launch_did_is_gone(host, image, change):
    host.project.write("mine/__init__.py", "mine")
    before = host.run(image, f"value; {LIST}", env=QUIET)
    host.run(image, TORCH + change, env=QUIET)
    assert host.run(image, f"value; {LIST}", env=QUIET) == before
    assert (host.project.root / "mine/__init__.py").read_text() == "mine"


@pytest.mark.parametrize("where", ["", "--user"])
def test_pip_installs_for_one_launch(host, image, where, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "the-callers"))
    with zipfile.ZipFile(host.project.root / "mine-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("mine.py", "def main(): print('mine ran')")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: mine\nVersion: 1",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true",
            "entry_points.txt": "[console_scripts]\nmine = mine:main",
            "RECORD": "",
        }.items():
            wheel.writestr(f"mine-1.dist-info/{name}", text)
    # A real image is no virtual environment, and so sees a user's packages.
    script = (
        "sed -i s/=\\ false/=\\ true/ $(python -c 'import sys; print(sys.prefix)')/pyvenv.cfg; "
    )
    install = f"python -m pip install -q --no-index {where} ./*.whl; PATH=$PATH:~/.local/bin mine"
    assert host.run(image, script + install).endswith("mine ran")
    assert "No module" in host.run(image, script + "! command -v mine; python -m mine", code=1)


def test_exit_codes_signals_and_variables_are_the_commands_own(host, image):
    env = {"LANG": "C", "PYTHONHOME": "/nowhere", "TEXT": "a\n'b"}
    said = host.run(
        image, 'yes | head -n1; echo "$LC_CTYPE$PYTHONHOME$TEXT"; kill $$', 143, env=env
    )
    assert said == "y\n/nowherea\n'b"


def test_a_missing_program_is_bad_input(host, image, tmp_path):
    with pytest.raises(BadInput, match="no-such-program is not there"):
        host.engine.start(image, Launch(("no-such-program",)), tmp_path / "log")


def test_under_an_overlay_other_images_and_downloads_cannot_be_written(host):
    need_namespaces()
    image, other = host.build().image, root_of(host.build(OTHER).image)
    (download,) = cache_folder().glob("downloads/uv/*/*/torch/__init__.py")
    for path in (other / SITE / "torch/__init__.py", download):
        assert "Read-only" in host.run(image, f"echo >> {path}", code=2)


def test_one_copy_serves_images_in_turn_and_keeps_what_they_share(host, monkeypatch):
    monkeypatch.setenv("HVD_CI_ISOLATION", "copy")
    first, second = host.build().image, host.build(OTHER).image
    identity = TORCH + "stat -c '%n %z' $f"
    before = host.run(first, identity)
    time.sleep(0.02)
    assert host.run(second, identity) == before
    host.engine.prune(everything=False)
    assert [path.suffix for path in (cache_folder() / "work").iterdir()] == [".lock"]


def test_no_copy_is_made_of_an_image_that_has_changed(host, monkeypatch):
    monkeypatch.setenv("HVD_CI_ISOLATION", "copy")
    image = host.build().image
    (root_of(image) / SITE / "torch/__init__.py").write_text("VALUE = 22")
    with pytest.raises(Unavailable, match="has changed since it was verified"):
        host.run(image, "value")


@pytest.mark.parametrize(
    ("prefix", "copies"), [(AS_A_USER, False), (AS_ROOT_THAT_CANNOT_MOUNT, True)], ids=str
)
def test_the_way_follows_from_what_the_machine_allows(host, prefix, copies, tmp_path):
    need_namespaces()
    image = host.build().image
    (temporary := tmp_path / "t,a:b").mkdir()
    change = EDIT + "value; rm -r ${f%/*}; mkdir -p ${f%/*}/a/b; chmod 0 ${f%/*}/a"
    script = f"""
from hvd_ci.engines.host.engine import HostEngine
from hvd_ci.engines.protocol import Launch
engine = HostEngine()
for script in ({change!r}, "value"):
    assert engine.interact({image!r}, Launch(("sh", "-ec", script))) == 0
"""
    env = {**os.environ, "TMPDIR": str(temporary)}
    done = subprocess.run([*prefix, sys.executable, "-c", script], env=env, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"22\n1\n"), done.stderr
    assert done.stderr.count(b"launches use copies") == copies
    assert not list(temporary.iterdir())


def test_an_overlay_that_was_asked_for_is_not_quietly_replaced(host, monkeypatch):
    def refuse(*_):
        raise overlay.OverlayRefused("unshare: Operation not permitted")

    image = host.build().image
    monkeypatch.setattr(overlay.Overlay, "start", refuse)
    assert doctor.isolation().status == "limited"
    monkeypatch.setenv("HVD_CI_ISOLATION", "overlay")
    with pytest.raises(Unavailable, match="no overlay"):
        host.run(image, "true")
    monkeypatch.setenv("HVD_CI_ISOLATION", "none")
    with pytest.raises(BadInput, match="auto, overlay or copy"):
        host.run(image, "true")
