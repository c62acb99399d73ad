"""`--format image`: a runtime image under a name of the user's, pushed if that is a registry's."""

from hvd_ci.engines.log import BuildLog
from hvd_ci.engines.protocol import Engine
from hvd_ci.export.exporter import Exporter
from hvd_ci.export.image.plan import name_of, planned
from hvd_ci.export.image.runtime import container_engine, runtime_image
from hvd_ci.matrix import values
from hvd_ci.matrix.model import Matrix
from hvd_ci.recipe.recipe import Recipe
from hvd_ci.registry.client import has_registry, remote_digest
from hvd_ci.support.errors import BadInput


class ImageExporter(Exporter):
    def __init__(self, matrix: Matrix, engine: Engine, destination: str) -> None:
        try:
            self.repository = values.repository(destination)
        except ValueError as error:
            raise BadInput(f"--to: {error}") from None
        self.matrix = matrix
        self.engine = container_engine(engine, "image")
        if has_registry(self.repository):
            self._digest(self.repository)  # Raises for a wrong host or login, before any build.

    def _digest(self, reference: str) -> str | None:
        return remote_digest(reference, self.engine.name)

    def export(self, recipe: Recipe, image: str, log: BuildLog) -> list[str]:
        pushing = has_registry(self.repository)
        with planned(self.matrix, self.engine, recipe, image, log) as plan:
            by_key = f"{self.repository}:{name_of(plan.short_key)}"
            by_name = f"{self.repository}:{name_of(recipe.cell.name)}"
            if pushing and (digest := self._digest(by_key)) and digest == self._digest(by_name):
                log.say("the registry has this runtime image already")
                return [f"{self.repository}@{digest}"]
            verified = runtime_image(self.matrix, self.engine, plan, log)
        for reference in (by_key, by_name):
            self.engine.tag(verified, reference)
        if not pushing:
            return [by_name]
        log.say("pushing")
        self.engine.push_reference(by_key, log)
        return [self.engine.push_reference(by_name, log)]
