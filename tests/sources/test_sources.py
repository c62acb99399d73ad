import subprocess
import tarfile

import pytest

from hvd_ci.builders.horovod import checkout
from hvd_ci.cli.main import run
from hvd_ci.recipe.images import images_dir
from hvd_ci.sources import gitignore
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import cache_folder
from tests.projects import horovod_files

PATH = "baseline: {python: 3.8, torch: 2.0.0, horovod: {path: horovod-src}}"


def from_git(source, ref="main"):
    return PATH.replace("path: horovod-src", f"git: '{source.as_uri()}', ref: {ref}")


def commit(folder):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    for arguments in (["init", "-qb", "main"], ["add", "."], [*identity, "commit", "-qm", "x"]):
        subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


def test_a_git_ref_stays_on_its_commit_until_upgraded(project):
    source = project.checkout()
    commit(source)
    (first,) = project.recipes(from_git(source))
    project.write("horovod-src/horovod/torch/optimizer.py", "# second\n")
    commit(source)
    (held,) = project.recipes()
    assert held.key == first.key
    assert horovod_files(held)["horovod/torch/optimizer.py"] == b"# first\n"

    assert run(["lock", "--upgrade", "-f", str(project.path)]) == 0
    (moved,) = project.recipes()
    assert moved.key != first.key
    assert moved.extensions[0].key == first.extensions[0].key
    assert "horovod-src" not in moved.lock_path.read_text()


def test_an_unknown_ref_is_bad_input(project):
    commit(source := project.checkout())
    with pytest.raises(BadInput, match="nope"):
        project.recipes(from_git(source, "nope"))


def test_a_checkout_is_staged_in_an_ignored_folder_without_its_tests(project):
    project.checkout()
    images_dir.update(project.matrix(PATH))
    (recipe,) = project.recipes()
    (staged,) = project.images.glob(".staged/*.tar")
    with tarfile.open(staged) as archive:
        names = archive.getnames()
    assert "source/horovod/common/operations.cc" in names
    assert not any("test_torch" in name for name in names)
    assert (
        f"source=.staged/{staged.name}".encode() in recipe.files[f"{recipe.cell.name}/Dockerfile"]
    )
    assert gitignore.is_ignored(staged, project.root)


@pytest.mark.parametrize(
    ("naming", "text", "named", "compiles"),
    [
        ("setup.py", "import build_help", "build_help.py", True),
        ("setup.py", "from tools.flags import FLAGS", "tools/flags.py", True),
        ("setup.py", "open('README.rst')", "README.rst", False),
        ("setup.py", "setup(scripts=['bin/tool.py'])", "bin/tool.py", False),
        ("MANIFEST.in", "graft extra\r\n", "extra/a.h", True),
        ("MANIFEST.in", "recursive-include * *.md *.cmake", "computed/a.cmake", True),
        ("MANIFEST.in", "global-include *.cc", "test/ops/a.cc", True),
        ("CMakeLists.txt", "add_subdirectory(plugins)", "plugins/a.cc", True),
        ("horovod/common/operations.cc", '#include "../../shared/a.h"', "shared/a.h", True),
    ],
)
def test_what_the_build_files_name_is_part_of_a_checkout(project, naming, text, named, compiles):
    project.checkout()
    project.write(f"horovod-src/{named}", "# first\n")
    assert named not in horovod_files(project.recipes(PATH)[0])
    project.write(f"horovod-src/{naming}", text)
    (before,) = project.recipes()
    project.write(f"horovod-src/{named}", "# second\n")
    (after,) = project.recipes()
    assert horovod_files(after)[named] == b"# second\n"
    assert after.key != before.key
    assert (after.extensions[0].key != before.extensions[0].key) == compiles


def test_a_checkout_is_never_patched_by_rule(project):
    project.checkout()
    (recipe,) = project.recipes(PATH.replace("2.0.0", "2.1.2"))
    (release,) = project.recipes("baseline: {python: 3.8, torch: 2.1.2}")
    assert "--patch=cxx17.patch" in release.step("fetch-horovod").command
    assert recipe.step("fetch-horovod").command == ("build.fetch", "horovod", "--staged")


@pytest.mark.parametrize(
    ("missing", "message"),
    [("third_party/gloo/CMakeLists.txt", "git submodule update"), ("setup.py", "not a checkout")],
)
def test_an_incomplete_checkout_gets_a_remedy(project, missing, message):
    (project.checkout() / missing).unlink()
    with pytest.raises(BadInput, match=message):
        project.recipes(PATH)


def test_a_fetch_from_a_git_hook_leaves_the_users_repository_alone(project, monkeypatch):
    commit(project.checkout())
    commit(own := project.checkout("own"))
    before = [(own / ".git" / name).read_text() for name in ("HEAD", "config")]
    monkeypatch.setenv("GIT_DIR", str(own / ".git"))
    (recipe,) = project.recipes(PATH.replace("path: horovod-src", "git: ./horovod-src, ref: main"))
    assert recipe.lock.sources["horovod"].commit
    assert [(own / ".git" / name).read_text() for name in ("HEAD", "config")] == before


def test_a_fetch_that_was_killed_does_not_block_the_next(project):
    commit(source := project.checkout())
    project.recipes(from_git(source))
    (marker,) = cache_folder().glob("git/*/.git/hvd-ci-commit")
    marker.rename(marker.with_name("shallow.lock"))
    assert run(["lock", "--upgrade", "-f", str(project.path)]) == 0


def test_a_checkout_is_digested_once_for_all_its_cells(project, monkeypatch):
    project.checkout()
    calls, select = [], checkout.compile_inputs
    monkeypatch.setattr(checkout, "compile_inputs", lambda files: calls.append(1) or select(files))
    recipes = project.recipes(f"{PATH}\ncells: [{{torch: [2.0.0, 2.0.1, 1.13.1]}}]")
    assert (len(recipes), len(calls)) == (3, 1)
