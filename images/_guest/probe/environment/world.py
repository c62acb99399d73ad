from __future__ import annotations
import json
import os
import re
import shutil
import socket
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any, Sequence
from ... import package_code
from ...allreduce import contribution, expected_sum
from ...processes import RUN_GUEST
from ...ranks import MEETING
from ..failures import failure
from ..model import RANKS, Result
from ..sandbox import Sandbox, restore_bytecode_setting, write_report
_PLAIN = "a socket"
_LIBRARIES = "MPI libraries"
_REMEDY = (
    "Its `mpirun` and the MPI that the package was compiled against must be the same one. "
    "Look for a second MPI in the cell's `apt`, `conda`, `pip` or `base`."
)
def summing_packages(launcher: str, packages: Sequence[str]) -> list[str]:
    worlds = package_code.having("world")
    return [name for name in packages if name in worlds and launcher in worlds[name].LAUNCHERS]
def judge_world(launcher: str, packages: Sequence[str], sandbox: Sandbox) -> Result:
    names = summing_packages(launcher, packages)
    folder = Path(tempfile.mkdtemp(dir=sandbox.folder))
    unset = [word for name in MEETING for word in ("-u", name)]
    start = ["env", *unset, *RUN_GUEST, "ranks", launcher, str(RANKS)]
    ended = sandbox.run([*start, *RUN_GUEST, "probe.environment.world", str(folder), *names])
    ranks = [json.loads(path.read_text("utf-8")) for path in sorted(folder.glob("*.json"))]
    total = expected_sum(RANKS)
    for name in (_PLAIN, *names):
        answers = [rank[name] for rank in ranks if name in rank]
        places = sorted((each["rank"], each["size"]) for each in answers)
        if any(size != RANKS for _, size in places) or len(set(places)) < len(places):
            seen = " and ".join(f"rank {rank} of {size}" for rank, size in places)
            detail = f"the ranks are not one world: {name} has {seen}"
            return Result(detail, "mpi-missing", _REMEDY, ended.output)
        if len(answers) < RANKS:
            error = next((rank["error"] for rank in ranks if "error" in rank), None)
            refusal = re.search(r".*(\bPMI|MPI_Init).*", ended.output)
            if refusal and not error:
                detail = f"{name} cannot join the world of this mpirun: {refusal[0]}"
                return Result(detail, "mpi-missing", _REMEDY, ended.output)
            if name in names:
                return failure(ended, f"a sum with {name}", error, "package-check")
            cause = "mpi-missing" if launcher == "mpi" else "hostname"
            return failure(ended, f"starting {RANKS} ranks", error, cause)
        for rank in ranks:
            if rank[name]["rank"] != rank[_PLAIN]["rank"]:
                detail = (
                    f"{name} has rank {rank[name]['rank']} where RANK is {rank[_PLAIN]['rank']}"
                )
                return Result(detail, "mpi-missing", _REMEDY)
            if rank[name]["total"] != total:
                detail = f"a sum with {name} gave {rank[name]['total']}, and not {total}"
                return Result(detail, "package-check")
    if launcher == "mpi" and names:
        foreign = _foreign_mpi(ranks)
        if foreign:
            return Result(
                f"the ranks loaded {foreign}, and not the cell's MPI", "mpi-missing", _REMEDY
            )
    if ended.code != 0:
        return failure(ended, "ending the ranks", None, "package-check")
    return Result(f"{RANKS} ranks form one world, and summed with {', '.join((_PLAIN, *names))}")
def _foreign_mpi(ranks: list[dict[str, Any]]) -> str | None:
    home = Path(shutil.which("mpirun") or "/").resolve().parent.parent
    loaded = sorted(path for rank in ranks for path in rank.get(_LIBRARIES, ()))
    return next((path for path in loaded if home not in Path(path).parents), None)
def _loaded_mpi() -> list[str]:
    maps = Path("/proc/self/maps").read_text(errors="replace")
    return sorted(set(re.findall(r"(?m) (/.*/libmpi(?:ch)?\.so[.\d]*)$", maps)))
def _sum_by_socket(values: list[float]) -> tuple[int, int, list[float]]:
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    with _accepted(address) if rank == 0 else _connected(address) as peer:
        peer.sendall(json.dumps(values).encode() + b"\n")
        theirs = json.loads(peer.makefile().readline())
    return rank, size, [own + other for own, other in zip(values, theirs)]
def _accepted(address: tuple[str, int]) -> socket.socket:
    with socket.socket() as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind(address)
        server.listen()
        return server.accept()[0]
def _connected(address: tuple[str, int]) -> socket.socket:
    while True:
        try:
            return socket.create_connection(address)
        except ConnectionRefusedError:
            time.sleep(0.02)
def main(arguments: list[str]) -> int:
    folder, *names = arguments
    restore_bytecode_setting()
    worlds = package_code.having("world")
    facts: dict[str, Any] = {}
    def record(name: str, fact: object) -> None:
        facts[name] = fact
        write_report(Path(folder, f"{os.getpid()}.json"), facts)
    try:
        for name in (_PLAIN, *names):
            summed = worlds[name].summed if name in names else _sum_by_socket
            rank, size, total = summed(contribution(int(os.environ["RANK"])))
            record(name, {"rank": rank, "size": size, "total": total})
        record(_LIBRARIES, _loaded_mpi())
    except Exception as error:
        traceback.print_exc()
        record("error", f"{type(error).__name__}: {error}")
        return 1
    return 0
