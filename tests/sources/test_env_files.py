"""Files that a cell's variables name are copied into the build, and count by their content."""

import json

import pytest

from hvd_ci.sources import env_files
from hvd_ci.support.errors import BadInput


def recipe_with(project, more="", **env):
    matrix = f"baseline:\n  python: 3.8\n  torch: 2.0.0\n  {more}\n  env: {json.dumps(env)}\n"
    return project.recipes(matrix)[0]


def both_keys(recipe):
    return {recipe.key, recipe.extensions[0].key}


@pytest.mark.parametrize(
    ("name", "value", "file"),
    [
        ("CMAKE_TOOLCHAIN_FILE", "ours.cmake", "ours.cmake"),
        ("CMAKE_TOOLCHAIN_FILE", "ROOT/ours.cmake", "ours.cmake"),
        ("CMAKE_PREFIX_PATH", "/nowhere:prefix", "prefix/lib/a.cmake"),
        ("HOROVOD_NCCL_HOME", "nccl", "nccl/include/nccl.h"),
        ("CXXFLAGS", "-O2 -Iinclude", "include/deep/a.h"),
        ("CXXFLAGS", "-include 'my config.h'", "my config.h"),
        ("CXXFLAGS", "@flags", "flags"),
        ("LDFLAGS", "-Wl,--version-script=exports.map", "exports.map"),
    ],
)
def test_a_named_file_counts_by_its_content(project, name, value, file):
    env = {name: value.replace("ROOT", str(project.root))}
    project.write(file, "one")
    before = both_keys(recipe_with(project, **env))
    project.write("unrelated.h", "")
    project.write(file, "one")
    assert both_keys(recipe_with(project, **env)) == before
    project.write(file, "two")
    assert both_keys(recipe_with(project, **env)).isdisjoint(before)


@pytest.mark.parametrize(
    ("env", "text"),
    [
        ({"CMAKE_TOOLCHAIN_FILE": "a/first"}, "include(${CMAKE_CURRENT_LIST_DIR}/../b/second)"),
        ({"CXXFLAGS": "-include a/first"}, '#include "../b/second"'),
        ({"CXXFLAGS": "-Ia"}, '#include "../b/second"'),
        ({"CXXFLAGS": "@a/first"}, "-include b/second"),
    ],
)
def test_so_does_a_file_that_it_names(project, env, text):
    project.write("a/first", text)
    project.write("b/second", "one")
    before = both_keys(recipe_with(project, **env))
    project.write("b/second", "two")
    assert both_keys(recipe_with(project, **env)).isdisjoint(before)


@pytest.mark.parametrize("name", ["HOROVOD_TIMELINE", "MY_SETTINGS"])
def test_a_file_that_no_compiler_reads_does_not_count(project, name):
    before = both_keys(recipe_with(project, **{name: "out/a.json"}))
    project.write("out/a.json", "written by a test")
    assert both_keys(recipe_with(project, **{name: "out/a.json"})) == before


def test_a_missing_toolchain_file_is_named_with_its_line(project):
    with pytest.raises(BadInput, match=r"matrix\.yaml:5: CMAKE_TOOLCHAIN_FILE names gone\.cmake"):
        recipe_with(project, CMAKE_TOOLCHAIN_FILE="gone.cmake")


def test_a_system_path_is_the_images_own_where_the_cell_has_a_system(project):
    recipe = recipe_with(project, "apt: [g++]", CXXFLAGS="-include /etc/passwd")
    assert recipe.env_files.of_system == ("/etc/passwd",)
    other = recipe_with(project, "apt: [clang]", CXXFLAGS="-include /etc/passwd")
    assert both_keys(other).isdisjoint(both_keys(recipe))


@pytest.mark.parametrize("folder", ["/usr/share", "big"])
def test_a_folder_past_the_limit_is_refused(project, monkeypatch, folder):
    monkeypatch.setattr(env_files, "LIMIT_BYTES", 3)
    project.write("big/a.h", "four")
    with pytest.raises(BadInput, match="more than a build can copy"):
        recipe_with(project, CXXFLAGS=f"-I{folder}")
