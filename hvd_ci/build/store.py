"""Store compiled extensions by content key, in a folder that CI can save and restore."""

import json
import os
from contextlib import suppress
from pathlib import Path

from hvd_ci.engines.protocol import StoredExtension
from hvd_ci.recipe.steps.keys import NAMES_VERSION
from hvd_ci.support import digests, progress
from hvd_ci.support.cache_use import mark_used
from hvd_ci.support.files import cache_folder, make_folder, remove_tree

MANIFEST = "manifest.json"
# Among the inputs of exported wheels, the key of their image.
WHEELS_OF = "wheels of"


def _digest(folder: Path) -> str:
    files = filter(Path.is_file, folder.rglob("*"))
    return digests.of_json({str(file.relative_to(folder)): digests.of_file(file) for file in files})


class Store:
    """The stored extensions. A caller of `get`, `staging` or `put` must hold the key's lock."""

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

    def peek(self, key: str) -> StoredExtension | None:
        """Return the entry if every byte of it is as it was stored. Change nothing."""
        files, stored = self.folder / key / "content", self._manifest(key).get("digest")
        with suppress(OSError, ValueError):
            if stored and stored == _digest(files):
                return StoredExtension(files, str(stored))
        return None

    def get(self, key: str) -> StoredExtension | None:
        """Return the entry and mark it as used. Remove it if it is damaged."""
        entry = self.peek(key)
        mark_used(self.folder / key)
        if not entry and os.path.lexists(self.folder / key):
            progress.warn(f"the stored extension {key[:12]} is damaged, and will be compiled again")
            remove_tree(self.folder / key)
        return entry

    def staging(self, key: str) -> Path:
        """Return the folder, not yet made, in which a compile puts its output."""
        partial = self.folder / f"{key}.partial"
        remove_tree(partial)
        return make_folder(partial) / "content"

    def put(self, key: str, inputs: dict[str, str]) -> StoredExtension:
        """Turn the staging folder into the key's entry."""
        partial = self.folder / f"{key}.partial"
        digest = _digest(partial / "content")
        manifest = {"version": 1, "inputs": inputs, "digest": digest, "names": NAMES_VERSION}
        (partial / MANIFEST).write_text(json.dumps(manifest, indent=2))
        remove_tree(self.folder / key)
        partial.rename(self.folder / key)
        return StoredExtension(self.folder / key / "content", digest)

    def known_inputs(self) -> list[dict[str, str]]:
        """List the inputs from which each entry's key was made."""
        return [inputs for inputs, _ in self.versioned_inputs()]

    def versioned_inputs(self) -> list[tuple[dict[str, str], object]]:
        """List each entry's inputs, with the version of their names."""
        manifests = (self._manifest(path.name) for path in self.folder.glob("*"))
        stored = ((manifest.get("inputs"), manifest.get("names")) for manifest in manifests)
        return [(inputs, version) for inputs, version in stored if isinstance(inputs, dict)]
