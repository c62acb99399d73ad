"""Look through a project's source for what it imports, and for its tests."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from hvd_ci.importer.project.documents import text_of
from hvd_ci.importer.project.entries import TEST_NAMES
from hvd_ci.sources.files import is_litter, list_files, pass_over

_MOST_FILES = 20_000
_IMPORT = re.compile(r"(?m)^[ \t]*(?:import|from)[ \t]+(\w+)(\.\w+)?")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_TEST = re.compile(r"(?m)^[ \t]*(async )?def test\w*\(")
_NATIVE = re.compile(r"\.(c|cc|cpp|cxx|cu|h|hh|hpp|cuh|pyx|pxd)")
_MPI_HEADER = re.compile(r"""(include|extern from)\s*[<"']mpi\.h""")
_NOT_ITS_OWN = re.compile(r"(?i)third.?party|3rd.?party|_?vendor(ed)?|extern(al)?|node_modules")


@dataclass
class Code:
    # How many files import each module, and each module's children, such as horovod.torch.
    imports: Counter[str] = field(default_factory=Counter)
    # The files that hold tests, relative to the project.
    tests: list[Path] = field(default_factory=list)
    includes_mpi: bool = False

    def test_paths(self, *declared: Iterable[str]) -> list[str]:
        """Return the first of these lists that holds tests, or else the folders that do."""
        tops = sorted({path.parts[0] for path in self.tests})
        for names in (*declared, TEST_NAMES, tops):
            if found := [name for name in dict.fromkeys(names) if self._holds_tests(name)]:
                return [n for n in found if set(Path(n).parents).isdisjoint(map(Path, found))]
        return []

    def _holds_tests(self, name: str) -> bool:
        is_path = re.fullmatch(r"\.|(\./)?\w[\w./-]*", name) and ".." not in name
        return bool(is_path) and any(path.is_relative_to(name) for path in self.tests)


def read_code(folder: Path) -> Code:
    def skip(path: Path) -> bool:
        return (
            path.name.startswith(".") or bool(_NOT_ITS_OWN.fullmatch(path.name)) or is_litter(path)
        )

    code = Code()
    paths = list_files(folder, skip, gitignore=folder, enter=bool, on_error=pass_over)
    for path in islice(paths, _MOST_FILES):
        if _NATIVE.fullmatch(path.suffix):
            code.includes_mpi |= bool(_MPI_HEADER.search(text_of(path)))
        elif path.suffix == ".py":
            text = text_of(path)
            found = _IMPORT.findall(text)
            code.imports.update({name for top, child in found for name in (top, top + child)})
            if _TEST_FILE.fullmatch(path.name) and _TEST.search(text):
                code.tests.append(path.relative_to(folder))
    return code
