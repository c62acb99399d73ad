"""All engines keep the protocol's promises. The base image has no Python, so these use sh."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from hvd_ci.engines import registration
from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.protocol import Launch
from hvd_ci.engines.registration import registered
from hvd_ci.support.errors import BadInput, Unavailable


@pytest.fixture(
    params=[
        pytest.param(name, marks=[pytest.mark.engine(name)] if name in ("docker", "podman") else [])
        for name in registered()
    ]
)
def place(request, bare_project):
    try:
        return choose_engine(request.param), registered()[request.param].plain_image()
    except Unavailable as error:
        pytest.skip(error.message)


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def sleepers(seconds):
    found = psutil.process_iter(["cmdline", "status"])
    return [p for p in found if p.info["cmdline"] == ["sleep", seconds]]


def test_output_exit_code_folder_and_environment(place, bare_project, tmp_path):
    engine, image = place
    text = "a \"b\" $HOME 'c'\n<d>"
    launch = Launch(
        ("sh", "-c", 'printf %s "$TEXT" > made; echo out; echo err >&2; exit 7'),
        workdir=bare_project.root,
        env={"TEXT": text},
        writable=(bare_project.root,),
    )
    process = engine.start(image, launch, tmp_path / "log")
    assert process.wait(60) == 7
    process.close()
    assert sorted((tmp_path / "log").read_text().split()) == ["err", "out"]
    assert (bare_project.root / "made").read_text() == text


def test_last_words_with_no_newline_are_kept(place, tmp_path):
    engine, image = place
    for attempt in "12345":
        launch = Launch(("sh", "-c", f"sleep 0.0{attempt}; printf {attempt}"))
        process = engine.start(image, launch, tmp_path / "log")
        assert process.wait(60) == 0
        process.close()
    assert (tmp_path / "log").read_text() == "12345"


@pytest.mark.parametrize("detach", ["setsid", "env -i", "env -i setsid"])
def test_close_ends_a_process_with_its_own_session_or_environment(place, tmp_path, detach):
    engine, image = place
    seconds = f"600.{os.getpid()}1"
    launch = Launch(("sh", "-c", f"{detach} sleep {seconds} & wait"))
    process = engine.start(image, launch, tmp_path / "log")
    wait_for(lambda: sleepers(seconds))
    assert process.wait(0.05) is None
    process.close()
    process.close()
    wait_for(lambda: not sleepers(seconds))


def test_after_kill_9_the_next_run_cleans_up_but_spares_the_living(place, tmp_path):
    engine, image = place
    seconds = f"600.{os.getpid()}2"
    script = f"""
import pathlib
from hvd_ci.engines.choose import choose_engine
from hvd_ci.engines.protocol import Launch
launch = Launch(("sh", "-c", "env -i sleep {seconds}; true"))
log = pathlib.Path({str(tmp_path / "log")!r})
choose_engine({engine.name!r}).start({image!r}, launch, log).wait()
"""
    with subprocess.Popen([sys.executable, "-c", script]) as earlier:
        try:
            wait_for(lambda: sleepers(seconds))
            choose_engine(engine.name)
            assert sleepers(seconds)
        finally:
            earlier.send_signal(signal.SIGKILL)
    assert sleepers(seconds)
    choose_engine(engine.name)
    wait_for(lambda: not sleepers(seconds))


def test_an_unknown_image_is_bad_input(place, tmp_path):
    with pytest.raises(BadInput, match="no-such-image"):
        place[0].start("no-such-image", Launch(("true",)), tmp_path / "log")


def test_auto_says_which_engine_it_took(bare_project, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    known = registered()
    monkeypatch.setattr(
        registration, "registered", lambda: {n: known[n] for n in ("docker", "podman", "host")}
    )
    assert choose_engine("auto").name == "host"
    assert "engine: host (no Docker engine answers)" in capsys.readouterr().err
    with pytest.raises(Unavailable, match="no Docker engine answers"):
        choose_engine("docker")


@pytest.mark.parametrize("setting", ["apt: [git]", "base: example.com/base:1"])
def test_the_host_refuses_what_needs_an_image(project, setting):
    (recipe,) = project.recipes(f"baseline: {{python: 3.8, torch: 2.0.0, {setting}}}")
    with pytest.raises(Unavailable, match="--engine docker"):
        choose_engine("host").check(recipe)
