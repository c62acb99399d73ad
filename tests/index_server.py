"""A package index on loopback, serving real (empty) wheels to real uv."""

import hashlib
import io
import json
import sys
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from hvd_ci.lock.solvers import conda, releases

PYTHON = "{}.{}".format(*sys.version_info)


def _wheel(name, version, requires):
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        wheel.writestr(f"{name}.py", f"__version__ = {version!r}\n")
        lines = metadata + [f"Requires-Dist: {requirement}" for requirement in requires]
        wheel.writestr(f"{info}/METADATA", "\n".join(lines) + "\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return packed.getvalue()


class Index:
    def __init__(self):
        self.url = ""
        self.files = {}
        self.pages = {}
        # How many of the next requests get a 503.
        self.outage = 0

    def _put(self, name, file, content, date):
        self.files[file] = content
        self.pages.setdefault(name.replace("_", "-"), []).append(
            {
                "filename": file,
                "url": f"/files/{file}",
                "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
                "upload-time": f"{date}T12:00:00Z",
                "size": len(content),
            }
        )

    def add(self, name, version, date="2020-01-01", requires=(), tag="py3-none-any"):
        self._put(name, f"{name}-{version}-{tag}.whl", _wheel(name, version, requires), date)

    def add_source(self, name, version, date="2020-01-01", files=None):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, text in (files or {"setup.py": ""}).items():
                member = tarfile.TarInfo(f"{name}-{version}/{path}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
        self._put(name, f"{name}-{version}.tar.gz", packed.getvalue(), date)


@contextmanager
def serving():
    index = Index()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            kind, name = self.path.strip("/").split("/")[:2]
            page = {"meta": {"api-version": "1.1"}, "name": name, "versions": []}
            body = index.files.get(name)
            if kind == "simple" and name in index.pages:
                body = json.dumps({**page, "files": index.pages[name]}).encode()
            index.outage -= (down := index.outage > 0)
            self.send_response(503 if down else 200 if body else 404)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body or b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        index.url = f"http://127.0.0.1:{server.server_port}/simple"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield index
        server.shutdown()


@pytest.fixture
def index(monkeypatch):
    """The default index, holding Horovod and a cell's tools. This Python stands in for conda's."""
    monkeypatch.setattr(conda, "solve", lambda specs, platform: [])
    monkeypatch.setattr(conda, "interpreter", lambda packages: Path(sys.executable))
    releases.releases.cache_clear()
    with serving() as served:
        monkeypatch.setenv("UV_DEFAULT_INDEX", served.url)
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        for name in ("pytest", "pip", "setuptools", "wheel", "cffi", "packaging"):
            served.add(name, "1.0")
        served.add("horovod", "0.28.1")
        served.add_source("horovod", "0.28.1")
        yield served
    releases.releases.cache_clear()
