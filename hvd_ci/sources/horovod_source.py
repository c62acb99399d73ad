"""Horovod's source when it is not a release: a local checkout, or a git ref."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hvd_ci.matrix.model import Checkout, GitRef
from hvd_ci.sources import checkout, snapshot
from hvd_ci.support import digests, fingerprint, git
from hvd_ci.support.cache_use import mark_used
from hvd_ci.support.errors import BadInput, Unavailable
from hvd_ci.support.files import cache_folder, key_lock, make_folder, remove_tree


@dataclass(frozen=True, eq=False)
class Tree:
    """The files of a checkout that a build uses, read once: what is keyed is what is compiled."""

    files: dict[str, bytes]

    @cached_property
    def native(self) -> str:
        return digests.of_files(checkout.compile_inputs(self.files))

    @cached_property
    def whole(self) -> str:
        return digests.of_files(self.files)

    @property
    def version(self) -> str:
        found = re.search(rb"__version__\s*=\s*['\"]([^'\"]+)", self.files["horovod/__init__.py"])
        return found[1].decode() if found else "0"

    @cached_property
    def archive(self) -> bytes:
        return snapshot.archive(
            {
                f"horovod/{path}": snapshot.File(content, executable=content.startswith(b"#!"))
                for path, content in self.files.items()
            }
        )


def read_tree(folder: Path, project: Path) -> Tree:
    files = checkout.read_files(folder, project) if folder.is_dir() else {}
    for needed in ("setup.py", "CMakeLists.txt", "horovod/__init__.py"):
        if needed not in files:
            raise BadInput(
                f"{folder} is not a checkout of Horovod 0.20 or later: it has no {needed}",
                "Correct `horovod` in the matrix; a path is relative to that file.",
            )
    if "third_party/gloo/CMakeLists.txt" not in files:
        raise BadInput(
            f"{folder} has no submodules", "Run `git submodule update --init --recursive` there."
        )
    return Tree(files)


def staged_path(source: Checkout | GitRef) -> str:
    """Where images/ holds the source for a plain `docker compose build`."""
    named = source.path if isinstance(source, Checkout) else f"{source.url} {source.ref}"
    return f".staged/{digests.of_json(named)[:12]}.tar"


def run_git(clone: Path, *arguments: str) -> str:
    """Run git in a clone, and blame a failure on the matrix's ref."""
    git.require("a git ref needs git")
    try:
        return git.run(clone, *arguments)
    except git.GitFailed as error:
        kind = BadInput if re.search("remote ref|not our ref", error.message) else Unavailable
        raise kind(
            f"git {arguments[0]} failed: {error}",
            "Check the repository and the ref in the matrix; a commit needs its full hash.",
        ) from None


@contextmanager
def checked_out(
    source: GitRef, project: Path, commit: str = "", history: bool = False
) -> Iterator[tuple[str, Path]]:
    """The commit, or else whatever the ref names now, and a folder that holds it."""
    url = str((project / source.url).resolve()) if source.url.startswith(".") else source.url
    clone = cache_folder() / "git" / digests.of_json([url] if history else url)[:16]
    done = clone / ".git/hvd-ci-commit"
    with key_lock(f"git-{clone.name}"):
        if not (done.is_file() and fingerprint.is_sealed(clone)):
            # A fetch that was killed may have left git's own lock files.
            remove_tree(clone)
            make_folder(clone)
        if not commit or not done.exists() or done.read_text() != commit:
            done.unlink(missing_ok=True)
            run_git(clone, "init", "--quiet")
            # Relative submodule addresses are read against it.
            run_git(clone, "config", "remote.origin.url", url)
            wanted, fetched = commit or source.ref, "FETCH_HEAD"
            if history and re.fullmatch(r"[0-9a-f]{7,39}", wanted):
                # No server knows a commit by the start of its hash.
                wanted, fetched = "+refs/heads/*:refs/remotes/origin/*", wanted
            depth = ("--tags", "--force") if history else ("--depth=1",)
            run_git(clone, "fetch", "--quiet", *depth, "--", "origin", wanted)
            run_git(clone, "checkout", "--quiet", "--force", fetched, "--")
            run_git(clone, "submodule", "update", "--quiet", "--init", "--recursive", "--force")
            run_git(clone, "clean", "-qffdx")
            done.write_text(run_git(clone, "rev-parse", "HEAD"))
            fingerprint.seal(clone)
        mark_used(clone)
        yield done.read_text(), clone


def fetch(source: GitRef, project: Path, commit: str = "") -> tuple[str, Tree]:
    with checked_out(source, project, commit) as (found, clone):
        return found, read_tree(clone, clone)
