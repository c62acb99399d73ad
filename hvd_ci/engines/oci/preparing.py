"""Run the steps of a cell that wait for no compile, before any other build asks for them.

BuildKit looks a step up in its cache only if the step under it came from the cache too. A step that
was *run* stays so for as long as builds which have it overlap. A build that joins them late then
runs the steps above it again, and stores their gigabytes twice. So new steps are run in a batch of
builds, which all start before any has ended, and which all end before their cells go on.
"""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from hvd_ci.recipe.recipe import Recipe
from hvd_ci.support import dockerfile

STAGE = "hvd-ci-prepared"


class Batches:
    """Groups parallel builds so that none joins a group in which one has already ended."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._number = self._running = 0
        self._closed = False

    @contextmanager
    def joining(self) -> Iterator[None]:
        """Run the block in a batch, and then wait for the rest of that batch."""
        with self._changed:
            self._changed.wait_for(lambda: not self._closed)
            self._running += 1
            number = self._number
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._closed = bool(self._running)
                if not self._running:
                    self._number += 1
                    self._changed.notify_all()
        with self._changed:
            self._changed.wait_for(lambda: self._number > number)


def _steps_ahead(recipe: Recipe, to_compile: Collection[str]) -> list[str]:
    """List the steps to run now, without those that only a stored extension needs."""
    goals = ["verify", *(each.step for each in recipe.extensions if each.name in to_compile)]
    needed = (recipe.needed_for(recipe.step(goal), compiling=False) for goal in goals)
    wanted = {step.id for steps in needed for step in steps}
    return [
        step.id
        for step in recipe.steps
        if step.id in wanted and all(each.phase != "compile" for each in recipe.needed_for(step))
    ]


def with_stage(text: str, recipe: Recipe, to_compile: Collection[str]) -> str:
    """Add a stage that needs the steps to run now, or return "" if there are none.

    A stage needs another only by copying from it. A project's template may lack some.
    """
    stages = {instruction.stage_name for instruction in dockerfile.parse(text)}
    names = [name for name in _steps_ahead(recipe, to_compile) if name in stages]
    copies = (f"COPY --from={name} /etc/passwd /" for name in names)
    return "\n".join([text, f"FROM scratch AS {STAGE}", *copies, ""]) if names else ""
