from __future__ import annotations
from typing import Sequence
from ..processes import Completed
from .binaries.elf import Library, demangle
from .binaries.linking import owner_of
from .model import Result
_SHOWN_SYMBOLS = 5
_EXIT_CODE = "failed (exit code"
class InferredFailure(Result):
    def line(self, check: str) -> str:
        head = Result(self.detail, f"{self.cause}?").line(check)
        evidence = (self.evidence or "").strip()
        if _EXIT_CODE not in self.detail or evidence in self.detail:
            return head
        return "\n  | ".join([head, *evidence.splitlines()])
def failure(ended: Completed, doing: str, error: str | None, otherwise: str) -> Result:
    if ended.code is None and not error:
        return Result(f"timed out in {doing}", "stall", output=ended.output)
    message = error or ended.output.strip().rpartition("\n")[2] or "no output"
    cause = {137: "oom-killed", 139: "segfault"}.get(ended.code or 0, otherwise)
    detail = f"{doing} {_EXIT_CODE} {ended.code}): {message[:500]}"
    return InferredFailure(detail, cause, output=ended.output, evidence=error or ended.output)
def undefined_symbols(named: Sequence[str], library: Library) -> str:
    symbols = list(dict.fromkeys(named))
    shown = [
        f"undefined symbol {demangle(symbol)}, which {owner_of(symbol, library)} should have"
        + (f" ({symbol})" if symbol.startswith("_Z") else "")
        for symbol in symbols[:_SHOWN_SYMBOLS]
    ]
    if len(symbols) > len(shown):
        shown.append(f"and {len(symbols) - len(shown)} more")
    return "; ".join(shown)
