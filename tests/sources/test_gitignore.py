"""A file that git ignores is in no build context and no staged archive."""

import gzip
import shutil
import subprocess

import pytest

from hvd_ci.recipe.images import images_dir
from hvd_ci.sources import ignored_advice
from hvd_ci.support.errors import BadInput, Unavailable

SECRET = "made-up-secret"
CELL = "baseline: {python: 3.8, torch: 2.0.0, %s}\n"
TEMPLATE = (
    '{%% extends "builtin/Dockerfile.j2" %%}\n{%% block base %%}\nCOPY %s /x/\n{%% endblock %%}\n'
)


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", "-C", folder, *identity, *arguments], check=True, capture_output=True)


def as_package(project):
    project.write("demo/setup.py", "")
    project.write("matrix.yaml", CELL % "demo: {path: demo}" + "packages: {demo: {compile: {}}}")
    return "demo"


def as_checkout(project):
    project.checkout()
    project.write("matrix.yaml", CELL % "horovod: {path: horovod-src}")
    return "horovod-src/horovod"


def as_named(project):
    project.write("matrix.yaml", CELL % "env: {CXXFLAGS: -Iinclude}")
    return "include"


def as_templates(project):
    project.write("matrix.yaml", CELL % "")
    project.write("templates/Dockerfile.j2", TEMPLATE % "extra extra/*.key")
    return "images/extra"


def handed_on(project, tmp_path):
    """Every byte of a build's context and of the staged archives."""
    images_dir.update(project.matrix())
    (recipe,) = project.recipes()
    shutil.rmtree(tmp_path / "context", ignore_errors=True)
    recipe.write_context(tmp_path / "context")
    paths = (*(tmp_path / "context").rglob("*"), *project.images.glob(".staged/*"))
    contents = (path.read_bytes() for path in paths if path.is_file())
    unpacked = (gzip.decompress(it) if it.startswith(b"\x1f\x8b") else it for it in contents)
    return b"".join(unpacked).decode("latin-1")


@pytest.mark.parametrize("use", [as_package, as_checkout, as_named, as_templates])
@pytest.mark.parametrize("layout", ["committed", "new", "no repository", "above", "submodule"])
def test_no_ignored_file_is_handed_on(project, tmp_path, use, layout):
    folder = use(project)
    rules = {"above": tmp_path, "submodule": project.root / folder}.get(layout, project.root)
    project.write(f"{folder}/deep/kept.h", "kept-content")
    (rules / ".gitignore").write_text(".env\n*.key\nprivate/\n")
    for name in (".env", "deep/.env", "a.key", "private/é a.h"):
        project.write(f"{folder}/{name}", SECRET)
    (project.root / folder / "link.h").symlink_to("a.key")
    (project.root / folder / "linked").symlink_to("private")
    if layout != "no repository":
        git(rules, "init")
    if layout in ("committed", "submodule"):
        git(rules, "add", ".")
        git(rules, "commit", "-m", "x")
    if layout == "submodule":
        git(project.root, "init")
        git(project.root, "add", ".")
    content = handed_on(project, tmp_path)
    assert "kept-content" in content
    assert SECRET not in content


def test_a_tracked_file_is_handed_on_whatever_the_rules_say(project, tmp_path):
    project.write(f"{as_package(project)}/table.key", "kept-content")
    project.write(".gitignore", "*.key")
    git(project.root, "init")
    (before,) = project.recipes()
    project.write("demo/table.key", "kept-content, edited")
    assert project.recipes()[0].key == before.key
    said = ignored_advice.advice(project.matrix(), before.cell, "table.key: No such file")
    assert "git ignores demo/table.key" in said
    git(project.root, "add", "-f", "demo/table.key")
    assert "kept-content" in handed_on(project, tmp_path)


@pytest.mark.parametrize(("rules", "own"), [("demo/\n.env\n", ""), ("*\n", ".env\n")])
def test_a_folder_that_is_ignored_whole_is_built_if_the_matrix_names_it(
    project, tmp_path, rules, own
):
    project.write(f"{as_package(project)}/a.c", "kept-content")
    project.write("demo/.env", SECRET)
    project.write(".gitignore", rules)
    project.write("demo/.gitignore", own)
    git(project.root, "init")
    content = handed_on(project, tmp_path)
    assert "kept-content" in content
    assert SECRET not in content


def test_a_folder_of_ignored_files_or_a_link_to_one_gives_nothing(project, tmp_path):
    project.write(f"{as_named(project)}/.env", SECRET)
    project.write(".env", SECRET)
    project.write(".gitignore", ".env")
    assert SECRET not in handed_on(project, tmp_path)
    (project.root / "include/settings").symlink_to("../.env")
    assert SECRET not in handed_on(project, tmp_path)


def test_an_ignored_file_that_is_named_is_refused_with_its_line(project):
    project.write(".gitignore", "*.key")
    project.write("images/a.key", SECRET)
    with pytest.raises(BadInput, match=r"matrix.yaml:1: CXXFLAGS names images/a.key, which git ig"):
        project.recipes(CELL % "env: {CXXFLAGS: -include images/a.key}")


def test_an_ignored_file_that_a_template_copies_is_refused_with_its_line(project):
    project.write(".gitignore", "*.key")
    project.write("images/a.key", SECRET)
    project.write("templates/Dockerfile.j2", TEMPLATE % "a.key")
    with pytest.raises(BadInput, match=r"Dockerfile.j2:3: the template reads a.key, which git ig"):
        project.recipes(CELL % "")


def test_with_rules_and_no_git_nothing_is_built(project, monkeypatch):
    as_package(project)
    monkeypatch.setenv("PATH", "")
    assert project.recipes()
    project.write(".gitignore", ".env")
    with pytest.raises(Unavailable, match="Install git"):
        project.recipes()
