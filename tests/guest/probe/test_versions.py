import platform

import pytest

from hvd_ci.guest.distributions import installed
from hvd_ci.guest.probe.environment.versions import judge_lock, judge_nightly

PRESENT = {"horovod": ["0.28.1"], "torch": ["2.0.0"], "numpy": ["1.23.5"], "six": ["1.16.0"]}


def lock(horovod="0.28.1", **changes):
    versions = {"torch": "2.0.0", "numpy": "1.23.5", "six": "1.16.0", **changes}
    packages = [{"name": name, "version": version} for name, version in versions.items()]
    return {"packages": packages, "horovod": {"version": horovod, "file": "horovod.tar.gz"}}


def test_distributions_are_read_as_python_finds_them(tmp_path):
    files = {
        "a/PyYAML-6.0.dist-info/METADATA": "Name: PyYAML\nVersion: 6.0\n\nVersion: 9\n",
        "a/old_one.egg-info": "Name: Old_One\r\nVersion: 1\r\n",
        "a/twice-1.dist-info/METADATA": "Name: twice\nVersion: 1\n",
        "a/twice-2.egg-info/PKG-INFO": "Name: twice\nVersion: 2\n",
        "a/empty.dist-info/METADATA": "",
        "b/PyYAML-5.0.dist-info/METADATA": "Name: PyYAML\nVersion: 5.0\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    folders = [str(tmp_path / name) for name in ("absent", "a", "b")]
    assert installed(folders) == {"pyyaml": ["6.0"], "old-one": ["1"], "twice": ["1", "2"]}


@pytest.mark.parametrize(
    ("change", "cause", "words"),
    [
        ({"torch": ["2.0.1"]}, "stale-build", "torch is 2.0.1, but the lock has 2.0.0"),
        ({"torch": ["2.0.0+cpu"]}, "stale-build", "2.0.0+cpu"),
        ({"torch": ["2.0.0", "1.8.1"]}, "stale-build", "2.0.0 and 1.8.1"),
        ({"tf-nightly": ["2.21.0.dev1"]}, "stale-build", "installed but not locked"),
        ({"numpy": ["2.0.0"]}, "numpy", "numpy is 2.0.0"),
        ({"six": None}, "build-env", "six 1.16.0 is locked but not installed"),
        ({"horovod": ["0.27.0"]}, "build-env", "horovod is 0.27.0"),
    ],
)
def test_any_drift_from_the_lock_fails(change, cause, words):
    present = {name: have for name, have in {**PRESENT, **change}.items() if have}
    result = judge_lock(lock(), present)
    assert result.cause == cause
    assert words in result.detail


@pytest.mark.parametrize(
    ("locked", "written", "same"),
    [
        ("2019.4.13", "2019.04.13", True),
        ("1.0b1", "1.0.0-beta.1", True),
        ("2.21.0.dev20250101", "2.21.0-dev20250101", True),
        ("1.10", "1.1", False),
        ("1.0.1", "1.1", False),
        ("1.0.post0", "1.0", False),
    ],
)
def test_versions_are_compared_by_meaning(locked, written, same):
    assert judge_lock(lock(six=locked), {**PRESENT, "six": [written]}).ok == same


def test_horovod_may_add_a_local_part_or_have_no_locked_version():
    assert judge_lock(lock(), {**PRESENT, "horovod": ["0.28.1+abc"]}).ok
    assert judge_lock({**lock(), "horovod": {"version": "0.1"}}, PRESENT).ok
    assert judge_lock({**lock(), "horovod": {"version": "0.1", "commit": "abc"}}, PRESENT).ok


def test_the_interpreter_is_locked_too():
    def with_python(version):
        return {**lock(), "conda": {"python": [{"name": "python", "version": version}]}}

    assert judge_lock(with_python(platform.python_version()), PRESENT).ok
    assert "the lock has 3.6.1" in judge_lock(with_python("3.6.1"), PRESENT).detail


@pytest.mark.parametrize(
    ("axis", "present", "ok"),
    [
        ("tensorflow", {"tf-nightly-cpu": "2.21.0.dev20250101", "tensorflow-io": "1.0"}, True),
        ("tensorflow", {"tf-nightly": "2.21.0.dev20250101", "tensorflow": "2.20.0"}, False),
        ("torch", {"torch": "2.9.0.dev20250101+cpu"}, True),
        ("torch", {"torch": "2.9.0rc1"}, False),
        ("mxnet", {"mxnet-cu112": "2.0.0b20220206"}, True),
        ("mxnet", {}, False),
        ("keras", {"keras-nightly": "3.0.dev1", "keras-preprocessing": "1.1"}, True),
        ("keras", {"keras-nightly": "3.0.dev1", "keras": "3.0"}, False),
    ],
)
def test_a_nightly_must_be_one(axis, present, ok):
    assert (
        judge_nightly(axis, axis, {name: [version] for name, version in present.items()}).ok == ok
    )
