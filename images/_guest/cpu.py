from __future__ import annotations
import re
from pathlib import Path
from typing import Iterable
CPUINFO = Path("/proc/cpuinfo")
_X86 = re.compile(
    r"(avx|amx|apx|s?sse|fma|bmi|sha|sm[34]|3dnow|v?aes|v?pclmul|movdir)\w*"
    r"|pni|f16c|abm|adx|gfni|popcnt|movbe|xop|tbm|cx16|rdrand|rdseed|cmpccxadd"
)
def features() -> list[str]:
    text = CPUINFO.read_text() if CPUINFO.is_file() else ""
    line = re.search(r"^(flags|Features)\s*:(.*)", text, re.MULTILINE)
    if not line:
        return []
    return sorted(name for name in line[2].split() if line[1] != "flags" or _X86.fullmatch(name))
def lacking(compiled_for: Iterable[str]) -> list[str]:
    here = features()
    return sorted(set(compiled_for) - set(here)) if here else []
