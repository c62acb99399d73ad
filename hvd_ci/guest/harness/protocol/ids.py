"""Match pytest's ids, in the same way in the cell and outside it."""

from __future__ import annotations

from typing import Iterable

_ROOT = "."


def file_of(test: str) -> str:
    return test.partition("::")[0]


def with_parents(test: str) -> list[str]:
    """Return an id, and the ids of its function, classes, file and folders."""
    file, separator, rest = test.partition("::")
    # Parameters may hold any text.
    names = rest.partition("[")[0].split("::") if separator else []
    folders = file.split("/")
    return [
        test,
        *("::".join([file, *names[: at + 1]]) for at in range(len(names))),
        *("/".join(folders[: at + 1]) for at in range(len(folders))),
        _ROOT,
    ]


class Ids:
    """Some ids of tests, classes, files or folders."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = set(ids)
        self._and_parents = {each for test in self._ids for each in with_parents(test)}

    def cover(self, test: str) -> bool:
        """Return whether it is one of these, or lies in one."""
        return not self._ids.isdisjoint(with_parents(test))

    def overlap(self, test: str) -> bool:
        """Return whether it is one of these, lies in one, or holds one."""
        return test in self._and_parents or self.cover(test)


def to_rerun(failed: Iterable[str], found: Iterable[str]) -> tuple[Ids, list[str]]:
    """Return what to run for the ids that failed, and those of them that are gone.

    `found` has the collected tests, and the collectors that failed or skipped. What is gone may
    have been renamed, so its file stands in for it, or everything if that is gone too.
    """
    present, wanted = Ids(found), list(failed)
    gone = [test for test in wanted if not present.overlap(test)]
    wanted += [file if present.overlap(file) else _ROOT for file in set(map(file_of, gone))]
    return Ids(wanted), gone
