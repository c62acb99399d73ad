"""The packages for which Horovod has an extension. Each has a checks.py in its folder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Sequence

from . import package_code

if TYPE_CHECKING:
    from typing import Protocol

    class Framework(Protocol):
        """What a checks.py defines. Its functions get the framework's module, and import none."""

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

        def abi(self, module: Any) -> int | None:
            """Return its value of _GLIBCXX_USE_CXX11_ABI, or None if it states none."""

        def allreduce(self, module: Any, hvd: Any, values: list[float], **options: Any) -> Any:
            """Run `hvd.allreduce` on a CPU tensor of the values, and return a list."""

        def gpus(self, module: Any) -> int:
            """Count the GPUs that it sees."""

        def has_cuda(self, module: Any) -> bool:
            """Return whether it was built with CUDA."""

        def cuda_libraries(self, module: Any) -> Mapping[str, bool]:
            """Map each library that it opens only on a GPU to whether it fails without that one."""

        def open_library(self, module: Any, name: str) -> None:
            """Open a library as the framework would, or raise OSError with the loader's message."""

        def cuda_refusal(self, module: Any) -> str | None:
            """Return why it would not use its CUDA libraries, once they are open."""

        # The tensor adapter. The shared tests and the wheel checker use it, and verification does
        # not need it. A `gpu` of None is the CPU, and a `dtype` is a name such as "float32".
        # A framework that builds graphs by default also defines `enable_eager(module)`.

        def use_device(self, module: Any, gpu: int | None) -> str:
            """Make a GPU this process's own, and return its name."""

        def to_tensor(self, module: Any, values: Any, dtype: str, gpu: int | None) -> Any: ...
        def to_list(self, module: Any, tensor: Any) -> list[Any]: ...
        def dtype_of(self, module: Any, tensor: Any) -> str: ...
        def is_on(self, module: Any, tensor: Any, gpu: int | None) -> bool: ...


FRAMEWORKS: dict[str, Framework] = dict(
    sorted(package_code.having("checks").items(), key=lambda item: int(item[1].ORDER))
)
