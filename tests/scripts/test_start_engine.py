import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent


@pytest.mark.engine
def test_another_engine_is_untouched(tmp_path):
    if os.geteuid() or not all(map(shutil.which, ("dockerd", "docker-registry", "ip"))):
        pytest.skip("needs root, dockerd, docker-registry and ip")
    # Whatever the script starts ends with it, and sees nothing of the machine's network.
    apart = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]
    script = [HERE / "beside_another_engine.sh", HERE.parent.parent / "scripts/start-engine"]
    done = subprocess.run(
        [*apart, "bash", *script, tmp_path], capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stderr[-3000:]
    notes = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert "10.99.0.1/24" in notes["before.other"]
    assert notes["before.other"] == notes["started.other"] == notes["stopped.other"]
    assert notes["before.links"] == notes["stopped.links"]
    assert notes["proof"] == "reached\n"
