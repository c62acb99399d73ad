"""Parse a Dockerfile into instructions, and write them back."""

import csv
import json
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

_HEREDOC = re.compile(r"""(?<!\S)<<-?(["']?)(\w+)\1""")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")
_FLAG = re.compile(r"""\s*(--(?:"[^"]*"|'[^']*'|\S)+)""")


@dataclass(frozen=True)
class Instruction:
    """One instruction, such as `RUN --mount=... make`."""

    # In capitals.
    keyword: str
    # What follows the keyword, with a line break for each line that it continues on.
    text: str
    line: int = 0
    # The lines of its here-documents, with their closing words.
    heredocs: tuple[str, ...] = ()
    # The comments and blank lines before it. Parser directives are among them.
    preamble: tuple[str, ...] = ()

    def _split(self) -> tuple[list[str], str]:
        flags, rest = [], self.text.replace("\n", "")
        while flag := _FLAG.match(rest):
            flags.append(flag[1])
            rest = rest[flag.end() :]
        return flags, rest.strip()

    @property
    def flags(self) -> list[str]:
        """The leading `--name=value` words, as they are written."""
        return self._split()[0]

    @property
    def words(self) -> list[str]:
        """The arguments after the flags, from the JSON form or the shell form."""
        return _words(self._split()[1])

    @property
    def assignments(self) -> dict[str, str]:
        """The variables to which an ARG or ENV gives a value."""
        words = self.words if self.keyword in ("ARG", "ENV") else []
        if self.keyword == "ENV" and words and "=" not in words[0]:
            return {words[0]: " ".join(words[1:])}
        return dict(word.split("=", 1) for word in words if "=" in word)

    @property
    def stage_name(self) -> str:
        """The name after AS in a FROM, or an empty string."""
        match self.words if self.keyword == "FROM" else []:
            case [_, word, name] if word.upper() == "AS":
                return name
        return ""

    def with_flags(self, flags: Iterable[str]) -> "Instruction":
        return replace(self, text=" ".join([*flags, self._split()[1]]))


def parse(text: str) -> list[Instruction]:
    """Read the instructions of a Dockerfile. Mistakes are left for the builder to report."""
    lines = re.split(r"\r?\n", text)
    instructions: list[Instruction] = []
    at = 0
    while True:
        start = at
        while at < len(lines) and _is_comment(lines[at]):
            at += 1
        if at == len(lines):
            return instructions
        preamble, number = tuple(lines[start:at]), at + 1
        joined, at = _join_continued(lines, at)
        keyword, rest = re.split(r"[ \t]+|(?=\n)|$", joined.lstrip(), maxsplit=1)
        keyword, rest = keyword.upper(), rest.rstrip()
        end = _end_of_heredocs(lines, at, rest) if keyword in ("RUN", "COPY", "ADD") else at
        if keyword:
            instructions.append(Instruction(keyword, rest, number, tuple(lines[at:end]), preamble))
        at = end


def write(instructions: Iterable[Instruction]) -> str:
    """Write a Dockerfile, with each instruction on one line."""
    lines: list[str] = []
    for each in instructions:
        lines += [*each.preamble, f"{each.keyword} {each.text}".replace("\n", ""), *each.heredocs]
    return "\n".join(lines) + "\n"


def mount_options(flag: str) -> dict[str, str]:
    """Return the options of a `--mount` flag, always with a `type`. Any other flag has none."""
    if not flag.startswith("--mount="):
        return {}
    fields = next(csv.reader([" ".join(_words(flag)).removeprefix("--mount=")]))
    pairs = (field.partition("=") for field in fields)
    return {"type": "bind"} | {key.lower(): value for key, _, value in pairs}


def expand(word: str, values: Mapping[str, str], keep_unset: bool = False) -> str:
    """Substitute `$NAME`, `${NAME}` and `${NAME:-default}`."""

    def value_of(variable: re.Match[str]) -> str:
        unset = variable[0] if keep_unset else ""
        return values.get(variable[1] or variable[2]) or variable[3] or unset

    return _VARIABLE.sub(value_of, word)


def _is_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "#")


def _join_continued(lines: list[str], start: int) -> tuple[str, int]:
    """Join the lines of one instruction. Also return the index of the line after it."""
    parts = []
    for at in range(start, len(lines)):
        if _is_comment(lines[at]):
            parts.append("")
        elif lines[at].rstrip().endswith("\\"):
            parts.append(lines[at].rstrip()[:-1])
        else:
            parts.append(lines[at])
            break
    return "\n".join(parts), start + len(parts)


def _end_of_heredocs(lines: list[str], start: int, text: str) -> int:
    """Return the index of the line after the here-documents that `text` opens."""
    # In the JSON form, neither Docker nor a shell reads `<<`.
    for _, word in () if text.endswith('"]') else _HEREDOC.findall(text):
        ends = (at + 1 for at in range(start, len(lines)) if lines[at].strip() == word)
        # With no closing word, the `<<` was something else, such as a shift.
        start = next(ends, start)
    return start


def _words(text: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(listed := json.loads(text), list):
            return [str(word) for word in listed]
    with suppress(ValueError):
        return shlex.split(text)
    return text.split()
