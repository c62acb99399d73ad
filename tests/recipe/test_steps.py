"""Read the rendered Dockerfile as Docker would, and check its order for any matrix."""

import json
import re
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from hvd_ci.builders.step import Step
from hvd_ci.guest.build import conda
from hvd_ci.matrix.load import load_matrix
from hvd_ci.recipe.images.render import cell_files
from hvd_ci.recipe.steps.graph import in_order
from hvd_ci.support.files import write_atomically


def stages_of(dockerfile):
    stages = {}
    for line in dockerfile.replace("\\\n", " ").splitlines():
        if start := re.fullmatch(r"FROM (\S+) AS (\S+)", line):
            stage = stages[start[2]] = {"parent": start[1], "runs": [], "copies": [], "from": []}
        elif line.startswith("RUN") and line.endswith("]"):
            stage["runs"].append(json.loads(line[line.index('["') :]))
            stage["from"] += re.findall(r"--mount=from=([^,]+)", line)
        elif line.startswith("COPY --from"):
            stage["copies"].append(line.split()[-1])
    return stages


def lineage(stages, name):
    """The stage and those under it, oldest first."""
    return [*lineage(stages, stages[name]["parent"]), name] if name in stages else []


def programs(stages, names):
    return [run[2:4] for name in names for run in stages[name]["runs"] if "run.py" in run[1]]


def one_or_list(*values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=2, unique=True)


entries = st.fixed_dictionaries(
    {},
    optional={
        "tensorflow": one_or_list("none", "2.12.0", "nightly"),
        "torch": st.sampled_from(["none", "2.0.0+cpu", "2.5.1"]),
        "mxnet": st.sampled_from(["none", "1.9.1", "mxnet-cu112==1.9.1"]),
        "spark": st.sampled_from(["none", "3.4.0"]),
        "controller": one_or_list("gloo", "openmpi", "openmpi-gloo", "mpich", "intelmpi", "oneccl"),
        "device": st.sampled_from(["cpu", "gpu", "mixed"]),
        "compile": st.sampled_from(["apart", "together"]),
        "horovod": st.sampled_from(
            ["0.28.1", {"path": "src"}, {"git": "https://example.com/h.git", "ref": "main"}]
        ),
        "pip": st.lists(st.sampled_from(["torchvision", "mock", "numpy==1.0"]), unique=True),
        "apt": st.lists(st.sampled_from(["git", "openssh-server"]), unique=True),
    },
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(entries)
def test_horovod_is_compiled_after_its_frameworks_and_nothing_changes_them_later(entry):
    document = {"baseline": {"python": "3.9", "torch": "2.0.0"}, "cells": [entry]}
    assume(entry.get("torch") != "none" or entry.get("mxnet", "none") != "none")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "matrix.yaml").write_text(yaml.safe_dump(document))
        matrix = load_matrix(Path(folder, "matrix.yaml"))
        dockerfiles = {c: cell_files(matrix, c)[f"{c.name}/Dockerfile"] for c in matrix.cells}

    for cell, dockerfile in dockerfiles.items():
        stages = stages_of(dockerfile.decode())
        image = lineage(stages, list(stages)[-1])
        compilers = [
            n
            for n in stages
            if any(run[2] == "builders.horovod.guest.compile" for run in stages[n]["runs"])
        ]
        compiled = [w for n in compilers for w in stages[n]["runs"][0] if w in cell.frameworks]
        assert sorted(compiled) == sorted(cell.frameworks)

        for name in compilers:
            under = lineage(stages, name)[:-1]
            for layer in (*cell.frameworks, "dependencies"):
                assert ["build.install", layer] in programs(stages, under)
            # The image stands on the very layers that were compiled against...
            assert image[: len(under)] == under
            # ...and adds only Spark, links to conda's libraries, a preload, Horovod and the proof.
            later = programs(stages, image[len(under) :])
            harmless = (["build.libraries"], ["build.preload", "libstdc++.so.6"])
            later = [run for run in later if run[1:] != ["spark"] and run not in harmless]
            later = [run for run in later if run[0] != "build.check_requirements"]  # It only reads.
            assert [run[0] for run in later] == ["builders.horovod.guest.install", "probe"]
            copied = [path for n in image[len(under) :] for path in stages[n]["copies"]]
            assert not any("python" in path for path in copied)
            assert ("get-mpi" in stages[name]["from"]) == ("get-mpi" in stages)
            # MXNet's CUDA 11 is the base image's.
            assert ("get-cuda" in stages[name]["from"]) == (cell.cuda == "12.4")
        assert "--lock" in stages[image[-1]]["runs"][-1]


def test_order_comes_from_declared_needs_and_not_from_position():
    steps = [
        Step("horovod", "", after=("torch", "absent"), in_image=True),
        Step("torch", "", after=("python",), in_image=True),
        Step("python", "", in_image=True),
    ]
    chain = [(step.on, step.id) for step in in_order(steps)]
    assert chain == [("base", "python"), ("python", "torch"), ("torch", "horovod")]


@pytest.mark.parametrize("change", ["{spark: 3.3.2}", "{controller: mpich}", "{horovod: 0.27.0}"])
def test_cells_that_differ_late_have_the_same_framework_stages(project, change):
    recipes = project.recipes(f"""
        baseline: {{python: 3.8, tensorflow: 2.10.0, torch: 2.0.0, spark: 3.4.0}}
        cells: [{{}}, {change}]
    """)
    first, second = (stages_of(r.files[f"{r.cell.name}/Dockerfile"].decode()) for r in recipes)
    shared = lineage(first, "install-dependencies")
    assert {"install-tensorflow", "install-torch"} < set(shared)
    assert [first[name] for name in shared] == [second[name] for name in shared]


def test_java_lies_on_the_frameworks_and_keeps_what_spark_runs_on(project, tmp_path):
    (recipe,) = project.recipes("baseline: {python: 3.8, torch: 2.0.0, spark: 3.4.0}")
    assert recipe.step("add-java").on == "install-torch"
    kept = {"bin/java", "lib/jvm/lib/modules", "lib/jvm/include/jni.h", "lib/libz.so.1"}
    jdk = tmp_path / "jdk"
    for name in (*kept, "lib/jvm/lib/src.zip", "lib/jvm/jmods/java.base.jmod", "lib/libz.a"):
        write_atomically(jdk / name, "")
    conda.remove(jdk, list(recipe.step("get-java").command[3:]))
    assert {str(path.relative_to(jdk)) for path in jdk.rglob("*") if path.is_file()} == kept


def test_keras_is_first_imported_in_tensorflows_process_and_torch_in_its_own(project):
    (recipe,) = project.recipes(
        "baseline: {python: 3.8, tensorflow: 2.12.0, keras: 2.12.0, torch: 2.0.0}"
    )
    imports = [word for word in recipe.step("install-dependencies").command if "--import" in word]
    assert imports == ["--import=tensorflow,keras", "--import=torch", "--import=pytest"]


def test_the_host_skips_the_toolchain_when_nothing_is_compiled(project):
    (recipe,) = project.recipes("baseline: {python: 3.8, torch: 2.0.0, controller: openmpi}")
    needed = {s.id for s in recipe.needed_for(recipe.step("install-horovod"), compiling=False)}
    assert {"get-mpi", "install-torch", "fetch-horovod"} < needed
    assert not needed & {"get-toolchain", "compile-torch"}


PAIRED = "baseline: {python: 3.8, tensorflow: 2.12.0, torch: 2.0.0, spark: 3.4.0, env: {A: b}}"


def test_the_pairs_are_imported_on_all_but_horovod_and_with_the_images_variables(project):
    (recipe,) = project.recipes(PAIRED)
    text = recipe.files[f"{recipe.cell.name}/Dockerfile"].decode()
    stages = stages_of(text)
    image, pairs = lineage(stages, "verify"), lineage(stages, "import-pairs")
    assert image == [*pairs[:-1], "install-horovod", "verify"]
    assert "add-preloads" in pairs
    assert "import-pairs" in stages["verify"]["from"]
    early, last = (text.partition(f" AS {name}\n")[2] for name in ("import-pairs", "verify"))
    variables = [re.findall(r"(?m)^ENV .*", each.partition("\nFROM")[0]) for each in (early, last)]
    assert variables[0] == variables[1]
    assert 'ENV A="b"' in variables[0]


def test_with_a_template_the_pairs_are_imported_last(project):
    project.write("templates/Dockerfile.j2", '{% extends "builtin/Dockerfile.j2" %}')
    (recipe,) = project.recipes(PAIRED)
    assert "import-pairs" not in {step.id for step in recipe.steps}
    assert "--pairs" not in recipe.step("verify").command
