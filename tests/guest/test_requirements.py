"""What was built from source is held to the lock, in both directions."""

from pathlib import Path

import pytest

from hvd_ci.guest.distributions import Distribution
from hvd_ci.guest.requirements import walk

OTHERS = {"six": [], "idna": [], "web": ["idna", 'socks>=2; extra == "Proxy_5"']}


def walked(requires, roots=(), overrides=()):
    def described(name, texts):
        head = "\n".join(["Provides-Extra: Proxy_5", *(f"Requires-Dist: {t}" for t in texts)])
        return Distribution(name, "1.0", Path("METADATA"), head)

    present = {n: described(n, texts) for n, texts in {**OTHERS, "own": requires}.items()}
    return walk([*roots, "own"], {"own"}, overrides, present)


@pytest.mark.parametrize(
    ("requires", "faults"),
    [
        (["Six (>=1.0)", "web", 'gone; python_version < "3"', 'gone; extra == "dev"'], []),
        (["six>=2"], ["own requires six>=2, and the lock has six 1.0"]),
        (["gone"], ["own requires gone, and the lock has none"]),
        (["web[proxy-5]"], ["web requires socks>=2, and the lock has none"]),
        (["six>=0.1.*"], []),
        (
            ["six @ file:///s.whl"],
            ["own requires six from an address, and the lock does not take it from there"],
        ),
    ],
)
def test_what_it_requires_must_be_there(requires, faults):
    assert walked(requires)[0] == faults


def test_an_override_excuses_a_version_but_no_absence():
    faults, _ = walked(["six>=2", "gone"], overrides=["six", "gone"])
    assert faults == ["own requires gone, and the lock has none"]


def test_an_override_that_never_holds_excuses_an_absence():
    assert walked(["gone"], overrides=["gone; sys_platform == 'none'"])[0] == []


def test_what_is_needed_follows_from_the_roots():
    assert walked([], roots=["web"])[1] == {"own", "web", "idna"}
