"""Ask an OCI registry which images it has, with the user's Docker or Podman credentials."""

import os
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import requests
from docker import auth as docker_auth
from docker.errors import DockerException
from requests.auth import AuthBase, HTTPBasicAuth

from hvd_ci.support import digests, web
from hvd_ci.support.errors import BadInput, Unavailable

# A registry answers 404 for an image whose type is not listed.
_MANIFEST_TYPES = {
    "Accept": "application/vnd.oci.image.index.v1+json, "
    "application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json"
}
_REFERENCE = re.compile(
    r"(?P<host>[\w.-]+(?::\d+)?|\[[0-9a-f:]+\](?::\d+)?)/(?P<path>[a-z0-9][a-z0-9._/-]*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
# A field with its value, or else the scheme that starts a challenge.
_CHALLENGE_PART = re.compile(r'([\w-]+)(?:\s*=\s*("(?:[^"\\]|\\.)*"|[^,\s]*))?')


@dataclass(frozen=True)
class _Login:
    username: str = ""
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)

    @property
    def basic(self) -> AuthBase | None:
        if not self.username:
            return None
        # As bytes, or requests would send Latin-1 where Docker sends UTF-8.
        return HTTPBasicAuth(self.username.encode(), self.password.encode())


def has_registry(repository: str) -> bool:
    """Return whether the name starts with a registry's host, by Docker's rule."""
    first, slash, _ = repository.partition("/")
    return bool(slash) and ("." in first or ":" in first or first == "localhost")


def podman_auth_files() -> list[Path]:
    """List the files of logins that Podman reads before Docker's, which have the same format."""
    if named := os.environ.get("REGISTRY_AUTH_FILE"):
        return [Path(named)]
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    temporary = Path(runtime, "containers") if runtime else Path(f"/run/containers/{os.getuid()}")
    lasting = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "containers")
    return [temporary / "auth.json", lasting / "auth.json"]


def access_remedy(reference: str, program: str) -> str:
    """Say what to do where a registry denies access to an image."""
    host = reference.partition("/")[0] if has_registry(reference) else ""
    log_in = f"Run `{program} login {host}".rstrip() + "` as a user who has access."
    return (
        f"{log_in} On GitHub's registry, a workflow needs the `packages` permission, and has no "
        "access to a package that was first pushed by hand: in the package's settings, under "
        "Manage Actions access, add the repository with the Write role."
    )


def _challenges(header: str) -> dict[str, dict[str, str]]:
    """Read the fields of each scheme in WWW-Authenticate. Gitea offers two, each with a realm."""
    challenges: dict[str, dict[str, str]] = {}
    fields: dict[str, str] = {}
    for part in _CHALLENGE_PART.finditer(header):
        if part[2] is None:
            challenges.setdefault(part[1].lower(), fields := {})
        else:
            fields[part[1].lower()] = part[2].strip('"')
    return challenges


def remote_digest(reference: str, program: str | None = None) -> str | None:
    """Return `sha256:...` for an image that the registry has, or None.

    It is asked with the login of `program`, which is docker or podman. By default that is
    HVD_CI_ENGINE, and with neither of them there, whichever has a login.
    Raises Unavailable if the registry cannot be asked or refuses the login.
    """
    image = _RemoteImage(reference, program)
    with image.session:
        return image.digest()


def remote_layers(reference: str, architecture: str) -> list[str] | None:
    """Return the digests of an image's unpacked layers, which are the same everywhere.

    A name with no host is Docker Hub's.
    """
    named = reference if has_registry(reference) else f"{docker_auth.INDEX_NAME}/{reference}"
    image = _RemoteImage(named, None)
    with image.session:
        try:
            return image.layers(architecture)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Unavailable(f"{image.host} does not answer as a registry does") from None


class _RemoteImage:
    """One reference, and the session with its registry."""

    def __init__(self, reference: str, program: str | None) -> None:
        parts = _REFERENCE.fullmatch(reference)
        if not parts or not has_registry(reference):
            raise BadInput(
                f"{reference!r} is not an image in a registry",
                "Set `image` in the matrix, or HVD_CI_IMAGE, to HOST/REPOSITORY in lower case.",
            )
        program = program or os.environ.get("HVD_CI_ENGINE")
        self.program = "podman" if program == "podman" else "docker"
        self._only_docker = program == "docker"
        self.host = host = api_host = parts["host"]
        self.path = parts["path"]
        self.manifest = f"manifests/{parts['digest'] or parts['tag'] or 'latest'}"
        if docker_auth.resolve_index_name(host) == docker_auth.INDEX_NAME:
            api_host = f"registry-1.{docker_auth.INDEX_NAME}"
            self.path = self.path if "/" in self.path else f"library/{self.path}"
        self.url = f"{'http' if web.is_loopback(f'//{host}') else 'https'}://{api_host}"
        self.session = web.session_for(self.url)
        self._auth: AuthBase | None = None

    def _fetch(self, method: str, what: str) -> requests.Response | None:
        url = f"{self.url}/v2/{self.path}/{what}"
        response = self._send(method, url, headers=_MANIFEST_TYPES, auth=self._auth)
        if response.status_code == 401:
            self._auth = self._authenticate(response.headers.get("WWW-Authenticate", ""))
            response = self._send(method, url, headers=_MANIFEST_TYPES, auth=self._auth)
        if response.status_code == 404:
            return None
        if response.status_code == 403:
            raise self._refused(f"denies access to {self.path}")
        if response.status_code == 401:
            # With a token in hand, this is how some registries say "no such repository".
            if isinstance(self._auth, web.Bearer):
                return None
            raise self._refused()
        self._require_success(response)
        return response

    def digest(self) -> str | None:
        # HEAD, because a GET counts against pull quotas.
        if (response := self._fetch("HEAD", self.manifest)) is None:
            return None
        if _DIGEST.fullmatch(digest := response.headers.get("Docker-Content-Digest", "")):
            return digest
        response = self._fetch("GET", self.manifest)
        if response is None or b'"schemaVersion"' not in response.content:
            raise Unavailable(f"{self.host} does not answer as a registry does")
        return f"sha256:{digests.of_bytes(response.content)}"

    def layers(self, architecture: str) -> list[str] | None:
        response = self._fetch("GET", self.manifest)
        if response is not None and (index := response.json().get("manifests")):
            ours = (m for m in index if m.get("platform", {}).get("architecture") == architecture)
            digest = next((each["digest"] for each in ours), None)
            response = self._fetch("GET", f"manifests/{digest}") if digest else None
        if response is not None:
            response = self._fetch("GET", f"blobs/{response.json()['config']['digest']}")
        if response is None:
            return None
        return list(response.json().get("rootfs", {}).get("diff_ids", ()))

    def _authenticate(self, challenge: str) -> AuthBase | None:
        """Answer a WWW-Authenticate challenge with the user's login, or with a token for it."""
        login = self._login()
        if (fields := _challenges(challenge).get("bearer")) is None:
            return login.basic
        realm = fields.get("realm", "")
        if not web.is_secure(realm):
            raise Unavailable(f"{self.host} asks for a login at {realm!r}, which is not HTTPS")
        query = {"service": fields.get("service", ""), "scope": f"repository:{self.path}:pull"}
        if login.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": login.identity_token}
            response = self._send("POST", realm, data={**query, **grant, "client_id": "hvd-ci"})
        else:
            response = self._send("GET", realm, params=query, auth=login.basic)
        if response.status_code in (400, 401, 403):
            raise self._refused()
        self._require_success(response)
        try:
            reply = response.json()
            token = reply.get("token") or reply["access_token"]
        except (ValueError, KeyError, AttributeError):
            raise Unavailable(f"the login service of {self.host} gave no token") from None
        return web.Bearer(token)

    def _login(self) -> _Login:
        of_podman = [] if self._only_docker else podman_auth_files()
        readable = [str(path) for path in of_podman if os.access(path, os.R_OK)]
        # None stands for Docker's own.
        files = [*readable, None] if self.program == "podman" else [None, *readable]
        try:
            with warnings.catch_warnings():
                # A missing helper both warns and raises.
                warnings.simplefilter("ignore")
                logins = (docker_auth.load_config(f).resolve_authconfig(self.host) for f in files)
                config: Mapping[str, Any] | None = next(filter(None, logins), None)
        except (DockerException, ValueError, KeyError) as error:
            raise Unavailable(
                f"cannot read the {self.program.title()} credentials for {self.host}: {error}",
                "Check `auths`, `credsStore` and `credHelpers` in Docker's config.json.",
            ) from None
        # Helpers capitalise these keys, and config.json does not.
        entry = {key.lower(): value or "" for key, value in (config or {}).items()}
        return _Login(*(entry.get(key, "") for key in ("username", "password", "identitytoken")))

    def _send(self, method: str, url: str, **options: Any) -> requests.Response:
        try:
            response = self.session.request(method, url, verify=self._ca_file(url), **options)
        except requests.exceptions.SSLError as error:
            raise Unavailable(
                f"no secure connection to the registry {self.host}: {error}", web.CERTIFICATE_REMEDY
            ) from None
        except requests.RequestException as error:
            problem = f"cannot be reached ({type(error).__name__})"
        else:
            if response.status_code not in web.TRANSIENT_STATUSES:
                return response
            problem = f"answers {response.status_code} {response.reason}"
        raise Unavailable(f"the registry {self.host} {problem}", "Check the name, or try later.")

    def _ca_file(self, url: str) -> str | None:
        """Return the certificate authority that the engine was given for this registry."""
        own = [Path.home() / ".config/containers", "/etc/containers"]
        for folder in (*(() if self._only_docker else own), "/etc/docker"):
            path = Path(str(folder), "certs.d", self.host, "ca.crt")
            if url.startswith(f"{self.url}/") and os.access(path, os.R_OK):
                return str(path)
        return None

    def _refused(self, how: str = "needs a login that it accepts") -> Unavailable:
        return Unavailable(
            f"the registry {self.host} {how}",
            access_remedy(f"{self.host}/{self.path}", self.program),
        )

    def _require_success(self, response: requests.Response) -> None:
        if response.status_code != 200:
            raise Unavailable(
                f"the registry {self.host} answers {response.status_code} {response.reason}"
            )
