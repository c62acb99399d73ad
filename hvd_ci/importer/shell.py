"""Work out which commands a line of bash would run, without running any.

Variables and conditions are followed as far as Horovod's Dockerfiles use them. Whatever depends on
more than that is marked as unknown.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from glob import escape
from itertools import groupby, takewhile

# Marks text that only running something would give.
UNKNOWN = "\0"
# Marks where an unquoted variable splits a word.
_BREAK = "\1"
_LONGEST_VALUE = 4096
_EXPANSION = r"\$\{[^{}]*\}|\$\([^()]*\)|`[^`]*`|\$\w+"
_PIECE = re.compile(rf"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|{_EXPANSION}|[^\s;&|()<>]""")
_TOKEN = re.compile(rf"#.*|&&|\|\||\d?[<>]+&?|[;&|()]|(?:{_PIECE.pattern})+")
_SEPARATORS = (";", "&&", "||", "|", "&", "(", ")")
_KEYWORDS = ("if", "elif", "then", "else", "do", "{", "}")


@dataclass(frozen=True)
class Command:
    # Counted from the script's first line, which is 0.
    line: int
    words: tuple[str, ...]
    # False under a condition that cannot be decided.
    certain: bool


def commands(script: str, variables: Mapping[str, str]) -> Iterator[Command]:
    """Yield the commands that may run. A line break continues the line, as in a Dockerfile."""
    variables = dict(variables)
    # For each open `if` or loop, whether each of its branches so far was chosen.
    blocks: list[list[bool | None]] = []
    succeeded: bool | None = True
    in_condition = False
    for line, separator, tokens in _statements(script):
        while tokens and tokens[0] in _KEYWORDS:
            keyword = tokens.pop(0)
            in_condition = keyword in ("if", "elif")
            if keyword == "if":
                blocks.append([])
            elif keyword in ("then", "else") and blocks:
                blocks[-1].append(succeeded if keyword == "then" else True)
        # A command is taken to succeed, unless a condition asks whether it does.
        result = None if in_condition else True
        match tokens:
            case []:
                continue
            case ["for" | "while" | "until" | "case", *_]:
                blocks.append([None])
                continue
            case ["fi" | "done" | "esac", *_]:
                # A block's status is that of its last command.
                del blocks[-1:]
                continue
            case ["[[" | "[", *expression, _]:
                result = _test(expression, variables)
            case _ if not in_condition:
                reached = {"&&": succeeded, "||": _not(succeeded)}.get(separator, True)
                runs = _and(reached, *map(_in_chosen_branch, blocks))
                if runs is not False and (words := _run(tokens, variables, bool(runs))):
                    yield Command(line, words, certain=bool(runs))
        combine = {"&&": _and, "||": _or}.get(separator)
        succeeded = combine(succeeded, result) if combine else result


# In these, None is a condition that cannot be decided.
def _not(value: bool | None) -> bool | None:
    return None if value is None else not value


def _and(*values: bool | None) -> bool | None:
    if False in values:
        return False
    return None if None in values else True


def _or(*values: bool | None) -> bool | None:
    return _not(_and(*map(_not, values)))


def _in_chosen_branch(conditions: Sequence[bool | None]) -> bool | None:
    """Return whether a block's last condition holds, and no earlier one does."""
    return _and(*map(_not, conditions[:-1]), *conditions[-1:])


def _statements(script: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield each statement's line, the separator before it, and its tokens."""
    tokens: list[str] = []
    separator, line, counted, in_test = ";", 0, 0, False
    for match in _TOKEN.finditer(script.replace("\n", " ")):
        token = match[0]
        if token in _SEPARATORS and not in_test:
            yield line, separator, tokens
            tokens, separator = [], token
        elif not token.startswith("#"):
            if not tokens or tokens[-1] in ("then", "else", "do"):
                line, counted = line + script.count("\n", counted, match.start()), match.start()
            in_test = token == "[[" or (in_test and token != "]]")
            tokens.append(token)
    yield line, separator, tokens


def _run(tokens: list[str], variables: dict[str, str], certain: bool) -> tuple[str, ...]:
    """Return a command's words. A command that only sets variables sets them, and has none."""
    tokens = tokens[1:] if tokens[0] == "export" else tokens
    assigned = {}
    while tokens and re.match(r"\w+=", tokens[0]):
        name, _, value = tokens.pop(0).partition("=")
        assigned[name] = _expand(value, variables) if certain else UNKNOWN
    arguments = takewhile(lambda token: not re.match(r"\d?[<>]", token), tokens)
    expanded = _BREAK.join(_expand(token, variables, _BREAK) for token in arguments)
    words = tuple(filter(None, expanded.split(_BREAK)))
    if words[:1] == ("read",):
        assigned, words = dict.fromkeys(words[1:], UNKNOWN), ()
    if not words:
        variables.update(assigned)
    return words


def _test(tokens: Sequence[str], variables: Mapping[str, str]) -> bool | None:
    """Evaluate the expression in a `[[ ]]` or a `[ ]`."""
    if "(" in tokens:
        return None
    for operator, combine in (("||", _or), ("&&", _and)):
        if operator in tokens:
            groups = groupby(tokens, lambda token: token != operator)  # noqa: B023
            return combine(*(_test(list(part), variables) for operand, part in groups if operand))
    words = [_expand(token, variables) for token in tokens]
    if UNKNOWN in "".join(words):
        return None
    negated = words[:1] == ["!"]
    match words[1:] if negated else words:
        case ["-n" | "-z" as operator, value]:
            holds = bool(value) == (operator == "-n")
        case [value, "==" | "=" | "!=" as operator, _]:
            pattern = _expand(tokens[-1], variables, glob=True)
            holds = fnmatchcase(value, pattern) == (operator != "!=")
        case _:
            return None
    return holds != negated


def _expand(token: str, variables: Mapping[str, str], space: str = " ", glob: bool = False) -> str:
    """Remove a token's quotes and fill in its variables. In a `glob`, quoted text is literal."""

    def in_quotes(match: re.Match[str]) -> str:
        return match[0][1] if match[0][0] == "\\" else _value(match[0], variables)

    def piece(match: re.Match[str]) -> str:
        text = match[0]
        if len(text) == 1:
            return text
        if text[0] in "$`":
            return re.sub(r"\s+", space, _value(text, variables))
        literal = text[1:] if text[0] == "\\" else text[1:-1]
        if text[0] == '"':
            literal = re.sub(rf'\\["$`\\]|{_EXPANSION}', in_quotes, literal)
        return escape(literal) if glob else literal

    word = _PIECE.sub(piece, token)
    return word if len(word) <= _LONGEST_VALUE else UNKNOWN


def _value(expansion: str, variables: Mapping[str, str]) -> str:
    """Return the value of $NAME, ${NAME:-DEFAULT} or ${NAME/PATTERN/NEW}."""
    if match := re.fullmatch(r"\$\{?(\w+)(?::-([^$]*))?", expansion.rstrip("}")):
        return variables.get(match[1]) or match[2] or ""
    if match := re.fullmatch(r"\$\{(\w+)/([%#]?)([^/$]+)/?([^$]*)\}", expansion):
        name, anchor, pattern, new = match.groups()
        value = variables.get(name, "")
        if anchor:
            return _replace_end(value, pattern, new, suffix=anchor == "%")
        if not re.search(r"[*?[]", pattern):
            return value.replace(pattern, new, 1)
    return UNKNOWN + re.sub(r"[^\w./-]+", "_", expansion).strip("_")


def _replace_end(value: str, pattern: str, new: str, suffix: bool) -> str:
    """Replace the longest prefix, or suffix, that matches a glob."""
    for kept in range(len(value) + 1):
        cut = len(value) - kept
        if suffix and fnmatchcase(value[kept:], pattern):
            return value[:kept] + new
        if not suffix and fnmatchcase(value[:cut], pattern):
            return new + value[cut:]
    return value
