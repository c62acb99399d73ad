import gzip
import io
import tracemalloc

import pytest

from hvd_ci.diagnosis.findings import diagnose
from hvd_ci.diagnosis.log_reader import BLOCK_SIZE, OVERLAP, REACH
from hvd_ci.support.errors import BadInput

ERROR = "a.h:1:2: error: ‘optional’ is not a member of ‘std’"  # noqa: RUF001


def found(data):
    return [(f.cause, f.line, f.line_number) for f in diagnose(io.BytesIO(data))]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("lines_before", [0, 2])
def test_encodings(encoding, lines_before):
    data = ("one\r\n" * lines_before + f"{ERROR}\r\n").encode(encoding)
    assert found(data) == [("cxx-standard", ERROR, lines_before + 1)]
    assert found(data[:-1]) == found(data)


@pytest.mark.parametrize(
    ("first", "encoding"),
    [
        ("0\x001\x00", "utf-8"),
        ("\x000\x001", "utf-8"),
        ("✓ step", "utf-16-le"),
        ("✓ step", "utf-16-be"),
        ("x" * 30 + "🐳", "utf-16"),
    ],
)
def test_the_first_line_does_not_mislead_about_the_encoding(first, encoding):
    assert found(f"{first}\n{ERROR}\n".encode(encoding)) == [("cxx-standard", ERROR, 2)]


def test_a_progress_bar_is_not_part_of_the_line():
    assert found(f"10%\r20%\r{ERROR}\n".encode()) == [("cxx-standard", ERROR, 1)]


@pytest.mark.parametrize("edge", [BLOCK_SIZE, BLOCK_SIZE - OVERLAP, BLOCK_SIZE - 2 * OVERLAP])
@pytest.mark.parametrize("shift", [0, 2, 5, 30, 45, 70])
def test_the_edge_of_a_block_changes_nothing(edge, shift):
    before = b"x" * (edge - shift - 3) + b"\n\n\n"
    message = (
        b"-- Could NOT find MPI\r\nAvailable \x1b[1mControllers:\r\n  [ ] MPI\r\n  [ ] Gloo\r\n"
    )
    assert found(before + message + b"ok\n" * 30_000) == [("no-controller", "[ ] MPI", 6)]


def test_a_giant_line_takes_little_memory(tmp_path):
    log = tmp_path / "giant.log"
    with log.open("wb") as file:
        file.writelines([b"x " * (1 << 19)] * 24)
        file.write(b"Segmentation fault" + b" y" * 100_000)
    found(b"")
    tracemalloc.start()
    try:
        (finding,) = diagnose(log)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "Segmentation fault" in finding.line
    assert len(finding.line) <= 2 * REACH
    assert peak < 8 * BLOCK_SIZE


def test_gzip(tmp_path):
    log = tmp_path / "build.log.gz"
    packed = gzip.compress(ERROR.encode())
    log.write_bytes(packed)
    assert diagnose(log)[0].line == ERROR
    log.write_bytes(packed[:20])
    with pytest.raises(BadInput, match=r"build\.log\.gz: cannot read"):
        diagnose(log)
