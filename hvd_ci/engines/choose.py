"""Pick the engine, and tell the user which."""

from hvd_ci.engines.protocol import Engine
from hvd_ci.engines.registration import candidates
from hvd_ci.support import progress
from hvd_ci.support.errors import Unavailable


def choose_engine(name: str = "auto") -> Engine:
    """Connect to the first engine that this value of `--engine` allows and that answers."""
    refusals: list[Unavailable] = []
    for candidate in candidates(name):
        try:
            engine = candidate.connect()
        except Unavailable as error:
            refusals.append(error)
        else:
            why = "; ".join(refusal.message for refusal in refusals)
            progress.say(f"engine: {candidate.name}" + (f" ({why})" if why else ""))
            return engine
    raise refusals[-1]
