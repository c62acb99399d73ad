"""Turn the SDK's exceptions into errors that a user can act on."""

from collections.abc import Iterator
from contextlib import contextmanager

import requests
import urllib3
from docker.errors import APIError, DockerException

from hvd_ci.support.errors import Unavailable

ENGINE_FAULTS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError)


@contextmanager
def engine_errors() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise Unavailable(f"Docker refused: {error.explanation or error}") from error
    except ENGINE_FAULTS as error:
        if "Permission denied" in str(error):
            raise Unavailable(
                "this user may not use the Docker engine's socket",
                "Join the group that owns it, usually `docker`, or use --engine host.",
            ) from error
        raise Unavailable(
            "no Docker engine answers",
            "Start it and run again, or use --engine host; `hvd-ci doctor` says more.",
        ) from error
