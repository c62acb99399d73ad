"""Which commands a line of bash would run, worked out without running any.

It follows variables and conditions as far as Horovod's Dockerfiles use them, and says where it
cannot.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

# Marks text that only running something would give.
UNKNOWN = "\0"
# So that `and` is the least of two, `or` the greatest, and `not` what is left to 1.
_NO, _MAYBE, _YES = 0.0, 0.5, 1.0
_SPACE = "\1"
_LONGEST_VALUE = 4096
_EXPANSION = r"\$\{[^{}]*\}|\$\([^()]*\)|`[^`]*`|\$\w+"
_PIECE = re.compile(rf"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|{_EXPANSION}|[^\s;&|()<>]""")
_TOKEN = re.compile(rf"#.*|&&|\|\||\d?[<>]+&?|[;&|()]|(?:{_PIECE.pattern})+")
_SEPARATORS = (";", "&&", "||", "|", "&", "(", ")")


@dataclass(frozen=True)
class Command:
    # Counted from the script's first line, which is 0.
    line: int
    words: tuple[str, ...]
    # False under a condition that cannot be decided.
    certain: bool


@dataclass
class _Branch:
    runs: float
    # Whether this branch or an earlier one of the same `if` runs.
    taken: float = _NO


def commands(script: str, variables: Mapping[str, str]) -> Iterator[Command]:
    """A line break in `script` continues the line, as in a Dockerfile."""
    shell = _Shell(dict(variables))
    branches = [_Branch(_YES)]
    status, in_condition = _YES, False
    for line, before, tokens in _statements(script):
        while tokens and tokens[0] in ("if", "elif", "then", "else", "do", "{", "}"):
            keyword = tokens.pop(0)
            if keyword == "if":
                branches.append(_Branch(_YES))
            if keyword in ("then", "else") and len(branches) > 1:
                holds, branch = status if keyword == "then" else _YES, branches[-1]
                branch.runs, branch.taken = min(holds, 1 - branch.taken), max(holds, branch.taken)
            in_condition = keyword in ("if", "elif")
        if not tokens:
            continue
        if tokens[0] in ("for", "while", "until", "case"):
            branches.append(_Branch(_MAYBE))
            continue
        if tokens[0] in ("fi", "done", "esac"):
            del branches[max(1, len(branches) - 1) :]
            continue
        reached = {"&&": status, "||": 1 - status}.get(before, _YES)
        runs = min(reached, *(each.runs for each in branches))
        # A command is taken to succeed, unless something asks whether it does.
        outcome = _MAYBE if in_condition else _YES
        if tokens[0] in ("[[", "["):
            outcome = shell.test(tokens[1:-1])
        elif runs and not in_condition and (words := shell.run(tokens, certain=runs == _YES)):
            yield Command(line, words, runs == _YES)
        status = {"&&": min(status, outcome), "||": max(status, outcome)}.get(before, outcome)


def _statements(script: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each one's line, the separator before it, and its tokens."""
    tokens: list[str] = []
    before, line, counted, in_test = ";", 0, 0, False
    for found in _TOKEN.finditer(script.replace("\n", " ")):
        token = found[0]
        if token in _SEPARATORS and not in_test:
            yield line, before, tokens
            tokens, before = [], token
        elif not token.startswith("#"):
            if not tokens or tokens[-1] in ("then", "else", "do"):
                line, counted = line + script.count("\n", counted, found.start()), found.start()
            in_test = token == "[[" or (in_test and token != "]]")
            tokens.append(token)
    yield line, before, tokens


@dataclass
class _Shell:
    variables: dict[str, str]

    def run(self, tokens: Sequence[str], certain: bool) -> tuple[str, ...]:
        """The command's words. One that only sets variables has none."""
        rest = list(tokens[tokens[0] == "export" :])
        assigned = {}
        while rest and (found := re.fullmatch(r"(\w+)=(.*)", rest[0])):
            assigned[found[1]] = self._word(found[2]).replace(_SPACE, " ") if certain else UNKNOWN
            rest.pop(0)
        end = next((at for at, each in enumerate(rest) if re.match(r"\d?[<>]", each)), len(rest))
        words = [word for token in rest[:end] for word in self._word(token).split(_SPACE) if word]
        if words[:1] == ["read"]:
            assigned, words = dict.fromkeys(words[1:], UNKNOWN), []
        if not words:
            self.variables.update(assigned)
        return tuple(words)

    def test(self, tokens: Sequence[str]) -> float:
        if "(" in tokens:
            return _MAYBE
        return max(
            min(self._comparison(each) for each in _split(alternative, "&&"))
            for alternative in _split(tokens, "||")
        )

    def _comparison(self, tokens: Sequence[str]) -> float:
        words = [self._word(token).replace(_SPACE, " ") for token in tokens]
        if UNKNOWN in "".join(words):
            return _MAYBE
        negated = words[:1] == ["!"]
        match words[negated:]:
            case ["-n" | "-z" as operator, value]:
                holds = bool(value) == (operator == "-n")
            case [value, "==" | "=" | "!=" as operator, _]:
                holds = fnmatchcase(value, self._word(tokens[-1], glob=True)) == (operator != "!=")
            case _:
                return _MAYBE
        return _YES if holds != negated else _NO

    def _word(self, token: str, glob: bool = False) -> str:
        def in_quotes(found: re.Match[str]) -> str:
            return found[0][1] if found[0][0] == "\\" else self._value(found[0])

        def piece(found: re.Match[str]) -> str:
            text = found[0]
            if len(text) == 1:
                return text
            if text[0] in "$`":
                return re.sub(r"\s+", _SPACE, self._value(text))
            literal = text[1:] if text[0] == "\\" else text[1:-1]
            if text[0] == '"':
                literal = re.sub(rf'\\["$`\\]|{_EXPANSION}', in_quotes, literal)
            return re.sub(r"[*?[]", r"[\g<0>]", literal) if glob else literal

        word = _PIECE.sub(piece, token)
        return word if len(word) <= _LONGEST_VALUE else UNKNOWN

    def _value(self, expansion: str) -> str:
        if found := re.fullmatch(r"\$\{?(\w+)(?::-([^$]*))?\}?", expansion.rstrip("}")):
            return self.variables.get(found[1]) or found[2] or ""
        if found := re.fullmatch(r"\$\{(\w+)/([%#]?)([^/$]+)/?([^$]*)\}", expansion):
            name, anchor, pattern, replacement = found.groups()
            value = self.variables.get(name, "")
            if not anchor and not re.search(r"[*?[]", pattern):
                return value.replace(pattern, replacement, 1)
            if anchor:
                for length in range(len(value), -1, -1):
                    cut = len(value) - length if anchor == "%" else length
                    head, tail = value[:cut], value[cut:]
                    if fnmatchcase(tail if anchor == "%" else head, pattern):
                        return head + replacement if anchor == "%" else replacement + tail
                return value
        return UNKNOWN + re.sub(r"[^\w./-]+", "_", expansion).strip("_")


def _split(tokens: Sequence[str], separator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
