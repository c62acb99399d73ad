"""The packages for which Horovod has an extension. Each has a checks.py in its folder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Sequence

from . import package_code

if TYPE_CHECKING:
    from typing import Protocol

    class Framework(Protocol):
        """A checks.py. Its functions are given the framework's module, and import none."""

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
        def has_cuda(self, module: Any) -> bool: ...

        def cuda_libraries(self, module: Any) -> Mapping[str, bool]:
            """What it opens only on a GPU, by name or path, and whether it fails without each."""

        def open_library(self, module: Any, name: str) -> None:
            """Open one of those as the framework would, or raise OSError in the loader's words."""

        def cuda_refusal(self, module: Any) -> str | None:
            """Why it would not use those libraries, now that they are open."""


FRAMEWORKS: dict[str, Framework] = dict(
    sorted(package_code.having("checks").items(), key=lambda item: int(item[1].ORDER))
)
