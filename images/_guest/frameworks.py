from __future__ import annotations
from typing import TYPE_CHECKING, Any, Sequence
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
        def abi(self, module: Any) -> int | None: ...
        def allreduce(self, module: Any, hvd: Any, values: list[float], **options: Any) -> Any: ...
        def gpus(self, module: Any) -> int: ...
FRAMEWORKS: dict[str, Framework] = dict(
    sorted(package_code.having("checks").items(), key=lambda item: int(item[1].ORDER))
)
