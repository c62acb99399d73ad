from __future__ import annotations
import json
import sysconfig
import tempfile
from concurrent.futures import Executor
from pathlib import Path
from typing import Mapping
from ...frameworks import FRAMEWORKS
from ...processes import RUN_GUEST, Completed
from ..binaries.elf import Library, read_library
from ..binaries.linking import judge_abi
from ..failures import failure
from ..model import FRAMEWORK_BOXES, LAUNCHER_BOXES, RANKS, Expectation, Result
from ..sandbox import Sandbox
from .check_build import judge_boxes, read_boxes
from .verdicts import LaunchReports, judge_allreduce, judge_load, judge_version
_NO_LAUNCHER = Completed(127, "horovodrun is neither beside the interpreter nor on PATH")
class HorovodChecks:
    def __init__(self, package: Path, expected: Expectation, sandbox: Sandbox) -> None:
        self._package = package
        self._expected = expected
        self._sandbox = sandbox
        self.with_cuda: list[str] = []
    def results(self, pool: Executor) -> dict[str, Result]:
        files, libraries = {}, {}
        for name in self._expected.frameworks:
            files[name], library = self._read_extension(name)
            if library:
                libraries[name] = library
        table = pool.submit(self._check_build)
        launchers = self._expected.launchers
        if not launchers:
            boxes = read_boxes(table.result().output) or {}
            launchers = [name for name, box in LAUNCHER_BOXES.items() if boxes.get(box)] or ["gloo"]
        launches = {
            name: {launcher: pool.submit(self._launch, name, launcher) for launcher in launchers}
            for name in libraries
        }
        results: dict[str, Result] = {}
        collectives: dict[str, Result] = {}
        built = {}
        for name, file in files.items():
            results[f"extension:{name}"] = file
            if name in libraries:
                attempts = {key: future.result() for key, future in launches[name].items()}
                loading = self._loading(name, attempts)
                built[name] = loading.facts.get("built", {})
                if loading.facts.get("cuda"):
                    self.with_cuda.append(name)
                static, ran = self._judge(name, libraries[name], loading, attempts)
            else:
                blocked = file.blocks(f"extension:{name}")
                static = dict.fromkeys(("compiled-for", "abi", "load"), blocked)
                ran = dict.fromkeys(launchers, blocked)
            results.update({f"{check}:{name}": result for check, result in static.items()})
            collectives.update({f"allreduce:{name}:{key}": result for key, result in ran.items()})
        results["check-build"] = self._judge_table(table.result(), built, results)
        return {**results, **collectives}
    def _extension(self, name: str) -> Path:
        stem = FRAMEWORKS[name].EXTENSION
        return self._package / name / f"{stem}{sysconfig.get_config_var('EXT_SUFFIX')}"
    def _read_extension(self, name: str) -> tuple[Result, Library | None]:
        path = self._extension(name)
        try:
            return Result(str(path.relative_to(self._package.parent))), read_library(path)
        except FileNotFoundError:
            others = ", ".join(sorted(other.name for other in path.parent.glob("mpi_lib*.so")))
            detail = f"{path} does not exist"
            if others:
                detail += f"; {others} is for another Python"
        except (OSError, ValueError) as error:
            detail = f"cannot read {path}: {error}"
        return Result(detail, "extension-not-built"), None
    def _judge_boxes(self, ended: Completed) -> Result:
        boxes = read_boxes(ended.output)
        if boxes is None or ended.code != 0:
            return failure(ended, "horovodrun --check-build", None, "extension-not-built")
        hollow = [
            framework.BOX
            for name, framework in FRAMEWORKS.items()
            if framework.ALWAYS_TICKED and not self._extension(name).is_file()
        ]
        return judge_boxes(boxes, self._expected.boxes, hollow)
    def _check_build(self) -> Completed:
        if not self._sandbox.horovodrun:
            return _NO_LAUNCHER
        argv = [self._sandbox.horovodrun, "--check-build"]
        first = next((name for name in FRAMEWORKS if self._extension(name).is_file()), None)
        if first:
            ended = self._sandbox.run(argv, hook=first)
            if self._judge_boxes(ended).ok:
                return ended
        return self._sandbox.run(argv)
    def _judge_table(
        self,
        ended: Completed,
        built: Mapping[str, Mapping[str, bool]],
        earlier: Mapping[str, Result],
    ) -> Result:
        result = self._judge_boxes(ended)
        boxes = read_boxes(ended.output) or {}
        if not result.ok:
            for name in self._expected.frameworks:
                load = earlier[f"load:{name}"]
                if not load.ok and not boxes.get(FRAMEWORK_BOXES[name]):
                    return load._replace(detail=result.detail)
            return result
        for name, own in built.items():
            differing = {
                box: boxes[box] for box in own if box in self._expected.boxes.keys() & boxes
            }
            table = judge_boxes({**boxes, **own}, differing, hollow=())
            if not table.ok:
                return table._replace(detail=f"asked of the {name} extension, {table.detail}")
        return result
    def _launch(self, name: str, launcher: str = "") -> LaunchReports:
        folder = tempfile.mkdtemp(dir=self._sandbox.folder)
        rank = [*RUN_GUEST, "probe.horovod.rank", name, str(self._extension(name)), folder]
        rank.append(launcher)
        if not launcher:
            ended = self._sandbox.run(rank)
        elif self._sandbox.horovodrun:
            world = ["-np", str(RANKS), "-H", f"localhost:{RANKS}", f"--{launcher}"]
            ended = self._sandbox.run([self._sandbox.horovodrun, *world, *rank], "launch")
        else:
            ended = _NO_LAUNCHER
        reports = sorted(Path(folder).glob("*.json"))
        return LaunchReports(ended, [json.loads(path.read_text()) for path in reports])
    def _loading(self, name: str, attempts: Mapping[str, LaunchReports]) -> LaunchReports:
        for sign in ("built", "error"):
            for attempt in attempts.values():
                if sign in attempt.facts:
                    return attempt
        return self._launch(name)
    def _judge(
        self,
        name: str,
        library: Library,
        loading: LaunchReports,
        attempts: Mapping[str, LaunchReports],
    ) -> tuple[dict[str, Result], dict[str, Result]]:
        facts = loading.facts
        if "version" in facts:
            crashed = any(attempt.crashed for attempt in attempts.values())
            version = judge_version(name, self._package, facts["version"])
            abi = judge_abi(library, name, facts["abi"], crashed)
            cause = version.cause or abi.cause
            load = judge_load(name, library, loading, cause)
            static = {"compiled-for": version, "abi": abi, "load": load}
        else:
            load = judge_load(name, library, loading, None)
            cause = None
            blocked = load.blocks(f"load:{name}")
            static = {"load": load, "compiled-for": blocked, "abi": blocked}
        if not load.ok:
            return static, dict.fromkeys(attempts, load.blocks(f"load:{name}"))
        return static, {
            key: judge_allreduce(key, facts["built"], each, cause) for key, each in attempts.items()
        }
