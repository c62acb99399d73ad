"""The machine's variables that a launch gets without asking, the same on every engine."""

import os

from hvd_ci.matrix.model import Suite
from hvd_ci.support import settings

_LOCALE_TERMINAL_AND_ZONE = (
    *("LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_MONETARY"),
    *("LC_NUMERIC", "LC_TIME", "TERM", "COLORTERM", "NO_COLOR", "TZ"),
)
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT")


def of_machine(suite: Suite) -> dict[str, str]:
    names = (*_LOCALE_TERMINAL_AND_ZONE, *proxies_of(suite))
    bundle = certificates_of(suite)
    return {
        **{name: os.environ[name] for name in names if name in os.environ},
        **(dict.fromkeys(_CERTIFICATES, bundle) if bundle else {}),
    }


def proxies_of(suite: Suite) -> list[str]:
    return [name for name in settings.PROXIES if suite.network != "none" and name in os.environ]


def certificates_of(suite: Suite) -> str | None:
    bundle = settings.ca_bundle() if suite.network != "none" else None
    return os.path.realpath(bundle) if bundle and os.path.exists(bundle) else None  # noqa: PTH110
