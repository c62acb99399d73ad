"""A key is the same on every machine, and what it names is used only where it fits."""

import json

import pytest

from hvd_ci.build.cell_builder import CellBuilder
from hvd_ci.build.result import BuildOptions
from hvd_ci.guest import cpu
from tests.projects import RecordingEngine


@pytest.mark.parametrize(("native", "status"), [(True, "built"), (False, "cached")])
def test_code_for_one_cpu_is_compiled_again_on_an_older_one(
    host, tmp_path, monkeypatch, native, status
):
    def build_on(flags):
        cpu.CPUINFO.write_text(f"processor\t: 0\nflags\t\t: {flags}\n")
        result = host.build()
        return result.status, bool(result.compiled)

    def note_cpu(program, env, root, log):
        if program == "builders.horovod.guest.compile" and native:
            account = {"compiler_calls": 1, "cpu": cpu.features()}
            (root / "build/extensions/torch/account.json").write_text(json.dumps(account))

    monkeypatch.setattr(cpu, "CPUINFO", tmp_path / "cpuinfo")
    host.steps.hook = note_cpu
    assert build_on("hypervisor avx2 avx512f") == ("built", True)
    assert build_on("avx2 avx512f amx_tile") == ("cached", False)
    assert build_on("avx2") == (status, native)
    assert build_on("avx2 avx512f") == ("cached", False)


@pytest.mark.parametrize(("flags", "compiles"), [("-I/usr/include/x", 2), ("-O1", 1)])
def test_what_was_compiled_against_a_base_is_compiled_again_when_that_moves(
    project, flags, compiles
):
    cell = f"python: 3.8, torch: 2.0.0, base: 'ours:1', env: {{CXXFLAGS: {flags}}}"
    matrix, engine = project.matrix(f"baseline: {{{cell}}}"), RecordingEngine()
    for layers in (["first"], ["first"], ["second"]):
        engine.layers, engine.images = layers, {}
        assert CellBuilder(matrix, engine, BuildOptions()).build(matrix.cells[0]).status == "built"
    assert len(engine.compiles) == compiles
