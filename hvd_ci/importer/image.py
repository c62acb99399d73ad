"""Work out what a service's Dockerfile installs besides the packages of its build arguments."""

import json
import re
import shlex
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hvd_ci.importer import shell
from hvd_ci.importer.compose import Service
from hvd_ci.importer.omissions import NO_PLACE, Omission, SourceLocation
from hvd_ci.matrix import values
from hvd_ci.matrix.document import MAX_DEPTH, is_null
from hvd_ci.matrix.pip.setup_script import read_setup_arguments
from hvd_ci.support.redaction import redact

# The build arguments say what these do, and `COPY .` is the checkout.
_UNDERSTOOD = re.compile(r"(ARG|FROM) .*|COPY \. .*|SHELL .*", re.DOTALL)
# The checkout, a package made from it, or a release.
_HOROVOD = r"(\.|(.*/)?horovod(-[\d*_][^\[]*)?)(\[(?P<extras>.*)\])?([<>=].*)?"
_INSTALLERS = ("pip", "setuptools", "wheel")
_INDEX_OPTIONS = ("-f", "--find-links", "-i", "--index-url", "--extra-index-url")
_FILE_OPTIONS = ("-r", "--requirement", "-c", "--constraint", "-e", "--editable")
_OTHER_OPTIONS = ("--no-binary", "--only-binary", "--trusted-host", "--timeout", "--retries")
_INSTEAD = {
    **dict.fromkeys(("wget", "curl"), "hvd-ci brings its own tools; a suite's `data` fetches data"),
    **dict.fromkeys(("sed", "ssh-keygen"), "a suite's `setup` can do that"),
}
_SCRIPTED = "a cell runs no commands as it is built; put what tests need in a suite's `setup`"


class Image:
    """The packages that a Dockerfile installs with one service's arguments."""

    def __init__(self, service: Service, given_extras: Sequence[str]) -> None:
        self.service = service
        # Horovod's extras that the cell gets in any case.
        self.given_extras = given_extras
        # By name. A later version takes the place of an earlier one, as it does in the image.
        self.requirements: dict[str, Requirement] = {}
        # The names that pip's last command pins, whatever the packages before it declare.
        self.pinned_last: Sequence[str] = []
        self.java = ""
        self.omissions: list[Omission] = []
        for each in service.instructions or ():
            place = SourceLocation(service.context / service.dockerfile, each.line)
            if each.keyword == "RUN":
                self._run(_script(each.text), place, 0, certain=True)
            elif each.keyword == "ENV":
                for name in re.findall(r"(?:^|\s)(\w+)=", each.text) or each.text.split()[:1]:
                    self._omit(place, "ENV", name, "give `env` any that tests need")
            elif not _UNDERSTOOD.fullmatch(f"{each.keyword} {each.text}"):
                self._omit(place, each.keyword, each.text, NO_PLACE)
            if each.heredocs:
                self._omit(place, "here-document", f"of {each.keyword}", NO_PLACE)

    def _omit(self, place: SourceLocation, key: str, value: str, instead: str) -> None:
        shown = re.sub(rf"{shell.UNKNOWN}[\w./-]*", "$(...)", value)
        self.omissions.append(Omission(place, key, redact(shown), instead))

    def _run(self, script: str, start: SourceLocation, depth: int, certain: bool) -> None:
        for command in shell.commands(script, self.service.arguments):
            place = SourceLocation(start.path, start.line + command.line)
            sure = certain and command.certain
            words = [command.words[0].rpartition("/")[2], *command.words[1:]]
            if re.fullmatch(r"python[\d.]*", words[0]) and words[1:3] == ["-m", "pip"]:
                words = words[2:]
            match [re.sub(r"^pip[\d.]+$", "pip", words[0]), *words[1:]]:
                case ["bash" | "sh", "-c", inner] if depth < MAX_DEPTH:
                    self._run(inner, place, depth + 1, sure)
                case ["pip", "install", *rest]:
                    self._pip_install(rest, place, sure)
                case ["pip", "uninstall", *rest] if sure:
                    for name in rest:
                        self.requirements.pop(canonicalize_name(name), None)
                case ["apt" | "apt-get", *rest]:
                    self._apt(rest, place, sure)
                case ["cd" | "sort", *_] | ["env"] | ["pip", "freeze" | "list", *_]:
                    pass
                case [program, *_]:
                    self._omit(place, "RUN", program, _INSTEAD.get(program, _SCRIPTED))

    def _apt(self, words: list[str], place: SourceLocation, certain: bool) -> None:
        for word in words[words.index("install") + 1 :] if "install" in words else ():
            if certain and (java := re.fullmatch(r"openjdk-(\d+)-j(dk|re)(-headless)?", word)):
                self.java = java[1]
            elif not word.startswith("-"):
                instead = "the lock gives Python, compilers and MPI; list others under `apt`"
                self._omit(place, "apt", word, instead)

    def _pip_install(self, words: list[str], place: SourceLocation, certain: bool) -> None:
        pinned = []
        remaining = iter(words)
        for word in remaining:
            option, equals, value = word.partition("=")
            if option in (*_INDEX_OPTIONS, *_FILE_OPTIONS, *_OTHER_OPTIONS):
                self._option(option, value if equals else next(remaining, ""), place)
            elif word.startswith("-") or is_null(word):
                continue
            elif re.split(r"[^\w.-]", word)[0] in _INSTALLERS:
                self._omit(place, "pip install", word, "the lock and its rules choose these tools")
            elif not certain:
                instead = "its condition cannot be decided; add it to `pip` if tests need it"
                self._omit(place, "pip install", word, instead)
            elif own := re.fullmatch(_HOROVOD, word):
                self._extras(own["extras"] or "", place)
            elif (wanted := self._add(word, place)) and wanted.specifier:
                pinned.append(canonicalize_name(wanted.name))
        if certain:
            self.pinned_last = pinned

    def _option(self, option: str, value: str, place: SourceLocation) -> None:
        if option in _INDEX_OPTIONS:
            instead = "torch with a local part finds its index; name others under `indexes`"
            self._omit(place, "pip's option", option, instead)
        else:
            instead = "add it to `pip`" if option in _FILE_OPTIONS else NO_PLACE
            self._omit(place, "pip's option", f"{option} {value}", instead)

    def _extras(self, names: str, place: SourceLocation) -> None:
        extras = read_setup_arguments(self.service.context).get("extras_require")
        for name in filter(None, map(str.strip, names.split(","))):
            if name in self.given_extras:
                continue
            listed = extras.get(name) if isinstance(extras, dict) else None
            if isinstance(listed, list) and all(isinstance(each, str) for each in listed):
                for text in listed:
                    self._add(text, place)
            else:
                instead = "no setup.py lists its packages; add them to `pip`"
                self._omit(place, "Horovod's extra", name, instead)

    def _add(self, text: str, place: SourceLocation) -> Requirement | None:
        try:
            wanted = Requirement(values.requirement(text))
        except ValueError:
            self._omit(place, "pip install", text, "it is not a plain requirement")
            return None
        name = canonicalize_name(wanted.name)
        if wanted.specifier or name not in self.requirements:
            self.requirements[name] = wanted
        return wanted


def _script(text: str) -> str:
    """Return what a RUN gives to the shell, from either of its two forms."""
    text = re.sub(r"^(--\S+ +)*", "", text)
    try:
        return shlex.join(json.loads(text)) if text.startswith("[") else text
    except (ValueError, TypeError, RecursionError):
        return text
