"""The checks of `hvd-ci doctor` for the host engine."""

from hvd_ci.engines.host import launches, overlay
from hvd_ci.engines.registration import DoctorCheck


def isolation() -> DoctorCheck:
    chosen = launches.isolation()
    why = f"{launches.ISOLATION} is copy" if chosen == "copy" else overlay.refusal()
    if not why:
        return DoctorCheck("isolation", "ok", "each launch on the host engine gets an overlay")
    if chosen == "overlay":
        return DoctorCheck(
            "isolation", "missing", f"no overlay ({why})", f"Unset {launches.ISOLATION}."
        )
    return DoctorCheck(
        "isolation",
        "limited",
        f"each launch on the host engine gets a copy of its image ({why})",
        "Copies need more disk and time. An overlay needs the right to mount or to make a user "
        "namespace, and a TMPDIR on a local disk.",
    )
