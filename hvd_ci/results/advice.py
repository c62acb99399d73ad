"""What to show beside a failure, so that it can be acted on."""

import re
import shlex

from hvd_ci.results.model import Run
from hvd_ci.results.records import UnitRecord
from hvd_ci.support.text import printable

_LAST_LINES = 10
_WIDEST = 200
_NO_NETWORK = re.compile(
    r"name resolution|name or service not known|network is unreachable|could not resolve"
    r"|couldn't resolve|unable to resolve|UnknownHostException|EAI_AGAIN|gaierror|dns error"
    r"|no address associated with hostname|failed to establish a new connection",
    re.IGNORECASE,
)
_OFFLINE = (
    "The cause may be `network: none`, which is a suite's default. "
    "If it has to download, give it `network: bridge` or `network: host`."
)


def with_network_hint(remedy: str | None, record: UnitRecord, run: Run) -> str | None:
    if record.offline and _NO_NETWORK.search(f"{run.message}\n{run.detail}"):
        return " ".join(filter(None, (_OFFLINE, remedy)))
    return remedy


def command_for(record: UnitRecord, run: Run) -> str:
    """The unit's command, narrowed to this test where pytest has an id for it."""
    test = record.test_ids.get(str(run.test))
    return f"{record.reproduce} {shlex.quote(f'--test={test}')}" if test else record.reproduce


def last_output(record: UnitRecord, run: Run) -> tuple[str, ...]:
    """For what is no test of pytest's, and so has no assertion to show: a command, a session."""
    if str(run.test) != record.own_test:
        return ()
    lines = [line[:_WIDEST] for line in printable(run.detail).splitlines() if line.strip()]
    return tuple(lines[-_LAST_LINES:])
