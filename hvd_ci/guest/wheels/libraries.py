"""Make a wheel's binaries look for libraries only where pip puts them."""

from __future__ import annotations

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Collection, Mapping

from ..distributions import Distribution
from ..probe.binaries.elf import read_library
from .installed import PREFIX, files_of, site_of

_SITE = Path(sysconfig.get_paths()["platlib"])


class Linker:
    def __init__(
        self, patchelf: str, present: Mapping[str, Distribution], required: Collection[str]
    ) -> None:
        # The distributions whose libraries the wheel links, and the names of those.
        self.providers: set[str] = set()
        self.provided: set[str] = set()
        # Every other library, with the folder of the image that has it, unless the system does.
        self.outside: dict[str, str] = {}
        self._patchelf = patchelf
        self._required = required
        # By file name: each distribution that has one, and its folder in a new environment.
        self._offers: dict[str, list[tuple[str, Path]]] = {}
        for name, dist in sorted(present.items()):
            for file in (Path(each) for each in files_of(dist) if ".so" in each):
                # An existing package lies elsewhere, and pip would put it beside the rest.
                site = site_of(dist) if PREFIX in site_of(dist).parents else _SITE
                folder = Path(os.path.normpath(site / file.parent))
                self._offers.setdefault(file.name, []).append((name, folder))

    def relink(self, copy: Path, installed: Path) -> None:
        try:
            library = read_library(installed, symbols=False)
        except ValueError:
            return
        searched = [Path(os.path.normpath(folder)) for folder in library.search_path]
        folders = [self._folder_of(name, searched) for name in library.needed]
        # It may open more of pip's libraries as it runs.
        kept = [*filter(None, folders), *(each for each in searched if _SITE in each.parents)]
        # A conda environment has its MPI and its libstdc++ here.
        kept += [PREFIX / "lib"] if library.search_path else []
        relative = (os.path.relpath(folder, installed.parent) for folder in kept)
        path = ":".join(dict.fromkeys(f"$ORIGIN/{folder}" for folder in relative))
        if path:
            command = [self._patchelf, "--force-rpath", "--set-rpath", path, str(copy)]
            subprocess.run(command, check=True)

    def _folder_of(self, name: str, searched: list[Path]) -> Path | None:
        offers = self._offers.get(name, [])
        linked = [offer for offer in offers if offer[1] in searched]
        for distribution, folder in (*linked, *(o for o in offers if o[0] in self._required)):
            self.providers.add(distribution)
            self.provided.add(name)
            return folder
        ours = (each for each in searched if PREFIX.parent in each.parents)
        home = next((each for each in ours if (each / name).exists()), None)
        self.outside[name] = os.path.relpath(home, PREFIX.parent) if home else ""
        return None
