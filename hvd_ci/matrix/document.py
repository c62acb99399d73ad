"""Read YAML as typed: every scalar stays text, and everything knows its line.

The tree is built from parser events, so that limits hold before an alias is ever followed.
"""

import re
from collections.abc import Iterator
from itertools import islice

import yaml

from hvd_ci.matrix.problems import Problems, quoted
from hvd_ci.support import redaction
from hvd_ci.support.errors import BadInput
from hvd_ci.support.text import decode

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 32
MAX_ITEMS = 50_000
# Both count what an alias stands for each time that it is used.
MAX_VALUES = 500_000
MAX_CHARACTERS = 4 * MAX_BYTES

_PLAIN_TAGS = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|merge)")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


class Text(str):
    line = 1


class Items(list["Node"]):
    line = 1


class Table(dict[Text, "Node"]):
    line = 1


Node = Text | Items | Table


def is_null(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in ("", "~", "null", "none")


def read_document(problems: Problems, duplicates: Problems | None = None) -> Node:
    """Read `problems.path`. Mistakes are added to `problems`; one that ends the reading raises.

    A duplicate key is a mistake too, unless `duplicates` is there to take it. The last one wins.
    """
    return parse(_read_text(problems), problems, duplicates)


def parse(text: str, problems: Problems, duplicates: Problems | None = None) -> Node:
    redaction.learn(text)
    try:
        return _Composer(text, problems, duplicates or problems).document()
    except yaml.MarkedYAMLError as error:
        _explain_syntax(error, text.split("\n"), problems)
        problems.raise_if_any()
        raise


def _read_text(problems: Problems) -> str:
    """Return the file's text, without the marks that editors and copying leave."""
    try:
        with problems.path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {problems.path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        problems.stop(1, f"the file is over the limit of {MAX_BYTES // 2**20} MiB. Split it.")
    try:
        text = decode(data)
    except UnicodeError:
        problems.stop(1, "the file is not text, or is cut short. Save it as UTF-8.")
    # Ctrl-Z ends some DOS files; no-break spaces come with text copied from a web page.
    text = re.sub(r"\r+\n|\r", "\n", text.rstrip("\x1a"))
    text = re.sub(r"(?m)^[ \xa0]+|[:,-]\xa0", lambda match: match[0].replace("\xa0", " "), text)
    text = re.sub(r"(?m)^[ \t]+(?=#|$)", lambda match: match[0].replace("\t", " "), text)
    if match := _UNPRINTABLE.search(text):
        line = text.count("\n", 0, match.start()) + 1
        problems.stop(line, f"control character {match[0]!r}. Remove it, and save as UTF-8.")
    return text


def _explain_syntax(error: yaml.MarkedYAMLError, lines: list[str], problems: Problems) -> None:
    """Add a syntax error to `problems`, with a hint at its likely cause."""
    line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    tabs = [number for number, text in enumerate(lines, 1) if re.match(r" *\t", text)]
    for number in tabs:
        problems.add(number, "a tab in the indentation. YAML indents with spaces.")
    if line in tabs:
        return
    if "nesting depth" in (error.problem or ""):
        hint = f"The limit is {MAX_DEPTH} levels."
    elif lines[line - 1].startswith("```"):
        hint = "Remove the Markdown fence."
    elif re.search(r"[:\[,]\s+[>*@%`]", lines[line - 1]):
        hint = 'Put quotes around a value that starts with a symbol, as in ">=2".'
    elif "\t" in lines[line - 1]:
        hint = "Replace the tab with a space."
    elif error.context_mark and error.context_mark.line + 1 != line:
        hint = (
            f"Check the indentation, brackets and quotes from line {error.context_mark.line + 1}."
        )
    else:
        hint = "Check the indentation, brackets and quotes."
    problems.add(line, f"not valid YAML: {error.problem}. {hint}")


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _Composer:
    """Builds the tree from parser events, and counts it against the limits."""

    def __init__(self, text: str, problems: Problems, duplicates: Problems) -> None:
        self.duplicates = duplicates
        self.events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self.problems = problems
        self.anchors: dict[str, tuple[Node, int, int]] = {}
        self.values = 0
        self.characters = 0

    def document(self) -> Node:
        documents = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (node := self.node(event, 1)) != "":
                documents.append(node)
            self.count(_line(event), 1, 0)
        if not documents:
            self.problems.stop(1, "the file is empty. `hvd-ci init` writes a starter matrix.")
        if len(documents) > 1:
            self.problems.stop(documents[1].line, "a second YAML document. Remove the `---`.")
        return documents[0]

    def count(self, line: int, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if self.values > MAX_VALUES or self.characters > MAX_CHARACTERS:
            self.problems.stop(
                line,
                f"with its aliases written out, the file is over the limit of {MAX_VALUES:,} "
                f"values or {MAX_CHARACTERS // 2**20} MiB. Use fewer aliases, or split it.",
            )

    def node(self, event: yaml.Event, depth: int) -> Node:
        line = _line(event)
        anchor: str | None = getattr(event, "anchor", None)
        if isinstance(event, yaml.AliasEvent):
            return self.alias(anchor or "", line)
        if depth > MAX_DEPTH:
            self.problems.stop(line, f"nested deeper than the limit of {MAX_DEPTH} levels.")
        if (tag := getattr(event, "tag", None)) and not _PLAIN_TAGS.fullmatch(tag):
            self.problems.add(line, f"YAML reads {quoted(tag)} as a tag. Put it in quotes.")
        values, characters = self.values, self.characters
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = Text(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Items(islice(self.children(depth), MAX_ITEMS + 1))
            if len(node) > MAX_ITEMS:
                self.problems.stop(line, f"this list is over the limit of {MAX_ITEMS:,} items.")
        else:
            node = self.table(list(self.children(depth)))
        node.line = line
        # A mapping takes several times the memory of a scalar once it is validated.
        self.count(
            line, 4 if isinstance(node, Table) else 1, len(node) if isinstance(node, Text) else 0
        )
        if anchor:
            self.anchors[anchor] = (node, self.values - values, self.characters - characters)
        return node

    def alias(self, anchor: str, line: int) -> Node:
        if anchor not in self.anchors:
            self.problems.stop(
                line, f"*{anchor} needs a finished &{anchor} above it. If it is text, quote it."
            )
        node, values, characters = self.anchors[anchor]
        self.count(line, values, characters)
        return node

    def children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield self.node(event, depth + 1)

    def table(self, children: list[Node]) -> Table:
        table = Table()
        lines: dict[str, int] = {}
        merged: list[Node] = []
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Text):
                self.problems.add(key.line, "a key must be plain text. Check the brackets.")
            elif key == "<<":
                merged += value if isinstance(value, Items) else [value]
            else:
                if key in table:
                    repeated = f"duplicate key {quoted(key)}, also on line {lines[key]}"
                    self.duplicates.add(key.line, f"{repeated}. Keep one.")
                table[key], lines[key] = value, key.line
        for other in merged:
            if isinstance(other, Table):
                table.update({key: value for key, value in other.items() if key not in table})
            else:
                self.problems.add(other.line, "`<<` merges only mappings, as in `<<: *anchor`.")
        return table
