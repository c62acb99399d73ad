"""Every command that writes leaves a user's files as they are, and shows no secret."""

import hashlib
import os
import subprocess
import sys
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pypi_simple
import pytest
import rattler

from hvd_ci.support import settings
from tests.index_server import serving
from tests.planting import Planted, in_a_cache

pytestmark = pytest.mark.real

DATA = b"1,2,3\n"
MATRIX = """
packages: {{tiny: {{compile: {{}}}}, private: {{}}}}
indexes: {{team: {{url: "{index}", packages: [private]}}}}
baseline: {{horovod: none, python: "3.11", tiny: {{path: tiny}}, private: "1.0"}}
cells: [{{name: old}}, {{name: new, private: "1.1"}}]
suites:
  - name: good
    run: env; pip config list; test -s data.csv; python -c 'import private, tiny'
    pass-env: [TOKEN]
    network: host
    data: [{{url: "{data}", sha256: "{digest}", path: data.csv}}]
  - {{name: bad, pytest: [test_tells.py], pass-env: [TOKEN], retries: 1}}
  - {{name: lost, run: "true", data: [{{url: "{lost}", sha256: "{other}", path: lost.csv}}]}}
"""
TELLS = """
import os, pytest

@pytest.mark.parametrize("token", [os.environ["TOKEN"]])
def test_tells(token, tmp_path):
    print(dict(os.environ))
    assert token == str(tmp_path)
"""
SETUP = """
from setuptools import Extension, setup
setup(name="tiny", version="1", ext_modules=[Extension("tiny", ["tiny.c"])])
"""
MODULE = """
#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "tiny"};
PyMODINIT_FUNC PyInit_tiny(void) { return PyModule_Create(&module); }
"""
IN_THE_PROJECT = (
    "noxfile.py", ".gitignore", ".github/workflows/ci.yml", "build/notes.txt", "dist/a.whl",
    "tiny/build/notes.txt", "images/logo.png", "images/mine/Dockerfile",
    "images/mine/expected.json",
    "images/old/notes.txt", "images/_guest/mine.py", "images/_patches/mine.patch",
    "images/.staged/mine.tar", "results/notes.txt", "results/cells/notes.txt", "out/notes.txt",
    "out/simple/mine/notes.txt", "merged/notes.txt", "../tmp/hvd-ci-mine/notes.txt",
)  # fmt: skip
# The clients of the mirrors and of git keep their addresses, which is how they know a stored page.
CLIENTS = ("downloads/uv/", "downloads/repodata/")


@contextmanager
def mirror(routes):
    """Sends /TOKEN/NAME/REST on to where NAME leads, and serves the data."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, _, name, rest = self.path.split("/", 3)
            self.send_response(302 if name in routes else 200 if name == "data" else 403)
            self.send_header("Location", f"{routes.get(name, '').rstrip('/')}/{rest}")
            self.send_header("Content-Length", str(len(DATA)))
            self.end_headers()
            self.wfile.write(DATA * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


class User:
    def __init__(self, top, host, seed):
        self.top, self.root, self.planted = top, top / "project", Planted(seed)
        secret = self.planted.secret
        self.planted.plant(self.root, IN_THE_PROJECT)
        self.planted.plant(top / "cache", in_a_cache(self.planted.dice))
        self.write("tiny/setup.py", SETUP)
        self.write("tiny/tiny.c", MODULE)
        self.write("tiny/.gitignore", ".env\n")
        self.write("tiny/.env", f"KEY={secret('.env')}\n")
        self.write("test_tells.py", TELLS)
        subprocess.run(["git", "init", "-q", self.root], check=True)

        def url(name, login=True):
            login = f"me:{secret(f'{name} password')}@" if login else ""
            return f"http://{login}{host}/{secret(f'{name} path')}/{name}"

        self.matrix = MATRIX.format(
            index=url("team", login=False),
            data=f"{url('data', login=False)}/a.csv?token={secret('query')}",
            lost=f"{url('lost', login=False)}/a.csv?t={secret('lost query')}#{secret('fragment')}",
            digest=hashlib.sha256(DATA).hexdigest(),
            other="a" * 64,
        )
        self.env = {
            **os.environ,
            "HVD_CI_ENGINE": "host",
            "HVD_CI_CACHE": str(top / "cache"),
            "TMPDIR": str(top / "tmp"),
            "UV_DEFAULT_INDEX": url("pypi"),
            "HVD_CI_CONDA_CHANNEL": url("conda"),
            "PIP_EXTRA_INDEX_URL": url("extra"),
            "TOKEN": f"{secret('passed')}/+",
            "CLOUD_SECRET_KEY": secret("not passed"),
        }
        self.refusing = {"UV_DEFAULT_INDEX": url("shut"), "HVD_CI_CONDA_CHANNEL": url("closed")}
        self.proxy = {"https_proxy": f"http://me:{secret('proxy')}@{host}"}

    def write(self, name, text):
        (self.root / name).write_text(text)
        self.planted.keep(self.root / name)

    def run(self, command, codes=(0,), **env):
        done = subprocess.run(
            [sys.executable, "-m", "hvd_ci", *command.split()],
            cwd=self.root,
            env={**self.env, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        said = done.stdout.decode()
        assert done.returncode in codes, f"{command}\n{said}"
        assert self.planted.shown_in(done.stdout) == [], f"{command}\n{said}"
        assert self.planted.changed() == [], command
        return said

    def leaks(self):
        found = {}
        for path in self.top.rglob("*"):
            is_ours = path not in self.planted.files and not path.is_symlink() and path.is_file()
            if is_ours and not any(folder in str(path) for folder in CLIENTS):
                found[str(path)] = self.planted.shown_in(os.fsencode(path) + _content(path))
        return {path: names for path, names in found.items() if names}


def _content(path):
    if path.suffix != ".whl":
        return path.read_bytes()
    with zipfile.ZipFile(path) as wheel:
        return b"".join(map(wheel.read, wheel.namelist()))


@pytest.fixture
def user(tmp_path):
    with serving() as index:
        index.add("private", "1.0")
        index.add("private", "1.1")
        routes = {
            "pypi": settings.package_index() or pypi_simple.PYPI_SIMPLE_ENDPOINT,
            "conda": rattler.Channel(settings.conda_channel() or "conda-forge").base_url,
            "team": index.url,
        }
        with mirror(routes) as host:
            yield User(tmp_path, host, seed=21)


def test_no_command_harms_a_file_or_shows_a_secret(user):
    user.run("init")
    user.write("matrix.yaml", user.matrix)
    user.write("compose.yml", "services: {test-cpu: {build: {args: {PYTHON_VERSION: '3.8'}}}}")
    user.run("import compose.yml", codes=(0, 2))
    user.run("init")
    assert "***" in user.run("lock", codes=(1, 3), **user.refusing)
    user.run("doctor", codes=(1, 3), **user.refusing)
    for command in ("list --json", "lock --json", "render", "build old", "verify old --sbom out"):
        user.run(command)

    user.run("test old --reuse", codes=(1,), **user.proxy)
    log = "".join(path.read_text() for path in user.root.glob("results/**/output.log"))
    assert "TOKEN=***" in log and "https_proxy=http://***@" in log
    assert user.leaks() == {}
    user.run("report results --results merged --json", codes=(1,))
    assert "TOKEN=***" in user.run("shell old --suite good -- env", **user.proxy)
    user.run("plan --no-push --out plan --base results")
    user.run("export old --format wheel --to out --untested")
    user.run("bisect --good old --bad new --suite good", codes=(0, 1, 2))
    user.run("lock --upgrade old", HVD_CI_CACHE_SIZE="1mb")
    user.run("clean")
    assert user.leaks() == {}
    user.run("clean --all")
    assert not list(user.top.glob("cache/host/*/python"))
