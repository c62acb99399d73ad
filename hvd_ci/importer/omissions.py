"""What an import leaves out, and where it stands."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hvd_ci.matrix.problems import quoted
from hvd_ci.support.text import plural

NO_PLACE = "a matrix has no place for it"


@dataclass(frozen=True)
class SourceLocation:
    path: Path
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Omission:
    """Something that an import does not carry over."""

    place: SourceLocation
    key: str
    value: str
    # What happens in its place, or what the user can do.
    instead: str


def summarise(by_service: Mapping[str, Sequence[Omission]]) -> Iterator[str]:
    """Yield one line for each kind of thing in each file, however many services have it."""
    groups: dict[tuple[Path, str, str], list[tuple[str, Omission]]] = defaultdict(list)
    for service, omissions in by_service.items():
        for each in omissions:
            groups[each.place.path, each.key, each.instead].append((service, each))
    remarks = []
    for (path, key, instead), group in groups.items():
        first, *others = sorted({each.place.line for _, each in group})
        texts = dict.fromkeys(" ".join(each.value.split()) for _, each in group if each.value)
        shown = [text if text.isprintable() else quoted(text) for text in texts]
        what = " ".join(filter(None, [key, ", ".join(shown)]))
        count = len({service for service, _ in group})
        line = f"not carried over: {what} ({plural(count, 'service')}); {instead}"
        if others:
            line += f" (also line{'s' * (len(others) > 1)} {', '.join(map(str, others))})"
        remarks.append((path, first, line))
    return (f"{path}:{first}: {line}" for path, first, line in sorted(remarks))
