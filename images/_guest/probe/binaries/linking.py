from __future__ import annotations
import ctypes
import re
from pathlib import Path
from typing import Iterable
from ...frameworks import FRAMEWORKS
from ..model import Result
from .elf import Library, demangle
_OLD_STRING = re.compile(r"std::(string\b|basic_string<)")
_LIBRARIES = "|".join(framework.LIBRARIES for framework in FRAMEWORKS.values())
_FRAMEWORK_LIBRARY = re.compile(rf" (/.*/(?:{_LIBRARIES})[^/\n]*)$", re.MULTILINE)
_GLOO = re.compile(r"_ZNK?4gloo")
_OWNERS = (
    (r"gloo::", "libgloo", "Gloo, which is linked into the extension"),
    (r"horovod", "libhorovod", "the extension itself"),
    *(owner for framework in FRAMEWORKS.values() for owner in framework.OWNERS),
    (r"MPI::|ompi_mpi_cxx", "libmpi_cxx", "libmpi_cxx.so"),
    (r"P?MPIX?_|ompi_", "libmpi.", "libmpi.so"),
    (r"nccl", "libnccl", "libnccl.so"),
    (r"ccl(::|_)", "libccl", "libccl.so"),
    (r"_*cuda", "libcudart", "libcudart.so"),
    (r"_?Py", "libpython", "the Python interpreter"),
    (r"std::|__cxa|__gxx|__gnu_cxx|operator ", "libstdc++", "libstdc++.so.6"),
)
def string_abis(symbols: Iterable[str]) -> set[int]:
    abis = set()
    for symbol in symbols:
        if "St7__cxx11" in symbol or "B5cxx11" in symbol:
            abis.add(1)
        elif 0 not in abis and "Ss" in symbol and _OLD_STRING.search(demangle(symbol)):
            abis.add(0)
    return abis
def judge_abi(library: Library, framework: str, wanted: int | None, crashed: bool) -> Result:
    imported = string_abis(library.imports)
    own = string_abis(name for name in library.exports if "7horovod" in name) or imported
    gloo = string_abis(filter(_GLOO.match, library.internals + library.imports))
    ours = f"the extension has _GLIBCXX_USE_CXX11_ABI={' and '.join(map(str, sorted(own)))}"
    if not own:
        return Result("the extension uses no libstdc++ string, so no ABI can differ")
    if len(own) > 1:
        return Result(f"{ours} at once", "cxx-abi")
    if wanted is not None and own != {wanted}:
        return Result(f"{ours}, but {framework} has {wanted}", "cxx-abi")
    if gloo - own:
        return Result(f"{ours}, but a Gloo with {min(gloo - own)} is linked into it", "cxx-abi")
    if imported - own and not library.internals and crashed:
        other = min(imported - own)
        return Result(f"{ours}, but code with {other}, likely Gloo, is linked into it", "cxx-abi")
    if wanted is None:
        return Result(f"{ours}; {framework} asks for neither")
    return Result(f"{ours}, as {framework} has")
def owner_of(symbol: str, library: Library) -> str:
    name = re.sub(r"^(typeinfo( name)?|vtable|VTT|.* thunk) (for|to) ", "", demangle(symbol))
    candidates = (re.split(r"[<(]", name)[0].split(" ")[-1], name)
    for candidate in candidates:
        for pattern, prefix, otherwise in _OWNERS:
            if re.match(pattern, candidate):
                return next((n for n in library.needed if n.startswith(prefix)), otherwise)
    return "one of " + ", ".join(library.needed)
def loaded_twice(maps: str) -> list[str]:
    files = {Path(path) for path in _FRAMEWORK_LIBRARY.findall(maps)}
    names = [file.name for file in files]
    return sorted(str(file) for file in files if names.count(file.name) > 1)
def unresolved(library: Library) -> tuple[list[str], list[str]]:
    missing, handles = [], [ctypes.CDLL(None)]
    for name in library.needed:
        for place in (name, *(str(Path(folder, name)) for folder in library.search_path)):
            try:
                handles.append(ctypes.CDLL(place))
                break
            except OSError:
                continue
        else:
            missing.append(name)
    wanted = [name for name in library.imports if not name.startswith("__")]
    return missing, [name for name in wanted if not any(hasattr(h, name) for h in handles)]
