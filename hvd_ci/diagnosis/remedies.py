"""The remedy for a failure in a cell: the line of the matrix, and what to write there."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from string import Template

from packaging.utils import canonicalize_name

from hvd_ci.diagnosis.causes import CAUSES, Case, cases_in
from hvd_ci.diagnosis.culprits import culprit_in
from hvd_ci.diagnosis.knowledge import read_knowledge
from hvd_ci.diagnosis.origin import DECLARATION, REQUIREMENT, SUITE, Origin
from hvd_ci.diagnosis.symbols import missing_symbol
from hvd_ci.matrix.model import EXISTING, HOROVOD

_STEP = re.compile(r"(?:(?:fetch|backend|compile|add-wheel|install|ask)-)?(.+)")
# What a git requirement's steps and checks have before its name.
GIT = "git-"
# uv's words for a source package that it could not make a wheel of.
_UNBUILT = re.compile(r"Failed to (?:download and )?build:?\s+`(?!horovod=)([\w.-]+)==([^`\s]+)`")
_REQUIREMENTS = ("pip", "extra-pip", "overrides")
_CULPRITS = {"compiled", "git", "named"}


@dataclass(frozen=True)
class FailureContext:
    """What is known of one failure."""

    cause: str | None = None
    # The lines that show it.
    evidence: str = ""
    # Where it happened: in a step of the build, a check, or a suite.
    step: str = ""
    check: str = ""
    suite: bool = False
    offline: bool = False


class _Text(Template):
    braceidpattern = r"@?[\w.-]+"


def remedy_for(mishap: FailureContext, origin: Origin) -> str | None:
    """None only for a test that failed by itself, which no line of the matrix would mend."""
    scene = _Scene(mishap, origin)
    cause = CAUSES.get(mishap.cause or "")
    own = cause.matrix if cause else ()
    parts = (
        scene.advise(_cases("also")),
        scene.advise((*_cases("first"), *own, *_cases("last"))),
        missing_symbol(mishap.evidence) if own else None,
    )
    return " ".join(str(part) for part in parts if part) or None


def remedy_among(cases: Iterable[Case], origin: Origin) -> str | None:
    return _Scene(FailureContext(), origin).advise(cases)


def is_unbuilt(output: str) -> bool:
    return bool(_UNBUILT.search(output))


@cache
def _cases(name: str) -> tuple[Case, ...]:
    return cases_in(read_knowledge("remedies")[name])


class _Scene:
    """The facts that choose a case, and the words that fill it in. remedies.yaml lists both."""

    def __init__(self, mishap: FailureContext, origin: Origin) -> None:
        self._mishap = mishap
        self._origin = origin
        self._frameworks = [axis for axis, each in origin.packages.items() if each.framework]
        installing = mishap.step.startswith("install-")
        self._unbuilt = _UNBUILT.search(mishap.evidence) if installing else None
        self._named = self._named_in_suite()
        self._name = self._subject()
        self._facts = {fact for fact, holds in self._judge().items() if holds}

    def advise(self, cases: Iterable[Case]) -> str | None:
        if not (chosen := self._choose(cases)):
            return None
        case, said = chosen
        text = f"{self._origin.place(*self._keys(case.keys))}: {self._fill(case.remedy, said)}"
        # A case that is not about compiling says nothing of which package it was.
        if _CULPRITS & self._facts and not {*_CULPRITS, "unbuilt"} & {*case.when}:
            text += f" {self._fill('$culprit', said)}"
        return text

    def _named_in_suite(self) -> str:
        """A suite runs any package's code, so only what it printed tells whose failed."""
        mishap, origin = self._mishap, self._origin
        name = culprit_in(mishap.evidence, mishap.cause) if mishap.suite and mishap.cause else None
        return origin.axis_of(name) or name if name and name != HOROVOD else ""

    def _subject(self) -> str:
        """The package that failed: an axis, or a distribution that is none."""
        mishap, packages = self._mishap, self._origin.packages
        if self._unbuilt:
            return self._origin.axis_of(self._unbuilt[1]) or canonicalize_name(self._unbuilt[1])
        step = _STEP.fullmatch(mishap.step)
        for named in (step[1] if step else "", *mishap.check.split(":")[1:2]):
            if named in packages or named.startswith(GIT):
                return named if named in packages else named.removeprefix(GIT)
        for axis, each in packages.items():
            names = "|".join(re.escape(n.replace("-", "_")) for n in (axis, each.distribution))
            if each.compiled and re.search(rf"/({names})([/._][^\s:]*)?\.so\b", mishap.evidence):
                return axis
        if self._named:
            return self._named
        mentioned = [axis for axis in self._frameworks if axis in mishap.evidence.lower()]
        candidates = mentioned or self._frameworks
        return candidates[0] if len(candidates) == 1 else ""

    def _judge(self) -> dict[str, object]:
        mishap, origin, axes = self._mishap, self._origin, self._origin.axes
        member, value = origin.packages.get(self._name), axes.get(self._name) or ""
        package = self._name and not (member and member.framework)
        horovod = origin.has_horovod and not package
        source = (axes.get(HOROVOD) or "") if horovod else value
        compiled = member and member.compiled and value != EXISTING
        named = package and self._name == self._named and not compiled
        return {
            "horovod": horovod,
            "framework": self._frameworks,
            "package": package,
            "axis": member,
            "compiled": compiled,
            "named": named,
            "listed": member and member.listed,
            "git": package and not (member or named or self._unbuilt),
            "unbuilt": self._unbuilt,
            "checkout": source.startswith(("path:", "git:")),
            "existing": axes.get("python") == EXISTING,
            "taken": value == EXISTING,
            "base": axes.get("base"),
            "gpu": axes.get("cuda"),
            "mpi": axes.get("controller", "gloo") != "gloo",
            "together": axes.get("compile") == "together",
            "lowest": axes.get("resolution") == "lowest",
            "suite": mishap.suite,
            "offline": mishap.offline,
            "cause": mishap.cause,
            "installing": mishap.step.startswith("install-") and mishap.step != "install-horovod",
            "compiling": mishap.step.startswith("compile-"),
            f"step-{mishap.step}": True,
            f"check-{mishap.check.partition(':')[0]}": True,
        }

    def _choose(self, cases: Iterable[Case]) -> tuple[Case, dict[str, str]] | None:
        for case in cases:
            fits = self._facts.issuperset(case.when) and self._facts.isdisjoint(case.unless)
            if fits and (found := re.search(case.match, self._mishap.evidence)):
                return case, found.groupdict("")
        return None

    def _keys(self, keys: Iterable[str]) -> list[str]:
        packages = self._origin.packages
        member = packages.get(self._name)
        distribution = member.distribution if member else self._name
        # What is no axis of the cell stands in its `pip`, or in a file that is named there.
        as_axis = member and not member.listed
        own = [self._name] if as_axis else [REQUIREMENT + distribution, *_REQUIREMENTS]
        framework = [self._name] if self._name in self._frameworks else self._frameworks
        spelt = {
            "PACKAGE": ["base", *own] if "taken" in self._facts else own,
            "FRAMEWORK": framework,
            "DECLARATION": [DECLARATION + self._name],
        }
        if not self._name:
            spelt["PACKAGE"] = framework
        found = [each for key in keys for each in spelt.get(key, [key])]
        return [*found, SUITE] if found and found[0].startswith(SUITE) else found

    def _fill(self, text: str, said: Mapping[str, str]) -> str:
        template = _Text(text)
        found = (match["named"] or match["braced"] for match in template.pattern.finditer(text))
        return template.substitute({word: self._word(word, said) for word in found if word})

    def _word(self, word: str, said: Mapping[str, str]) -> str:
        if word in said:
            return said[word]
        if word.startswith("@"):
            keys = self._keys([word[1:]])
            known = any(key in self._origin.lines for key in keys)
            return f" ({self._origin.place(*keys)})" if known else ""
        if word == "name":
            return self._name or "` or `".join(self._frameworks)
        if word == "version":
            return self._unbuilt[2] if self._unbuilt else ""
        chosen = self._choose(cases_in(read_knowledge("remedies")["phrases"][word]))
        return self._fill(chosen[0].remedy, chosen[1]) if chosen else ""
