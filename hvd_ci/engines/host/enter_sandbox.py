"""Hide folders in a new mount namespace, and exec a build step.

    enter_sandbox.py PLAN COMMAND...

PLAN is a JSON file. Each folder of its "covered" is empty but for the paths of "shown", and each
pair of "bound" is a source and the target that it then stands in for.
"""

import json
import os
import runpy
import signal
import sys
from pathlib import Path

_BIND = 4096 | 16384


def main(plan_file: str, *command: str) -> None:
    plan = json.loads(Path(plan_file).read_text())
    enter = runpy.run_path(str(Path(__file__).with_name("enter_overlay.py")))
    mount, workdir = enter["_mount"], Path.cwd()
    enter["_unshare"]("")
    mount("", "/", enter["_RECURSIVE"] | enter["_SLAVE"])
    for source, target in plan["bound"]:
        mount(source, target, _BIND)
    opened = {Path(path): f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in plan["shown"]}
    for folder in plan["covered"]:
        mount("tmpfs", folder, 0, "tmpfs")
    # From the top down, so that only what is still missing is mounted.
    for path, source in sorted(opened.items()):
        if not path.exists():
            place = path.resolve()
            place.parent.mkdir(parents=True, exist_ok=True)
            if Path(source).is_dir():
                place.mkdir()
            else:
                place.touch()
            mount(source, str(place), _BIND)
    os.chdir(workdir)
    # Python ignores these, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
