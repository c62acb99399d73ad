from __future__ import annotations
from typing import TYPE_CHECKING, Any, Mapping, Sequence
from . import package_code
if TYPE_CHECKING:
    from typing import Protocol
    class Framework(Protocol):
        ORDER: int
        BOX: str
        ALWAYS_TICKED: bool
        EXTENSION: str
        RECORDED_AS: str
        PROVIDERS: str
        LIBRARIES: str
        OWNERS: Sequence[tuple[str, str, str]]
        def abi(self, module: Any) -> int | None:
            pass
        def allreduce(self, module: Any, hvd: Any, values: list[float], **options: Any) -> Any:
            pass
        def gpus(self, module: Any) -> int:
            pass
        def has_cuda(self, module: Any) -> bool:
            pass
        def cuda_libraries(self, module: Any) -> Mapping[str, bool]:
            pass
        def open_library(self, module: Any, name: str) -> None:
            pass
        def cuda_refusal(self, module: Any) -> str | None:
            pass
        def use_device(self, module: Any, gpu: int | None) -> str:
            pass
        def to_tensor(self, module: Any, values: Any, dtype: str, gpu: int | None) -> Any: ...
        def to_list(self, module: Any, tensor: Any) -> list[Any]: ...
        def dtype_of(self, module: Any, tensor: Any) -> str: ...
        def is_on(self, module: Any, tensor: Any, gpu: int | None) -> bool: ...
FRAMEWORKS: dict[str, Framework] = dict(
    sorted(package_code.having("checks").items(), key=lambda item: int(item[1].ORDER))
)
