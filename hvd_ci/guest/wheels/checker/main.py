"""Check an exported Horovod wheel on this machine's GPUs, with no network.

Run it with the Python that has the wheel's frameworks. It changes nothing in that Python.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import signal
import site
import socket
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any, Mapping

from ... import processes
from . import rank

# Run as a zip file, this is that file.
_SELF = Path(sys.argv[0]).resolve()
FAILED, BAD_INPUT, UNAVAILABLE = 1, 2, 3
_SHOWN_LINES = 30


class CheckFailed(Exception):
    """The end of the check, with its exit code and the last lines of output."""

    def __init__(self, code: int, message: str, output: str = "") -> None:
        # The launcher's own traceback would push the ranks' words out of sight.
        lines = output.splitlines()
        lines = [line for line in lines if re.match(r"\[[\d,]+\]<std", line)] or lines
        quoted = (f"  | {line}" for line in lines[-_SHOWN_LINES:])
        super().__init__("\n".join([*quoted, f"FAILED: {message}"]))
        self.code, self.message, self.output = code, message, output


def _arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=_SELF.name, description=__doc__)
    add = parser.add_argument
    add("wheel", nargs="?", type=Path, help="default: the one Horovod wheel beside this file")
    add("--cpu", action="store_true", help="use CPU tensors, which proves nothing about a GPU")
    add("--ranks", type=int, help="default: one for each GPU, or 2 with --cpu")
    add("--timeout", type=float, default=300, help="seconds for each launch (default: 300)")
    options = parser.parse_args(argv)
    if (options.ranks is not None and options.ranks < 1) or options.timeout <= 0:
        parser.error("--ranks and --timeout must be more than 0")
    return options


def _only_wheel() -> Path:
    wheels = sorted(_SELF.parent.glob("horovod-*.whl"))
    if len(wheels) != 1:
        listed = "\n".join(path.name for path in wheels)
        raise CheckFailed(
            BAD_INPUT, f"{_SELF.parent} has {len(wheels)} Horovod wheels; name one", listed
        )
    return wheels[0]


def _description(wheel: Path) -> Any:
    try:
        with zipfile.ZipFile(wheel) as packed:
            (name,) = (n for n in packed.namelist() if n.endswith(".dist-info/hvd-ci.json"))
            described = json.loads(packed.read(name))
        if described["frameworks"]:
            return described
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        if not isinstance(error, ValueError):
            raise CheckFailed(BAD_INPUT, f"cannot read {wheel}: {error}") from None
    raise CheckFailed(BAD_INPUT, f"{wheel} is not a Horovod wheel that hvd-ci exported")


class Venv:
    """A venv that sees this Python's packages, so that pip writes nothing among them."""

    def __init__(self, folder: Path, timeout: float) -> None:
        self._folder, self._timeout = folder, timeout
        self._bin = folder / "venv/bin"
        self._python = str(self._bin / "python")

    def _run(self, doing: str, argv: list[str], code: int = FAILED) -> None:
        env = {**os.environ, "PIP_CONFIG_FILE": os.devnull, "PYTHONDONTWRITEBYTECODE": "1"}
        env["PATH"] = f"{self._bin}:{env.get('PATH', os.defpath)}"
        env["PYTHONFAULTHANDLER"] = "1"
        env.setdefault("HOROVOD_GLOO_TIMEOUT_SECONDS", str(int(self._timeout) + 1))
        ended = processes.run(argv, self._timeout, env, self._folder)
        if ended.code is None:
            raise CheckFailed(
                code, f"{doing} did not end within {self._timeout:g} seconds", ended.output
            )
        if ended.code:
            raise CheckFailed(code, f"{doing} failed with exit code {ended.code}", ended.output)

    def install(self, wheel: Path) -> None:
        venv = self._bin.parent
        make = [sys.executable, "-m", "venv", "--without-pip", str(venv)]
        self._run("making a venv", make, UNAVAILABLE)
        own = [*site.getsitepackages(), *filter(None, [site.ENABLE_USER_SITE and site.USER_SITE])]
        (folder,) = venv.glob("lib/python*/site-packages")
        lines = (f"import site; site.addsitedir({path!a})\n" for path in own)
        (folder / "outer.pth").write_text("".join(lines))
        # This Python may have no pip, and a pip runs from its wheel.
        offline = wheel.parent / "offline" / wheel.name.split("-")[2]
        carried = [f"{path}/pip" for path in sorted(offline.glob("pip-*.whl"))]
        command = [self._python, *(carried[:1] or ["-m", "pip"]), "install", "--isolated"]
        command += ["--no-index", "--no-cache-dir", "--disable-pip-version-check", str(wheel)]
        command += [f"--find-links={path}" for path in (wheel.parent, offline) if path.is_dir()]
        # First by itself: pip would pass over a wheel that this Python already has.
        for more in (["--ignore-installed", "--no-deps"], []):
            doing = "installing the wheel beside this Python's packages"
            self._run(doing, [*command, *more], UNAVAILABLE)

    def gpus(self, framework: str) -> int:
        answer = self._folder / "gpus"
        command = [self._python, str(_SELF), "--count", framework, str(answer)]
        self._run(f"importing horovod.{framework}", command)
        return int(answer.read_text())

    def launch(self, framework: str, launcher: str, ranks: int, place: str) -> list[Any]:
        reports = Path(tempfile.mkdtemp(dir=self._folder))
        command = [self._python, str(self._bin / "horovodrun"), f"--{launcher}", "-np", str(ranks)]
        command += [self._python, str(_SELF), "--rank", framework, place, str(reports)]
        try:
            self._run(f"running {_counted(ranks, 'rank')} with {framework}", command)
        except CheckFailed as failure:
            hint = _unknown_name() if launcher == "gloo" else ""
            raise CheckFailed(failure.code, failure.message + hint, failure.output) from None
        parsed = (json.loads(path.read_text()) for path in reports.glob("*.json"))
        return sorted(parsed, key=lambda report: report["rank"])


def _unknown_name() -> str:
    """Return a hint if this machine's name does not resolve."""
    try:
        socket.getaddrinfo(socket.gethostname(), None)
    except OSError:
        return (
            f". This machine's name, {socket.gethostname()}, does not resolve, which can crash "
            "Gloo: add it to /etc/hosts as 127.0.0.1"
        )
    return ""


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def judge(reports: list[Mapping[str, Any]], ranks: int, on_gpu: bool) -> str:
    """Raise if the ranks' reports show a fault. Otherwise return the devices that they used."""
    if [(each["rank"], each["size"]) for each in reports] != [(n, ranks) for n in range(ranks)]:
        raise CheckFailed(
            FAILED, f"the ranks did not form one world of {ranks}; is mpirun the right one?"
        )
    faults = [f"rank {each['rank']}: {fault}" for each in reports for fault in each["faults"]]
    if faults:
        raise CheckFailed(FAILED, "a collective gave a wrong result", "\n".join(faults))
    places = [each["place"] for each in reports]
    if on_gpu and (rank.CPU in places or len(set(places)) < ranks):
        raise CheckFailed(FAILED, f"the ranks did not each have a GPU: {', '.join(places)}")
    return ", ".join(dict.fromkeys(places))


def conclusion(gpus: int, nccl: bool) -> str:
    if not gpus:
        return "PASSED on CPU tensors: 0 GPUs took part, so this proves nothing about a GPU."
    if not nccl:
        return (
            f"PASSED: {_counted(gpus, 'GPU')} took part. This wheel has no NCCL, so the tensors "
            "went through the CPU."
        )
    if gpus > 1:
        return f"PASSED: {gpus} GPUs took part, one for each rank, and NCCL joined them."
    return (
        "PASSED: 1 GPU took part. This proves that the wheel loads, and that its kernels and NCCL "
        "run on this GPU. It does not prove any exchange between GPUs: NCCL needs a GPU for each "
        "rank, so that takes two."
    )


def ranks_on_gpus(framework: str, gpus: int, asked: int | None) -> int:
    if not gpus:
        raise CheckFailed(
            UNAVAILABLE,
            f"0 GPUs took part: the wheel installs and loads, but {framework} sees no GPU. Look at "
            "nvidia-smi and CUDA_VISIBLE_DEVICES. --cpu checks what needs no GPU.",
        )
    if asked and asked > gpus:
        raise CheckFailed(
            UNAVAILABLE, f"each of {asked} ranks needs a GPU, and {framework} sees {gpus}"
        )
    return asked or gpus


def _check(options: argparse.Namespace, venv: Venv) -> None:
    wheel = (options.wheel or _only_wheel()).resolve()
    described = _description(wheel)
    if described["device"] == "cpu" and not options.cpu:
        raise CheckFailed(BAD_INPUT, f"{wheel.name} was built for the CPU; check it with --cpu")
    print(f"installing {wheel.name} in a temporary venv", flush=True)
    venv.install(wheel)
    used = []
    for framework in described["frameworks"]:
        ranks = options.ranks or 2
        if not options.cpu:
            ranks = ranks_on_gpus(framework, venv.gpus(framework), options.ranks)
        for launcher in described["launchers"]:
            reports = venv.launch(framework, launcher, ranks, "cpu" if options.cpu else "gpu")
            places = judge(reports, ranks, not options.cpu)
            print(f"{framework} {reports[0]['version']}, {_counted(ranks, 'rank')} under", end=" ")
            print(f"{launcher}, on {places}")
            print(*(f"  ok  {name}" for name in reports[0]["checked"]), sep="\n", flush=True)
            used.append((0 if options.cpu else ranks, reports[0]["nccl"]))
    print(conclusion(*min(used)))


def main(argv: list[str]) -> int:
    if argv[:1] == ["--rank"]:
        return rank.run(*argv[1:])
    if argv[:1] == ["--count"]:
        return rank.count_gpus(*argv[1:])
    options = _arguments(argv)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            _check(options, Venv(Path(scratch), options.timeout))
    except CheckFailed as failure:
        print(failure, file=sys.stderr)
        return failure.code
    except KeyboardInterrupt:
        return 130
    return 0
