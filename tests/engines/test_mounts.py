"""Data appears at its place for one launch, and the project is afterwards as it was."""

import subprocess
import sys
import threading
from contextlib import closing

import pytest

from hvd_ci.engines import mount_points
from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.host import overlay
from hvd_ci.engines.protocol import CannotMount, Launch, Mount
from hvd_ci.engines.registration import registered
from tests.container_engines import CONTAINER_ENGINES


class Place:
    def __init__(self, folder):
        self.project, self.log = folder / "project, here", folder / "log"
        self.project.mkdir()
        (folder / "images").mkdir()
        (folder / "images/one").write_text("pixels")
        (folder / "labels").write_text("cat")
        self.folder = Mount(folder / "images", self.project / "data/all/images")
        self.file = Mount(folder / "labels", self.project / "data/labels.txt")

    def start(self, script, *mounts):
        argv = ("sh", "-ec", script)
        launch = Launch(argv, self.project, writable=(self.project,), mounts=mounts)
        return closing(self.engine.start(self.image, launch, self.log))

    def run(self, script, *mounts):
        self.log.write_text("")
        with self.start(script, *mounts) as process:
            assert process.wait(60) == 0, self.log.read_text()
        return self.log.read_text()

    def left(self):
        return sorted(str(path.relative_to(self.project)) for path in self.project.rglob("*"))


@pytest.fixture(params=[*CONTAINER_ENGINES, "auto", "overlay", "copy"])
def place(request, tmp_path, host, monkeypatch):
    """`auto` is an interpreter that is no image of ours, and so gets only the mounts."""
    place, way = Place(tmp_path), request.param
    if way in ("auto", "overlay") and (why := overlay.refusal()):
        pytest.skip(f"this machine allows no overlay: {why}")
    name = way if way in registered() else "host"
    place.engine, place.image = choose_engine(name), registered()[name].plain_image()
    if way in ("overlay", "copy"):
        monkeypatch.setenv("HVD_CI_ISOLATION", way)
        place.image = host.build().image
    place.has_mounts = way != "copy"
    return place


def test_data_is_there_and_only_what_the_launch_wrote_stays(place):
    script = "cat data/all/images/one data/labels.txt; touch data/mine"

    assert place.run(script, place.folder, place.file) == "pixelscat"
    assert place.left() == ["data", "data/mine"]


def test_it_is_read_only_wherever_the_engine_can_mount(place):
    place.run("touch data/all/images/new || true", place.folder)

    assert place.engine.can_mount() == place.has_mounts
    assert (place.folder.source / "new").exists() != place.has_mounts


def test_the_end_of_one_launch_does_not_take_it_from_another(place):
    with place.start("until [ -e go ]; do sleep 0.02; done; cat data/labels.txt", place.file) as it:
        place.run("true", place.file)
        (place.project / "go").touch()
        assert it.wait(60) == 0
    assert place.left() == ["go"]


def test_a_file_of_the_user_is_covered_or_refused_and_never_lost(place):
    place.file.target.parent.mkdir()
    place.file.target.write_text("mine")

    if place.has_mounts:
        assert place.run("cat data/labels.txt", place.file) == "cat"
    else:
        with pytest.raises(CannotMount, match="in the way"):
            place.run("true", place.file)
    with pytest.raises(CannotMount, match="in the way"):
        place.run("true", Mount(place.folder.source, place.file.target))
    assert place.file.target.read_text() == "mine"


def test_links_to_different_data_at_one_path_take_turns(tmp_path, bare_project):
    place, seen = Place(tmp_path), []

    def second():
        with mount_points.held([Mount(place.folder.source, place.file.target)], as_links=True):
            seen.append(place.file.target.is_dir())

    with mount_points.held([place.file], as_links=True):
        (waiting := threading.Thread(target=second)).start()
        waiting.join(0.3)
        assert place.file.target.read_text() == "cat"
    waiting.join(30)
    assert (seen, place.left()) == ([True], [])


def test_the_next_run_removes_what_a_killed_one_left(tmp_path, bare_project):
    place = Place(tmp_path)
    program = (
        "import os, pathlib, sys; from hvd_ci.engines import mount_points as m\n"
        "with m.held([m.Mount(*map(pathlib.Path, sys.argv[1:]))]): os._exit(0)"
    )
    subprocess.run(
        [sys.executable, "-c", program, place.file.source, place.file.target], check=True
    )
    assert place.left() == ["data", "data/labels.txt"]

    mount_points.remove_unused()

    assert place.left() == []
