"""A user's files and made-up secrets, put where hvd-ci might harm or show them."""

import random
import string
from pathlib import Path

_OF_THE_CACHE = (
    "bisect", "ccache", "ccache/ab", "compiled-templates", "data", "downloads", "extensions", "git",
    "grown", "history", "host", "locks", "logs", "mount-points", "passes", "rebuilds", "timings",
    "views", "work", "downloads/conda", "downloads/horovod", "downloads/pythons",
    "downloads/repodata", "downloads/stamps", "downloads/uv",
)  # fmt: skip


def in_a_cache(dice):
    """Plain names and hashes of the usual lengths, in each folder that a cache has."""
    for folder in _OF_THE_CACHE:
        yield from (f"{folder}/{name}" for name in ("notes.txt", "my-own-v1/a", "hvd-ci-mine/a"))
        for length in (16, 24, 32, 40, 64):
            for end in ("", ".json", "/file", "/manifest.json", "-run/train.log"):
                yield f"{folder}/{dice.getrandbits(4 * length):0{length}x}{end}"


def _state(path):
    try:
        content = path.readlink() if path.is_symlink() else path.read_bytes()
        return content, path.lstat().st_mode, path.lstat().st_mtime_ns
    except OSError:
        return None


class Planted:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.files = {}
        self.secrets = {}

    def secret(self, name):
        self.secrets[name] = "x7" + "".join(self.dice.choices(string.ascii_letters, k=14))
        return self.secrets[name]

    def plant(self, folder, names):
        for path in (Path(folder, name) for name in names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"mine {self.dice.random()}\n")
            self.keep(path)

    def keep(self, *paths):
        self.files.update((path.resolve(), _state(path)) for path in paths)

    def changed(self):
        return [str(path) for path, state in self.files.items() if _state(path) != state]

    def shown_in(self, content):
        """Half of one is too much."""
        if b"x7" not in content:
            return []
        return [name for name, value in self.secrets.items() if value[:8].encode() in content]
