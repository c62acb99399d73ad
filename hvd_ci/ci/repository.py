"""Find which GitHub server, repository and token the user means."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from hvd_ci.ci.github import GitHub
from hvd_ci.support import git, web
from hvd_ci.support.errors import BadInput, Unavailable

_PUBLIC_HOST = "github.com"
_REPOSITORY = r"[\w.-]+/[\w.-]+?"
_REMOTE = re.compile(
    rf"(?:\w+://)?(?:[^/]*@)?(?P<host>[\w.-]+)(?::\d+)?[:/](?P<name>{_REPOSITORY})(?:\.git)?/?"
)


def client_for(repository: str | None = None, api_url: str | None = None) -> GitHub:
    api_url = api_url or os.environ.get("GITHUB_API_URL")
    repository = repository or os.environ.get("GITHUB_REPOSITORY")
    if not repository:
        remote = _REMOTE.fullmatch(git.ask(Path(), "remote", "get-url", "origin"))
        if not remote:
            raise BadInput("no git remote `origin` names a repository", "Give --repo OWNER/NAME.")
        if not api_url and remote["host"] != _PUBLIC_HOST:
            # Any server can be a remote, and only the user knows that it may see the token.
            raise BadInput(
                f"`origin` is on {remote['host']}",
                f"If that is GitHub Enterprise, give --api-url https://{remote['host']}.",
            )
        repository = remote["name"]
    if not re.fullmatch(_REPOSITORY, repository):
        raise BadInput(f"{repository!r} is not a repository", "Give --repo OWNER/NAME.")
    api_url = api_root(api_url or _PUBLIC_HOST)
    return GitHub(api_url, repository, _find_token(api_url))


def api_root(text: str) -> str:
    """Return the API's address, given that or the address of the site."""
    text = text if "://" in text else f"https://{text}"
    try:
        url = urlsplit(text)
    except ValueError:
        raise BadInput("the API's address is not a URL") from None
    if not url.hostname or url.username or not web.is_secure(text):
        raise BadInput("the API's address must be https://HOST, with no login in it")
    if url.path.strip("/") or url.hostname.startswith("api."):
        return text.rstrip("/")
    if url.hostname == _PUBLIC_HOST or url.hostname.endswith(".ghe.com"):
        return f"https://api.{url.netloc}"
    return f"{url.scheme}://{url.netloc}/api/v3"


def current_branch() -> str | None:
    return git.ask(Path(), "branch", "--show-current") or None


def _find_token(api_url: str) -> str:
    site = urlsplit(api_url).netloc.removeprefix("api.")
    token = os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN") or _ask_gh_for_token(site)
    token = token.strip()
    if not token:
        raise Unavailable("there is no GitHub token", "Set GITHUB_TOKEN, or run `gh auth login`.")
    if not re.fullmatch(r"[!-~]+", token):
        raise BadInput("the GitHub token holds a space or an unusual character")
    return token


def _ask_gh_for_token(site: str) -> str:
    command = ["gh", "auth", "token", "--hostname", site]
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError:
        return ""
    return done.stdout if done.returncode == 0 else ""
