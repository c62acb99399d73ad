"""The checks of `hvd-ci doctor` that Docker and Podman share."""

import re

from hvd_ci.engines.oci.engine import OciEngine
from hvd_ci.engines.registration import DoctorCheck
from hvd_ci.support import settings


def is_older(version: str, oldest: tuple[int, int]) -> bool:
    return tuple(map(int, re.findall(r"\d+", version)[:2])) < oldest


def base_image(engine: OciEngine, script: str) -> DoctorCheck:
    base = settings.base_image()
    if engine.image_config(base) is not None:
        return DoctorCheck("base image", "ok", base)
    remedy = f"Where nothing can be pulled, `scripts/{script} --local-base` makes one."
    return DoctorCheck("base image", "limited", f"{base} will have to be pulled", remedy)
