"""What the registry and GitHub clients share."""

import ipaddress
import time
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import requests
from requests.auth import AuthBase

TIMEOUT = (10, 60)


class Bearer(AuthBase):
    """Given as `auth`, because ~/.netrc would replace a plain header."""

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


def may_hold_secrets(url: str) -> bool:
    return urlsplit(url).scheme == "https" or (urlsplit(url).scheme == "http" and is_loopback(url))


def session_for(url: str) -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = "hvd-ci"
    # A proxy cannot reach this machine's loopback.
    session.trust_env = not is_loopback(url)
    return session


def retry_after(response: requests.Response) -> float | None:
    """The seconds that `Retry-After` asks for, given as a number or as a date."""
    text = response.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    try:
        return max(0.0, parsedate_to_datetime(text).timestamp() - time.time())
    except ValueError:
        return None
