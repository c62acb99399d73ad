"""The symbol that a loader's message names: its C++ name, and whose it is."""

import re
from dataclasses import dataclass

from hvd_ci.guest.probe.binaries.elf import Library, demangle
from hvd_ci.guest.probe.binaries.linking import owner_of

# macOS puts an underscore before every name.
_SYMBOL = re.compile(
    r"(?:undefined symbol: |Symbol not found: \(?_|in flat namespace ['(]_)([\w$]+)", re.ASCII
)
# A log does not say which libraries the extension links to.
_UNREAD = Library([], [], [], [], [])


@dataclass(frozen=True)
class MissingSymbol:
    name: str
    demangled: str
    owner: str | None

    def __str__(self) -> str:
        whose = f", which belongs to {self.owner}" if self.owner else ""
        return f"The missing symbol is `{self.demangled}`{whose}."


def missing_symbol(line: str) -> MissingSymbol | None:
    match = _SYMBOL.search(line)
    if match is None:
        return None
    name = match[1]
    owner = owner_of(name, _UNREAD)
    # The empty name has no owner, so its answer is the one for "unknown".
    return MissingSymbol(name, demangle(name), None if owner == owner_of("", _UNREAD) else owner)
