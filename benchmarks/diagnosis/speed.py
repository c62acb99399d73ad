"""Time `hvd-ci diagnose` on 200 MB: `python -m benchmarks.diagnosis.speed HEALTHY_LOG`."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZE = 200_000_000


def main(healthy: Path) -> None:
    filler = healthy.read_bytes()
    with tempfile.NamedTemporaryFile(suffix=".log") as log:
        while log.tell() < SIZE:
            log.write(filler)
        log.write(b"\nmpirun has detected an attempt to run as root.\n")
        log.flush()
        started = time.monotonic()
        output = subprocess.check_output(
            [sys.executable, "-m", "hvd_ci", "diagnose", "--json", log.name]
        )
        seconds = time.monotonic() - started
    causes = [finding["cause"] for finding in json.loads(output)]
    if causes != ["mpi-as-root"]:
        sys.exit(f"expected only the error on the last line, but found {causes}")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{seconds:.1f} s wall, {used.ru_utime + used.ru_stime:.1f} s CPU, "
        f"{used.ru_maxrss / 1024:.0f} MiB at most"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
