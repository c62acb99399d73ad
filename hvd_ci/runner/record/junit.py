"""Write one rank's cases as JUnit, named as pytest's own JUnit names them."""

import re
from collections.abc import Sequence
from pathlib import Path

from hvd_ci.results.junit_writer import JUnitSuite, junit_of
from hvd_ci.results.model import CaseId, Outcome, Run
from hvd_ci.runner.model import Case
from hvd_ci.support.files import write_atomically

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(path: Path, cases: Sequence[Case], class_prefix: str = "") -> None:
    runs, skip_types = [], {}
    for case in cases:
        test = case_id(case.test, class_prefix)
        run = Run(test, case.outcome, case.seconds, case.message, case.text, flaky=case.flaky)
        runs.append(run._replace(file=case.file, line=case.line))
        if case.outcome is Outcome.SKIPPED:
            skip_types[test] = "pytest.xfail" if case.xfailed else "pytest.skip"
    suite = JUnitSuite("pytest", runs, skip_types=skip_types)
    write_atomically(path, junit_of("pytest tests", [suite], _clean))


def case_id(test: str, class_prefix: str = "") -> CaseId:
    address, bracket, parameters = test.partition("[")
    file, *names = address.split("::")
    names.insert(0, file.removesuffix(".py").replace("/", "."))
    names[-1] += bracket + parameters
    *classes, name = names
    return CaseId(_clean(".".join(filter(None, [class_prefix, *classes]))), _clean(name))


def _clean(text: str) -> str:
    return _NOT_XML.sub(lambda match: f"#x{ord(match[0]):02X}", text)
