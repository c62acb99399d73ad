"""GitHub's REST API for one repository: retries, rate limits, paging and downloads."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3 import BaseHTTPResponse

from hvd_ci.guest.retry import retried
from hvd_ci.support import digests, progress, web
from hvd_ci.support.errors import BadInput, HvdCiError, Unavailable

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_ATTEMPTS = 6
_THROTTLED = (403, 429)


class OutcomeUnknown(Unavailable):
    """A POST that got no answer, so GitHub may or may not have acted on it."""


class _RateLimitPolicy(web.RetryPolicy):
    """A retry policy that also repeats a throttled POST, since GitHub did not act on it."""

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        return status_code in _THROTTLED or super().is_retry(method, status_code)

    def worth_waiting(self, response: BaseHTTPResponse) -> bool:
        forbidden = response.status == 403 and self.get_retry_after(response) is None
        return not forbidden and super().worth_waiting(response)

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        """Return the seconds to wait, or None if the refusal is not a rate limit."""
        if response.status not in _THROTTLED:
            return None
        if (asked := super().get_retry_after(response)) is not None:
            return asked
        reset = response.headers.get("x-ratelimit-reset", "")
        if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(0, int(reset) - time.time()) + 1
        response.decode_content = True
        limited = response.status == 429 or b"rate limit" in (response.data or b"").lower()
        return 60 if limited else None

    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        if response is None:
            problem, limit = "cannot be reached", None
        else:
            limit = self.get_retry_after(response)
            problem = f"answers {response.status}" if limit is None else "limits requests"
        wait = limit or self.get_backoff_time()
        progress.step("github", f"{problem}; trying again in {wait:.0f} s")
        time.sleep(wait)


_RETRIES = _RateLimitPolicy(
    total=_ATTEMPTS - 1,
    backoff_factor=1,
    # A primary limit resets within the hour.
    backoff_max=3700,
    allowed_methods=("GET",),
    status_forcelist=range(500, 600),
    raise_on_status=False,
)


class GitHub:
    def __init__(self, api_url: str, name: str, token: str) -> None:
        """Make a client for the repository whose `name` is OWNER/NAME."""
        self.name = name
        self._api_url = api_url
        self._token = token
        self._root = f"{api_url}/repos/{name}"
        self._session = web.session_for(self._api_url, _RETRIES)
        self._by_url: dict[str, requests.Response] = {}

    def get(self, path: str) -> dict[str, Any]:
        return self._json(self._get(f"{self._root}{path}"))

    def pages(self, path: str, key: str, **query: str) -> Iterator[dict[str, Any]]:
        request = requests.Request("GET", f"{self._root}{path}", params={**query, "per_page": 100})
        url = request.prepare().url
        while url:
            if urlsplit(url)[:2] != urlsplit(self._root)[:2]:
                raise Unavailable("GitHub links its next page to another host, which gets no token")
            response = self._get(url)
            yield from self._json(response)[key]
            url = response.links.get("next", {}).get("url")

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """Send a POST. Raise OutcomeUnknown rather than repeat one that may have been acted on."""
        response = self._send("POST", f"{self._root}{path}", body=body)
        return self._json(response) if response.content else {}

    def download(self, path: str, destination: Path) -> str:
        """Save a file and return its digest. requests keeps the token from a redirect's host."""

        def save() -> str:
            with self._send("GET", f"{self._root}{path}", stream=True) as response:
                return f"sha256:{digests.save(response.iter_content(2**20), destination)}"

        try:
            return retried(save, web.broke_off, _ATTEMPTS)
        except requests.RequestException:
            raise Unavailable("a download from GitHub keeps breaking off", "Try later.") from None

    def clean(self, text: object) -> str:
        """Return a server's text without the token or control characters."""
        hidden = str(text).replace(self._token, "***")
        return "".join(letter if letter.isprintable() else " " for letter in hidden)

    def _get(self, url: str) -> requests.Response:
        # An answer of "not modified" costs nothing from the rate limit.
        earlier = self._by_url.get(url)
        condition = {"If-None-Match": earlier.headers["ETag"]} if earlier else {}
        response = self._send("GET", url, headers=condition)
        if earlier and response.status_code == 304:
            return earlier
        if "ETag" in response.headers:
            self._by_url[url] = response
        return response

    def _send(
        self,
        method: str,
        url: str,
        *,
        headers: dict[str, str] | None = None,
        body: dict[str, Any] | None = None,
        stream: bool = False,
    ) -> requests.Response:
        try:
            response = self._session.request(
                method, url, headers=_HEADERS | (headers or {}),
                auth=web.Bearer(self._token), json=body, stream=stream,
            )  # fmt: skip
        except requests.exceptions.SSLError:
            raise Unavailable(
                f"no secure connection to {self._api_url}", web.CERTIFICATE_REMEDY
            ) from None
        except requests.RequestException as error:
            # The error's own text can hold a signed download address.
            problem = f"cannot be reached ({type(error).__name__})"
        else:
            if response.ok:
                return response
            if _RETRIES.get_retry_after(response.raw) is not None:
                raise Unavailable(f"{self._api_url} limits requests", "Try later.")
            if response.status_code < 500:
                raise self._refusal(response)
            problem = f"answers {response.status_code}"
        kind = OutcomeUnknown if method == "POST" else Unavailable
        raise kind(f"{self._api_url} {problem}", "Try later.")

    def _refusal(self, response: requests.Response) -> HvdCiError:
        try:
            # Looking for a rate limit has already read the body of a 403.
            message = self.clean(json.loads(response.content or response.raw.data)["message"])
        except (ValueError, KeyError, TypeError):
            message = self.clean(response.reason)
        problem = f"GitHub answers {response.status_code} for {self.name}: {message}"
        match response.status_code:
            case 401:
                return Unavailable(problem, "The token is wrong or has expired: set GITHUB_TOKEN.")
            case 403:
                return Unavailable(problem, "The token needs the repository's Actions permission.")
            case 404:
                return BadInput(
                    problem,
                    "Check the repository's name and any run id, that the token can see it, "
                    "and that the workflow is on its default branch.",
                )
            case 400 | 422:
                return BadInput(problem)
        return Unavailable(problem)

    def _json(self, response: requests.Response) -> dict[str, Any]:
        try:
            document = response.json()
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise Unavailable(
                f"{self._api_url} does not answer as GitHub's API does", "Check --api-url."
            )
        return document
