"""Docker and Podman derive and save an image alike."""

import json
import tarfile
import time
import uuid
from pathlib import Path

import psutil
import pytest

from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.log import StepFailed
from hvd_ci.support.errors import BadInput, Unavailable
from tests.container_engines import BASE, killed_afterwards, output_of


@pytest.fixture
def context(tmp_path):
    def write(*lines):
        (folder := tmp_path / "context").mkdir(exist_ok=True)
        (folder / "Dockerfile").write_text("\n".join(["ARG START", "FROM ${START}", *lines]))
        return folder

    return write


@pytest.fixture
def name(engine):
    yield (name := f"hvd-ci-test-{uuid.uuid4().hex[:8]}:kept")
    engine.remove(name)


def test_a_draft_lasts_for_the_block(engine, context, log):
    folder = context("RUN echo derived >/a", "USER 7", "LABEL a=b")
    with engine.build_dockerfile(folder, {"START": BASE}, log) as draft:
        assert output_of(engine, draft, "cat /a") == "derived\n"
        found = engine.image_config(draft)
    assert (found["User"], found["Labels"]["a"]) == ("7", "b")
    assert not [label for label in found["Labels"] if label.startswith("hvd-ci")]
    assert engine.image_config(draft) is None


def test_when_the_block_fails_only_the_name_from_tag_stays(engine, context, log, name):
    with (
        pytest.raises(KeyError),
        engine.build_dockerfile(context("USER 8"), {"START": BASE}, log) as draft,
    ):
        engine.tag(draft, name)
        raise KeyError
    assert (engine.image_config(draft), engine.image_config(name)["User"]) == (None, "8")


def test_after_kill_9_only_the_name_from_tag_stays(engine, context, log, name):
    program = f"""
log = BuildLog(Path({str(log.path)!r}), "cell", Cancellation(), set())
with engine.build_dockerfile(Path({str(context("USER 9"))!r}), {{"START": {BASE!r}}}, log) as draft:
    engine.tag(draft, {name!r})
    print(draft)
    time.sleep(600)
"""
    with killed_afterwards(engine, program) as draft:
        assert choose_engine(engine.name).image_config(draft)
    assert choose_engine(engine.name).image_config(draft) is None
    assert engine.image_config(name)["User"] == "9"


def test_after_kill_9_the_next_run_ends_a_build(engine, context, log):
    sleep = ["sleep", f"600.{uuid.uuid4().int % 10**9}"]
    folder = context(f"RUN --mount=target=/in {json.dumps(sleep)}")
    program = f"""
log = BuildLog(Path({str(log.path)!r}), "cell", Cancellation(), set())
print()
engine.build_dockerfile(Path({str(folder)!r}), {{"START": {BASE!r}}}, log).__enter__()
"""

    def wait_until(running):
        deadline = time.monotonic() + 60
        while (
            any(sleep[1] in (p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
            != running
        ):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def working():
        """Buildah's containers for this build."""
        found = engine.storage().glob("*-containers/*/userdata/buildah.json")
        return [path for path in found if str(folder) in path.read_text()]

    with killed_afterwards(engine, program):
        wait_until(running=True)
        choose_engine(engine.name)
        wait_until(running=True)
    choose_engine(engine.name)
    wait_until(running=False)
    assert str(folder) not in Path("/proc/mounts").read_text()
    assert engine.name != "podman" or not working()


def test_a_failed_build_names_its_log(engine, context, log):
    folder = context("RUN echo $((6 * 7))nd; exit 4")
    with (
        pytest.raises(StepFailed) as failure,
        engine.build_dockerfile(folder, {"START": BASE}, log),
    ):
        pass
    assert "42nd" in failure.value.log.read_text()


def test_a_saved_image_is_dockers_archive(engine, tiny, log, tmp_path):
    (archive := tmp_path / "a:b, c.tar").write_text("older")
    engine.save(engine.assemble(recipe := tiny(), {}, log), archive)
    with tarfile.open(archive) as saved:
        (manifest,) = json.load(saved.extractfile("manifest.json"))
        config = json.load(saved.extractfile(manifest["Config"]))["config"]
        with tarfile.open(fileobj=saved.extractfile(manifest["Layers"][-1])) as layer:
            assert "cell/Dockerfile" in layer.getnames()
    assert config["Labels"]["hvd-ci.cell"] == recipe.cell.name


def test_a_failed_save_says_why_and_leaves_no_file(engine, tmp_path):
    with pytest.raises(BadInput, match="no image hvd-ci-test-absent"):
        engine.save("hvd-ci-test-absent", tmp_path / "a.tar")
    with pytest.raises(Unavailable, match=r"cannot write .*absent"):
        engine.save(BASE, tmp_path / "absent/a.tar")
    (full := tmp_path / "full").symlink_to("/dev/full")
    with pytest.raises(Unavailable, match=r"(?i)no space left"):
        engine.save(BASE, full)
    assert not list(tmp_path.glob("*.tar"))
