"""Every client, against real servers on loopback."""

import hashlib
import io
import itertools
import json
import os
import ssl
import subprocess
import sys
import tarfile

import pytest
import requests

from hvd_ci.ci.github import GitHub
from hvd_ci.lock.lockfile import CondaPackage
from hvd_ci.lock.solvers import conda
from hvd_ci.lock.solvers.releases import releases
from hvd_ci.registry.client import remote_digest
from hvd_ci.support import settings, web
from hvd_ci.support.errors import Unavailable
from hvd_ci.support.files import GUEST
from tests.ci.conftest import serve, slept  # noqa: F401

# ruff: noqa: F811

DIGEST = "sha256:" + "ab" * 32
RECORD = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch"}
FILE = "tool-1-0.tar.bz2"


def conda_package():
    path = {"_path": "bin/python", "path_type": "hardlink"}
    files = {"info/index.json": RECORD, "info/paths.json": {"paths": [path], "paths_version": 1}}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, document in {**files, "bin/python": "served"}.items():
            content = json.dumps(document).encode()
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


PACKAGE = conda_package()
HASHED = {**RECORD, "sha256": hashlib.sha256(PACKAGE).hexdigest(), "size": len(PACKAGE)}
LOCKED = {key: value for key, value in HASHED.items() if key != "build_number"} | {"file": FILE}
PAGES = {
    "/repos/a/b": {"default_branch": "trunk"},
    "/token": {"token": "granted"},
    "/simple/tool/": b'<a href="tool-1.tar.gz">tool-1.tar.gz</a>',
    "/forge/noarch/repodata.json": {"packages": {FILE: HASHED}},
    "/forge/linux-64/repodata.json": {"packages": {}},
    f"/forge/noarch/{FILE}": PACKAGE,
}


def answer(request):
    found = request.path in PAGES
    return 200 if found else 404, {"Content-Type": "text/html"}, PAGES.get(request.path, b"")


def new_authority(folder):
    """Its certificate, and the context of a server on loopback that it vouches for."""
    for options in (
        "-subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        command = f"openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 {options}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return str(folder / "ca.pem"), context


def ask_github(url, **_):
    assert GitHub(url, "a/b", "token").get("") == {"default_branch": "trunk"}


def ask_registry(url, serve, **_):
    # A registry on loopback is asked in plain HTTP, so it is its login service that has TLS.
    def registry(request):
        if request.headers["Authorization"] == "Bearer granted":
            return 200, {"Docker-Content-Digest": DIGEST}, b""
        return 401, {"WWW-Authenticate": f'Bearer realm="{url}/token"'}, b""

    assert remote_digest(f"{serve(registry).removeprefix('http://')}/a:1") == DIGEST


def ask_index(url, **_):
    assert [str(found.version) for found in releases("tool", f"{url}/simple")] == ["1"]


def solve_conda(**_):
    assert [package.file for package in conda.solve(["tool"], "x86_64")] == [FILE]


def install_interpreter(**_):
    assert conda.interpreter([CondaPackage(**LOCKED)]).read_text() == '"served"'


def install_in_a_step(folder, **_):
    (folder / "build/layers").mkdir(parents=True, exist_ok=True)
    (folder / "build/layers/conda-tools.json").write_text(json.dumps([LOCKED]))
    step = subprocess.run(
        [sys.executable, GUEST / "run.py", "build.conda", "tools", "tools"],
        env={**settings.network_environment(), "HVD_CI_DOWNLOADS": str(folder / "downloads")},
        cwd=folder, capture_output=True, text=True, check=False,
    )  # fmt: skip
    if step.returncode:
        raise Unavailable(step.stderr)
    assert (folder / "tools/bin/python").read_text() == '"served"'


@pytest.mark.parametrize(
    "client",
    [
        ask_github,
        ask_registry,
        ask_index,
        solve_conda,
        install_interpreter,
        install_in_a_step,
    ],
)
def test_the_ca_bundle_reaches_every_client(client, serve, tmp_path, monkeypatch):
    bundle, tls = new_authority(tmp_path)
    url = serve(answer, tls)
    monkeypatch.setenv("HVD_CI_CONDA_CHANNEL", f"{url}/forge")
    for name in ("HVD_CI_CACHE", "DOCKER_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("HVD_CI_CA_BUNDLE", raising=False)
    with pytest.raises(Unavailable):
        client(url=url, serve=serve, folder=tmp_path)
    monkeypatch.setenv("HVD_CI_CA_BUNDLE", bundle)
    before = dict(os.environ)
    client(url=url, serve=serve, folder=tmp_path)
    assert dict(os.environ) == before


def test_the_bundle_adds_to_the_authorities_that_requests_has(serve, slept, tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    own, own_tls = new_authority(tmp_path)
    other, other_tls = new_authority(tmp_path / "other")
    monkeypatch.setenv("HVD_CI_CA_BUNDLE", own)
    with pytest.raises(Unavailable, match="set HVD_CI_CA_BUNDLE"):
        ask_github(serve(answer, other_tls))
    assert slept == []
    for url in (serve(answer, own_tls), serve(answer, other_tls)):
        assert web.session_for(url).get(f"{url}/token", verify=other).ok


def test_an_unreadable_bundle_is_named(serve, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HVD_CI_CA_BUNDLE", str(tmp_path / "gone.pem"))
    with pytest.raises(Unavailable):
        ask_github(serve(answer, new_authority(tmp_path)[1]))
    assert "gone.pem: No such file" in capsys.readouterr().err


def test_an_answer_that_breaks_off_or_asks_for_nonsense_is_fetched_again(serve, slept):
    replies = [(503, {"Retry-After": "soon"}, b""), (200, {"Content-Length": 9}, b"wh")]
    url = serve(lambda _: replies.pop(0) if replies else (200, {}, b"whole"))
    assert (web.session_for(url).get(url).text, slept) == ("whole", [0.5, 1])


def test_an_index_on_loopback_gets_its_password_and_no_proxy(serve, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", serve(lambda _: (403, {}, b"")))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    ask_index(serve(lambda got: answer(got) if got.headers["Authorization"] else (401, {}, b"")))


@pytest.mark.parametrize("faults", [[None], [(503, {}, b""), (200, {"Content-Length": 9}, b"wh")]])
def test_faults_of_every_kind_share_one_count_of_attempts(serve, slept, faults):
    replies = itertools.cycle(faults)
    url = serve(lambda _: next(replies))
    with pytest.raises(requests.RequestException):
        web.session_for(url).get(url)
    assert slept == [0.5, 1, 2]


def test_a_refusal_that_breaks_off_is_asked_for_again(serve, slept):
    replies = [(403, {"Content-Length": 9}, b"wh")]
    ask_github(serve(lambda request: replies.pop() if replies else answer(request)))
    assert slept == [1]
