import shutil
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from hvd_ci.build import history
from hvd_ci.ci.actions import machine
from hvd_ci.cli.main import run
from hvd_ci.support.files import write_atomically


@pytest.fixture
def cache(step, tmp_path):
    step.set(HVD_CI_CACHE=tmp_path / "cache")
    return tmp_path / "cache"


def test_the_runners_engine_wins_and_must_have_containers(step, cache, capsys):
    step.set(HVD_CI_DEFAULT_ENGINE="podman")
    assert run(["github", "setup"]) == 0 and "\npodman\n" in step.read("ENV")
    step.set(HVD_CI_ENGINE="host")
    assert run(["github", "setup"]) == 2 and "to docker or podman" in capsys.readouterr().err


def test_what_a_runner_keeps_stays_out_of_githubs_cache(step, cache):
    (cache / "extensions").mkdir(parents=True)
    assert run(["github", "setup"]) == 0
    assert step.read("OUTPUT").splitlines()[1::3] == ["", str(cache / "passes")]


@pytest.mark.parametrize("free", [machine.ROOM_FOR_A_CELL - 1, machine.ROOM_FOR_A_CELL])
def test_images_go_only_when_the_disk_is_short_and_extensions_stay(cache, monkeypatch, free):
    engine = Mock()
    monkeypatch.setattr(machine, "choose_engine", lambda _: engine)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    note = history.Note(
        engine="docker", image="cells:k", project="", cell="a", key="k", inputs={}, extensions=[]
    )
    write_atomically(note.path, note.model_dump_json())
    (extension := cache / "extensions" / f"{'0' * 64}.partial").mkdir(parents=True)
    machine.make_room()
    short = free < machine.ROOM_FOR_A_CELL
    done = [(name, *arguments) for name, arguments, _ in engine.method_calls if arguments]
    assert done == ([("remove", "cells:k"), ("prune", True)] if short else [])
    assert bool(history.notes()) != short and extension.exists()
