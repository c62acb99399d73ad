"""What a package's description does to a recipe."""

import json

import pytest

from hvd_ci.lock.locker import Locker, this_platform
from hvd_ci.recipe.steps import guest_files


def recipe_of(project, description="{}", version="1.0", more=""):
    cell = f"{{python: 3.8, torch: 2.0.0, ops: {version}}}"
    return project.recipes(f"packages: {{ops: {description}, {more}}}\nbaseline: {cell}")[0]


def test_a_plain_package_is_locked_and_checked_and_compiles_nothing(project):
    first, second = (recipe_of(project, "{distribution: My_Ops}", v) for v in ("1.0", "2.0"))
    assert (first.packages["my-ops"], second.packages["my-ops"]) == ("1.0", "2.0")
    assert first.key != second.key
    assert first.extensions == second.extensions
    assert json.loads(first.files[f"{first.cell.name}/expected.json"])["checks"] == {"ops": ""}


def test_its_check_counts_in_the_key_and_needs_no_new_lock(project):
    first, second = (recipe_of(project, f"{{check: {check}}}") for check in ("'true'", "none"))
    assert first.key != second.key
    assert first.lock == second.lock


def test_its_layer_programs_and_variables_reach_the_image(project):
    plain = recipe_of(project)
    recipe = recipe_of(
        project,
        "{layers: [{name: ops, order: 150}], warm-up: {import: ops.core}, "
        "conda: {tools: {specs: [ucx 1.*]}}, env: {OPS_HOME: '{root}/tools'}}",
    )
    order = [step.id for step in recipe.steps if step.in_image]
    assert order[4:7] == ["add-tools", "install-dependencies", "install-ops"]
    assert "--import=ops.core" in recipe.step("install-ops").command
    assert [p.layer for p in recipe.lock.packages if p.name == "ops"] == ["ops"]
    env = recipe.environment(project.root, "")
    assert env["OPS_HOME"] == f"{project.root}/tools"
    assert f"{project.root}/tools/bin" in env["PATH"]
    assert Locker(project.matrix()).inputs(recipe.cell, this_platform()) != plain.lock.inputs


def test_horovod_can_be_compiled_after_a_declared_package(project):
    after = "horovod: {compile: {after: [ops], env: {OPS: 1}}}"
    layer = "{layers: [{name: ops, order: 150}]}"
    first, second = (recipe_of(project, layer, version, after) for version in ("1.0", "2.0"))
    assert first.extensions[0].key != second.extensions[0].key
    assert (
        recipe_of(project, "{}", more="horovod: {compile: {after: [ops]}}").key
        != recipe_of(project).key
    )
    step = first.step("compile-torch")
    assert step.on == "install-ops"
    assert {"--env=OPS=1", "--env=HOROVOD_WITHOUT_NVTX=1"} <= set(step.command)


@pytest.mark.parametrize(
    ("description", "more"),
    [("{env: {CXXFLAGS: -Iinc}}", ""), ("{}", "horovod: {compile: {env: {CXXFLAGS: -Iinc}}}")],
)
def test_a_file_that_a_description_names_for_the_compiler_counts(project, description, more):
    project.write("inc/a.h", "one")
    first = recipe_of(project, description, more=more)
    assert "--env=CXXFLAGS=-Iinc" in first.step("compile-torch").command
    project.write("inc/a.h", "two")
    assert recipe_of(project, description, more=more).extensions != first.extensions


SOURCE = '''"""A module."""
import os


class Empty:
    """Nothing else."""


def text(é="#"):  # Why.
    """More
    lines."""
    # A remark.
    return f"""{é} # kept

kept""" + os.sep
'''


def test_the_copy_of_a_program_does_what_the_program_does():
    scope = {}
    exec(guest_files.without_comments(SOURCE), scope)
    assert scope["text"]() == "# # kept\n\nkept/"


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("  # Why.", "", True),
        ("# A remark.", "# One.\n\n    # Two.", True),
        ("A module.", "Two\nlines.", True),
        ("# kept", "# changed", False),
        ("kept\n\nkept", "kept\nkept", False),
    ],
)
def test_only_an_edit_to_code_changes_the_copy(old, new, same):
    edited = SOURCE.replace(old, new)
    assert (guest_files.without_comments(edited) == guest_files.without_comments(SOURCE)) == same
