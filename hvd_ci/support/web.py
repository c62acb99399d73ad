"""The HTTP session of all our own clients: its retries, certificates, proxies and timeouts."""

import ipaddress
import ssl
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.auth import AuthBase
from requests.exceptions import ChunkedEncodingError, ContentDecodingError
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import HTTPError, InvalidHeader, ReadTimeoutError, SSLError
from urllib3.util import create_urllib3_context

from hvd_ci.support import progress, settings

TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
CERTIFICATE_REMEDY = "For a private authority, set HVD_CI_CA_BUNDLE."
_TIMEOUT = (10, 60)


class Bearer(AuthBase):
    """A token, given as `auth` because ~/.netrc would replace a plain header."""

    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_secure(url: str) -> bool:
    """Return whether a token may be sent there: over HTTPS, or to this machine."""
    return urlsplit(url).scheme == "https" or (urlsplit(url).scheme == "http" and is_loopback(url))


class RetryPolicy(Retry):
    """Says which requests are sent again, how often, and after how long."""

    def repeats_response(self, method: str, response: BaseHTTPResponse) -> bool:
        refused = self.is_retry(method, response.status, "Retry-After" in response.headers)
        return bool(self.total) and refused and self.worth_waiting(response)

    def repeats_error(self, method: str, error: Exception) -> bool:
        allowed = not self.allowed_methods or method in self.allowed_methods
        unanswered = isinstance(error, requests.ConnectionError | requests.Timeout)
        transient = broke_off(error) or (unanswered and not _tls_refused(error))
        return bool(self.total) and allowed and transient

    def worth_waiting(self, response: BaseHTTPResponse) -> bool:
        """Return whether the wait that the server asks for is within `backoff_max`."""
        return (self.get_retry_after(response) or 0) <= self.backoff_max

    def get_backoff_time(self) -> float:
        # urllib3 would make the second attempt with no pause.
        return self.backoff_factor * 2.0 ** (len(self.history) - 1)

    def get_retry_after(self, response: BaseHTTPResponse) -> float | None:
        try:
            return super().get_retry_after(response)
        except InvalidHeader:
            return None


_DEFAULT_POLICY = RetryPolicy(
    total=3,
    backoff_factor=0.5,
    backoff_max=120,
    allowed_methods=None,
    status_forcelist=TRANSIENT_STATUSES,
    raise_on_status=False,
)


def session_for(url: str, policy: RetryPolicy = _DEFAULT_POLICY) -> requests.Session:
    """Make a session for the server at this URL."""
    session = requests.Session()
    session.mount("http://", _RetryingAdapter(policy))
    session.mount("https://", _TlsAdapter(policy))
    session.headers["User-Agent"] = "hvd-ci"
    # A proxy cannot reach this machine's loopback.
    session.trust_env = not is_loopback(url)
    return session


def broke_off(error: Exception) -> bool:
    """Return whether a response stalled or was cut short."""
    return isinstance(error, ChunkedEncodingError | ContentDecodingError) or any(
        isinstance(reason, ReadTimeoutError | SSLError) for reason in error.args
    )


def _tls_refused(error: Exception) -> bool:
    """Return whether a handshake failed for a lasting reason, such as an unknown authority."""
    reasons = (getattr(cause, "reason", None) for cause in error.args)
    return any(
        isinstance(reason, SSLError) and not isinstance(reason.args[0], ssl.SSLEOFError)
        for reason in reasons
    )


class _RetryingAdapter(HTTPAdapter):
    """Applies the policy itself, since urllib3's own loop ends before the body is read."""

    def __init__(self, policy: RetryPolicy) -> None:
        super().__init__()
        self._policy = policy

    def send(  # type: ignore[override]
        self, request: requests.PreparedRequest, **options: Any
    ) -> requests.Response:
        options["timeout"] = options.get("timeout") or _TIMEOUT
        policy, method = self._policy, request.method or ""
        while True:
            refusal = None
            try:
                response = super().send(request, **options)
                if not policy.repeats_response(method, response.raw):
                    if not options.get("stream"):
                        _ = response.content
                    return response
                refusal = response.raw
                response.close()
            except requests.RequestException as error:
                if not policy.repeats_error(method, error):
                    raise
            except HTTPError as error:
                # A policy may read a refusal's body, which can break off too.
                if not policy.repeats_error(method, lost := requests.ConnectionError(error)):
                    raise lost from error
            policy = policy.increment(method)
            policy.sleep(refusal)


class _TlsAdapter(_RetryingAdapter):
    """Adds the user's authorities to those of requests: a mirror's must not shut out GitHub's."""

    @cached_property
    def _context(self) -> ssl.SSLContext:
        context = create_urllib3_context()
        if bundle := settings.ca_bundle():
            file, folder = (None, bundle) if Path(bundle).is_dir() else (bundle, None)
            try:
                context.load_verify_locations(file, folder)
            except OSError as error:
                progress.warn(f"cannot read the certificates in {bundle}: {error.strerror}")
        return context

    def build_connection_pool_key_attributes(self, *request: Any, **named: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*request, **named)
        return host, {**pool, "ssl_context": self._context}
