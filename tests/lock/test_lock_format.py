import json

import pytest

from hvd_ci.lock.lockfile import read_lock
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import PACKAGE

RELEASED = sorted(PACKAGE.parent.glob("tests/released/*/images/*/lock.*.json"))


def with_horovod(tmp_path, horovod):
    path = tmp_path / "lock.x86_64.json"
    path.write_text(json.dumps({**json.loads(RELEASED[0].read_text()), "horovod": horovod}))
    return path


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: "/".join(path.parts[-4:]))
def test_a_released_lock_is_written_back_as_it_was(path):
    assert read_lock(path).text() == path.read_text()


@pytest.mark.parametrize(("more", "native"), [({}, "c0"), ({"covers_packaging": True}, "n")])
def test_an_old_git_ref_keeps_its_native_digest_only_if_that_was_whole(tmp_path, more, native):
    old = {"version": "0.28.1", "commit": "c0", "native": "n", "whole": "w", **more}
    path = with_horovod(tmp_path, old)
    lock = read_lock(path)
    source = lock.sources["horovod"]
    assert (source.commit, source.digest, source.native) == ("c0", "w", native)
    assert lock.versions["horovod"] == "0.28.1"
    path.write_text(lock.text())
    assert read_lock(path) == lock


@pytest.mark.parametrize("horovod", ["0.28.1", [1], {"file": "a"}, {"version": "1", "whole": "w"}])
def test_a_damaged_record_of_horovod_is_bad_input(tmp_path, horovod):
    with pytest.raises(BadInput, match="this lock is damaged"):
        read_lock(with_horovod(tmp_path, horovod))
