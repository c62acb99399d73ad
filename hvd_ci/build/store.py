"""Compiled extensions by content key, in a folder that CI can save and restore."""

import json
import os
from contextlib import suppress
from pathlib import Path

from hvd_ci.engines.protocol import Entry
from hvd_ci.support import digests, progress
from hvd_ci.support.cache_use import mark_used
from hvd_ci.support.files import cache_folder, make_folder, remove_tree

MANIFEST = "manifest.json"
# Among the inputs of exported wheels, the key of their image.
WHEELS_OF = "wheels of"


def _digest(folder: Path) -> str:
    files = {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    return digests.of_files(files)


class Store:
    """Whoever calls `get`, `staging` or `put` holds the key's lock."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "extensions"

    def _manifest(self, key: str) -> dict[str, object]:
        try:
            manifest = json.loads((self.folder / key / MANIFEST).read_bytes())
        except (OSError, ValueError, RecursionError):
            return {}
        # This also catches an entry that was copied under another's key.
        intact = isinstance(manifest, dict) and digests.of_json(manifest.get("inputs")) == key
        return manifest if intact else {}

    def peek(self, key: str) -> Entry | None:
        """The entry, if every byte of it is as it was stored."""
        files, stored = self.folder / key / "content", self._manifest(key).get("digest")
        with suppress(OSError, ValueError):
            if stored and stored == _digest(files):
                return Entry(files, str(stored))
        return None

    def get(self, key: str) -> Entry | None:
        entry = self.peek(key)
        mark_used(self.folder / key)
        if not entry and os.path.lexists(self.folder / key):
            progress.warn(f"the stored extension {key[:12]} is damaged, and will be compiled again")
            remove_tree(self.folder / key)
        return entry

    def staging(self, key: str) -> Path:
        """Where a compile puts its output. The folder is not there yet."""
        partial = self.folder / f"{key}.partial"
        remove_tree(partial)
        return make_folder(partial) / "content"

    def put(self, key: str, inputs: dict[str, str]) -> Entry:
        partial = self.folder / f"{key}.partial"
        digest = _digest(partial / "content")
        manifest = {"version": 1, "inputs": inputs, "digest": digest}
        (partial / MANIFEST).write_text(json.dumps(manifest, indent=2))
        remove_tree(self.folder / key)
        partial.rename(self.folder / key)
        return Entry(self.folder / key / "content", digest)

    def known_inputs(self) -> list[dict[str, str]]:
        found = (self._manifest(path.name).get("inputs") for path in self.folder.glob("*"))
        return [inputs for inputs in found if isinstance(inputs, dict)]
