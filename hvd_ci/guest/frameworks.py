"""The packages for which Horovod has an extension. Each has a checks.py in its folder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

from . import package_code

if TYPE_CHECKING:
    from typing import Protocol

    class Framework(Protocol):
        """A checks.py. Its functions are given the framework's module, and import nothing."""

        # Its place in the order in which horovodrun asks what Horovod was built with.
        ORDER: int
        # Its row in `horovodrun --check-build`, and whether that is ticked with no extension.
        BOX: str
        ALWAYS_TICKED: bool
        # The start of the extension's file name, and its key in horovod/metadata.json.
        EXTENSION: str
        RECORDED_AS: str
        # Patterns for the distributions that install it, and for the start of its libraries' names.
        PROVIDERS: str
        LIBRARIES: str
        # The start of a demangled name, of its library's name, and what to call that otherwise.
        OWNERS: Sequence[tuple[str, str, str]]

        def abi(self, module: Any) -> int | None: ...
        def allreduce(self, module: Any, hvd: Any, values: list[float], **options: Any) -> Any: ...
        def gpus(self, module: Any) -> int: ...


FRAMEWORKS: dict[str, Framework] = dict(
    sorted(package_code.having("checks").items(), key=lambda item: int(item[1].ORDER))
)
