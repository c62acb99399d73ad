"""Write one rank's cases as JUnit, named as pytest's own JUnit names them."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lxml import etree

from hvd_ci.results.model import CaseId
from hvd_ci.runner.cases import Case
from hvd_ci.support.files import write_atomically

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_ELEMENTS = {"failed": "failure", "error": "error", "skipped": "skipped", "xfailed": "skipped"}


def write_junit(path: Path, cases: Sequence[Case], class_prefix: str = "") -> None:
    counts = Counter(_ELEMENTS.get(case.outcome) for case in cases)
    root = etree.Element("testsuites")
    suite = etree.SubElement(
        root,
        "testsuite",
        name="pytest",
        tests=str(len(cases)),
        failures=str(counts["failure"]),
        errors=str(counts["error"]),
        skipped=str(counts["skipped"]),
        time=f"{sum(case.seconds for case in cases):.3f}",
    )
    for case in cases:
        classname, name = case_id(case.test, class_prefix)
        element = etree.SubElement(
            suite, "testcase", classname=classname, name=name, time=f"{case.seconds:.3f}"
        )
        if tag := "flakyFailure" if case.flaky else _ELEMENTS.get(case.outcome):
            detail = etree.SubElement(element, tag, message=_clean(case.message))
            detail.text = _clean(case.text)
            if tag == "skipped":
                detail.set("type", "pytest.xfail" if case.outcome == "xfailed" else "pytest.skip")
    write_atomically(path, etree.tostring(root, encoding="utf-8", xml_declaration=True))


def case_id(test: str, class_prefix: str = "") -> CaseId:
    address, bracket, parameters = test.partition("[")
    file, *names = address.split("::")
    names.insert(0, file.removesuffix(".py").replace("/", "."))
    names[-1] += bracket + parameters
    *classes, name = names
    return CaseId(_clean(".".join(filter(None, [class_prefix, *classes]))), _clean(name))


def _clean(text: str) -> str:
    return _NOT_XML.sub(lambda match: f"#x{ord(match[0]):02X}", text)
