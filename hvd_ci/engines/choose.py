"""Pick the engine, and say which."""

from hvd_ci.engines.protocol import Engine
from hvd_ci.support import progress
from hvd_ci.support.errors import Unavailable


def choose_engine(name: str = "auto") -> Engine:
    why = ""
    if name != "host":
        from hvd_ci.engines.docker.engine import DockerEngine

        try:
            engine = DockerEngine()
        except Unavailable as error:
            if name == "docker":
                raise
            why = f" ({error.message})"
        else:
            progress.say("engine: docker")
            return engine

    from hvd_ci.engines.host import HostEngine

    progress.say(f"engine: host{why}")
    return HostEngine()
