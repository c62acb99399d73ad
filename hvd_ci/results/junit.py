"""Read a JUnit file of any producer, one test case at a time."""

from __future__ import annotations

import hashlib
import math
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import IO

from hvd_ci.results import duplicate_names, xml_stream
from hvd_ci.results.long_text import first_line, shortened, stripped
from hvd_ci.results.model import CaseId, Outcome, Run
from hvd_ci.results.packed_runs import PackedRuns
from hvd_ci.results.xml_stream import CHUNK_BYTES
from hvd_ci.results.xml_stream import Unreadable as Unreadable
from hvd_ci.support.text import shorten

MAX_BYTES = 256 * 2**20
# A file with more runs has them packed, which saves room and costs time.
PACK_RUNS = 50_000
MAX_MESSAGE = 2_000
MAX_DETAIL = 20_000
# The root's name in a file that hvd-ci merged, and the properties of each suite in it.
MERGED = "hvd-ci merged report"
DIGEST, CELL = "hvd-ci.source", "hvd-ci.cell"
# The attribute that keeps a case's origin there. Jenkins' schema allows this one.
ORIGIN = "group"

_CHILDREN = {"error": Outcome.ERROR, "failure": Outcome.FAILED, "skipped": Outcome.SKIPPED}
_FLAKY, _OUTPUT = ("flakyFailure", "flakyError"), ("system-out", "system-err")
_SHOWN = {*_CHILDREN, *_FLAKY, *_OUTPUT}
_READ = {"testcase", "error", "failure"}
# The messages of a case that is a whole module, whose name is its path.
_PYTEST_MODULE = ("collection failure", "collection skipped")
# GoogleTest, CTest and others give the outcome as an attribute.
_STATUSES = {
    **dict.fromkeys(("disabled", "notrun", "skip", "skipped", "suppressed"), Outcome.SKIPPED),
    **dict.fromkeys(("fail", "failed", "failure"), Outcome.FAILED),
    "error": Outcome.ERROR,
}


@dataclass(frozen=True)
class JUnitPart:
    """The runs that came from one original file."""

    digest: str
    runs: Collection[Run]
    cell: str = ""


@dataclass(frozen=True)
class JUnitFile:
    """The runs of a JUnit file, by the original file that each came from."""

    # There is one part, unless the file is merged.
    parts: tuple[JUnitPart, ...]
    merged: bool

    @property
    def runs(self) -> tuple[Run, ...]:
        return tuple(run for part in self.parts for run in part.runs)


def read_junit(path: Path) -> JUnitFile:
    """Read a JUnit file or pipe. Raise Unreadable if its content is anything else."""
    with path.open("rb") as file:
        if file.seekable():
            return _read(file, file)
        # A pipe can be read only once, and parsing takes several passes.
        with tempfile.SpooledTemporaryFile(CHUNK_BYTES) as copy:
            return _read(file, copy)


def starts_as_merged(path: Path) -> bool:
    with suppress(OSError):
        if path.suffix == ".xml":
            with path.open("rb") as file:
                return f'<testsuites name="{MERGED}"'.encode() in file.read(200)
    return False


def _read(file: IO[bytes], copy: IO[bytes]) -> JUnitFile:
    """Hash and parse a file. `copy` is the file itself, or a seekable place to copy it to."""
    digest, size = hashlib.sha256(), 0
    while chunk := file.read(CHUNK_BYTES):
        digest.update(chunk)
        size += len(chunk)
        if size > MAX_BYTES:
            raise Unreadable(f"is larger than the limit of {MAX_BYTES // 2**20} MiB")
        if copy is not file:
            copy.write(chunk)
    return xml_stream.parse(copy, partial(_Reader, digest.hexdigest()[:16])).result()


class _Element:
    """An XML element. Only a test case keeps children, and only those about its outcome."""

    __slots__ = ("all_text", "children", "get", "own_end", "start", "tag", "text")
    # As in ElementTree: what stands before its first child, and all that stands in it.
    text: list[str]
    all_text: list[str]

    def __init__(self, tag: str, attributes: dict[str, str], start: int) -> None:
        self.tag = tag
        self.get = attributes.get
        self.children: list[_Element] = []
        # Positions in the reader's text.
        self.start = start
        self.own_end: int | None = None


class _Reader:
    """A parser's target that turns each test case into a run as it ends."""

    def __init__(self, digest: str) -> None:
        self.digest = digest
        self.text: list[str] = []
        self.document = _Element("", {}, 0)
        self.open = [self.document]
        # How many open elements will need their text.
        self.readers = 0
        self.runs: list[Run] = []
        self.packed = PackedRuns()
        self.parts: list[JUnitPart] = []
        self.properties: dict[str | None, str] = {}
        self.merged = self.jest = self.declares_failures = False
        self.first_suite: _Element | None = None
        # The origin of each open suite, and the number of runs before it.
        self.suites: list[tuple[str, int]] = []
        self.jest_suites: Counter[str] = Counter()
        # The first failure outside a case, and the element that holds it.
        self.stray: tuple[_Element, _Element] | None = None

    def start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2] if ":" in name else name
        parent = self.open[-1]
        if not self.readers:
            self.text.clear()
        element = _Element(tag, attributes, len(self.text))
        self.open.append(element)
        if parent.own_end is None:
            parent.own_end = element.start
        if parent is self.document:
            parent.children.append(element)
            self.merged = attributes.get("name") == MERGED
            self.jest = attributes.get("name") == "jest tests"
        if tag in _READ:
            self.readers += 1
        elif tag == "testsuite" or parent is self.document:
            if any(_number(attributes.get(key)) for key in ("failures", "errors")):
                self.declares_failures = True
            if tag == "testsuite":
                self.first_suite = self.first_suite or element
                by_name = duplicate_names.suite_origin(attributes.get("name", ""))
                self.suites.append((attributes.get("file") or by_name, len(self.runs)))
        elif tag == "property" and self.merged:
            self.properties[attributes.get("name")] = attributes.get("value", "")

    def end(self, name: str) -> None:
        element = self.open.pop()
        tag, parent = element.tag, self.open[-1]
        if tag == "testcase":
            run = _run(element)
            if self.merged or duplicate_names.lacks_class(run.test):
                run = self._with_origin(run, element)
            self.runs.append(run)
            if len(self.runs) >= PACK_RUNS and not any(self._is_jest(o) for o, _ in self.suites):
                self._pack()
        elif parent.tag == "testcase" and tag in _SHOWN:
            parent.children.append(self._with_text(element))
        elif tag in _READ and self.readers == 1:
            self.stray = self.stray or (self._with_text(element), parent)
        elif tag == "testsuite":
            self._end_suite()
        if tag in _READ:
            self.readers -= 1

    def _end_suite(self) -> None:
        origin, start = self.suites.pop()
        if not self.merged:
            if self._is_jest(origin):
                runs = self.runs[start:]
                self.runs[start:] = duplicate_names.mark_jest_suite(origin, runs, self.jest_suites)
        elif len(self.open) == 2:
            known, self.properties = self.properties, {}
            digest = known.get(DIGEST, self.digest)
            self.parts.append(JUnitPart(digest, self._take_runs(), known.get(CELL, "")))

    def _is_jest(self, origin: str) -> bool:
        # Jest names a suite "undefined" where its file has no outer `describe`:
        # https://github.com/jest-community/jest-junit/issues/13
        return origin == "undefined" or (self.jest and origin != "")

    def _pack(self) -> None:
        self.packed.extend(self.runs)
        self.runs.clear()

    def _take_runs(self) -> Collection[Run]:
        if self.packed:
            self._pack()
        runs = self.packed or tuple(self.runs)
        self.packed, self.runs = PackedRuns(), []
        return runs

    def _with_origin(self, run: Run, case: _Element) -> Run:
        if self.merged:
            origin = case.get(ORIGIN)
        elif not any(child.get("message") in _PYTEST_MODULE for child in case.children):
            origin = case.get("file") or (self.suites[-1][0] if self.suites else None)
        else:
            return run
        return run._replace(origin=sys.intern(origin)) if origin else run

    def _with_text(self, element: _Element) -> _Element:
        element.text = self.text[element.start : element.own_end]
        element.all_text = self.text[element.start :]
        return element

    def result(self) -> JUnitFile:
        (root,) = self.document.children
        if root.tag not in ("testsuites", "testsuite"):
            raise Unreadable(f"is not JUnit: its root element is <{root.tag}>")
        if self.merged:
            return JUnitFile(tuple(self.parts), merged=True)
        runs = chain(self.packed, self.runs)
        if self.declares_failures and not any(run.outcome.bad for run in runs):
            failure, suite = self.stray or (None, self.first_suite or root)
            self.runs.append(_suite_error(failure, suite))
        return JUnitFile((JUnitPart(self.digest, self._take_runs()),), merged=False)


def _suite_error(child: _Element | None, suite: _Element) -> Run:
    """Return a run for a suite that failed outside its cases, which must not read as green."""
    message = "the file declares failures, but holds no test case that failed"
    return Run(
        CaseId(suite.get("name", ""), "(suite)"),
        Outcome.ERROR,
        message=message if child is None else _message(child) or message,
        detail="" if child is None else shortened(child.text, MAX_DETAIL),
    )


def _run(case: _Element) -> Run:
    test = _test(case.get("classname", ""), case.get("name", ""))
    seconds = _number(case.get("time"))
    status = case.get("status")
    if status is None and case.own_end is None:
        return Run(test, Outcome.PASSED, seconds)

    stated = _STATUSES.get((case.get("result") or "").lower())
    stated = _STATUSES.get((status or "").lower(), stated)
    shown = [child for child in case.children if child.tag in _CHILDREN]
    outcomes = [_CHILDREN[child.tag] for child in shown]
    if stated is not None:
        outcomes.append(stated)
    outcome = max(outcomes, default=Outcome.PASSED)
    if outcome is Outcome.PASSED:
        shown = [child for child in case.children if child.tag in _FLAKY]
    shown.sort(key=lambda child: -_CHILDREN.get(child.tag, 0))
    message = sys.intern(_message(shown[0])) if shown else ""
    if outcome is Outcome.SKIPPED or (outcome is Outcome.PASSED and not shown):
        return Run(test, outcome, seconds, message)

    pieces: list[str] = []
    for child in shown + [child for child in case.children if child.tag in _OUTPUT]:
        if any(map(str.strip, child.all_text)):
            pieces += ["\n\n", *stripped(child.all_text, "\n")]
    detail = sys.intern(shortened(pieces[1:], MAX_DETAIL))
    line = int(_number(case.get("line"))) or None
    flaky = outcome is Outcome.PASSED
    return Run(test, outcome, seconds, message, detail, case.get("file", ""), line, flaky)


@lru_cache(maxsize=2**16)
def _test(classname: str, name: str) -> CaseId:
    """Return a test's id. Every rank of every cell repeats the names, so they share one."""
    return CaseId(sys.intern(classname), name if name or classname else "(unnamed)")


def _message(child: _Element) -> str:
    message = child.get("message") or ""
    if not message:
        return shortened(list(first_line(stripped(child.text))), MAX_MESSAGE)
    if message == "collection skipped":
        # pytest gives a module's reason only inside the text of a (file, line, reason) tuple.
        reason = re.search(r"Skipped: (.*).\)\s*$", "".join(child.text))
        message = reason[1] if reason else message
    return shorten(message, MAX_MESSAGE)


@lru_cache(maxsize=2**12)
def _number(text: str | None) -> float:
    """Return a number, or 0 for anything that is not positive and finite."""
    if not text:
        return 0
    try:
        # Surefire writes 1,234.5, and some locales 0,5.
        number = float(text.replace(",", "" if "." in text else "."))
    except ValueError:
        return 0
    return number if math.isfinite(number) and number > 0 else 0
