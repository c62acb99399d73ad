from __future__ import annotations
import json
import sys
from pathlib import Path
def main(arguments: list[str]) -> int:
    record = Path(sys.prefix).parent / "verified.json"
    checks = json.loads(record.read_text("utf-8")) if record.exists() else []
    warnings = [check["warning"] for check in checks if "warning" in check]
    Path(arguments[0]).write_text(json.dumps(warnings))
    return 0
