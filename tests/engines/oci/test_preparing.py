"""Steps that cells share are run once, however the cells' builds overlap."""

import re
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from hvd_ci.engines.log import StepFailed
from hvd_ci.engines.oci import preparing
from tests.container_engines import BASE, CONTAINER_ENGINES, RANDOM, output_of, with_dockerfile


def prepared(recipe, to_compile):
    dockerfile = recipe.files[f"{recipe.cell.name}/Dockerfile"].decode()
    stage = preparing.with_stage(dockerfile, recipe, to_compile).removeprefix(dockerfile)
    return set(re.findall(r"--from=(\S+)", stage))


def test_the_compiler_is_fetched_only_for_an_extension_that_is_not_stored(project):
    (recipe,) = project.recipes("baseline: {python: 3.8, torch: 2.0.0}")
    assert prepared(recipe, ["torch"]) - prepared(recipe, []) == {"get-toolchain"}
    assert {"install-torch", "install-dependencies", "fetch-horovod"} <= prepared(recipe, [])
    assert not {"compile-torch", "install-horovod", "verify"} & prepared(recipe, ["torch"])


def test_a_template_without_our_stages_has_nothing_to_prepare(project):
    (recipe,) = project.recipes("baseline: {python: 3.8, torch: 2.0.0}")
    assert preparing.with_stage("FROM debian AS mine\n", recipe, ["torch"]) == ""


def test_a_batch_takes_builds_until_one_has_ended_and_they_go_on_together():
    batches, events = preparing.Batches(), []
    inside, may_end = ({name: threading.Event() for name in "abc"} for _ in range(2))

    def build(name):
        with batches.joining():
            inside[name].set()
            may_end[name].wait(5)
        events.append(name)

    with ThreadPoolExecutor() as pool:
        first = [pool.submit(build, name) for name in "ab"]
        assert inside["a"].wait(5)
        assert inside["b"].wait(5)
        may_end["a"].set()
        time.sleep(0.1)
        pool.submit(build, "c")
        assert not inside["c"].wait(0.1)
        assert not events
        may_end["b"].set()
        assert [each.result(5) for each in first] == [None, None]
        assert inside["c"].wait(5)
        may_end["c"].set()


def test_a_build_that_fails_holds_up_no_later_batch():
    batches, ran = preparing.Batches(), []
    with pytest.raises(ZeroDivisionError), batches.joining():
        ran.append(1 / 0)
    with batches.joining():
        ran.append("next")
    assert ran == ["next"]


@pytest.mark.parametrize("engine", CONTAINER_ENGINES[:1], indirect=True)
def test_a_step_is_not_run_again_while_a_slow_build_holds_the_one_under_it(engine, tiny, log):
    recipe = tiny()
    lower = [f"FROM {BASE} AS install-torch", f"RUN echo {uuid.uuid4()}; sleep 1"]
    upper = ["FROM install-torch AS install-dependencies", f"RUN {RANDOM} >/shared"]

    def built(name, *lines):
        cell = replace(with_dockerfile(recipe, *lower, *lines), inputs={"cell": name})
        engine.prepare(cell, [], log)
        return engine.assemble(cell, {}, log)

    with ThreadPoolExecutor() as pool:
        slow = pool.submit(built, "slow", "FROM install-torch AS verify", "RUN sleep 6")
        images = [built(n, *upper, "FROM install-dependencies", f"RUN echo {n}") for n in "ab"]
        slow.result()
    first, second = (output_of(engine, image, "cat /shared") for image in images)
    assert first == second


def test_every_cell_learns_why_a_step_that_they_share_failed(engine, tiny, log):
    step = "RUN --mount=source=lock,target=/in sleep 1; echo $((6 * 7)) reasons; exit 4"
    recipe = with_dockerfile(tiny(), f"FROM {BASE} AS install-torch", step, lock="same")

    def build(own_log):
        engine.prepare(recipe, [], own_log)
        engine.assemble(recipe, {}, own_log)

    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(build, log.beside(name)) for name in "abc"]
    for failure in (each.exception() for each in builds):
        assert isinstance(failure, StepFailed)
        assert failure.step.id == "install-torch"
        assert "42 reasons" in failure.log.read_text()
