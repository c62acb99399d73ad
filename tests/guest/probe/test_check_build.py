import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hvd_ci.guest.probe.horovod.check_build import judge_boxes, read_boxes
from hvd_ci.guest.probe.sandbox import Sandbox

SECTIONS = {
    "Frameworks": ("TensorFlow", "PyTorch", "MXNet"),
    "Controllers": ("MPI", "Gloo"),
    "Tensor Operations": ("NCCL", "DDL", "CCL", "MPI", "Gloo"),
}
NAMES = tuple(dict.fromkeys(name for names in SECTIONS.values() for name in names))
seeded = settings(derandomize=True, deadline=None, max_examples=100)
any_boxes = st.fixed_dictionaries(dict.fromkeys(NAMES, st.booleans()))
noise = st.lists(st.text().filter(lambda text: "]" not in text), max_size=3)


def ticked(*names):
    return {name: name in names for name in NAMES}


def table(boxes):
    lines = ["Horovod v0.28.1:"]
    for heading, names in SECTIONS.items():
        lines += ["", f"Available {heading}:"]
        lines += [f"    [{'X' if boxes[name] else ' '}] {name}" for name in names]
    return lines


@seeded
@given(
    any_boxes,
    noise,
    noise,
    st.sampled_from(["{}", "#12 3.4 {}", "[0]<stdout>:{}    ", "\x1b[1m{}\x1b[0m"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_table_is_read_through_noise_prefixes_and_colour(boxes, before, after, dress, newline):
    lines = [*before, *map(dress.format, table(boxes)), *after]
    assert read_boxes(newline.join(lines)) == boxes


@seeded
@given(st.text())
def test_other_text_is_no_table(text):
    assert read_boxes(text) is None


@seeded
@given(any_boxes, st.data())
def test_a_table_that_is_cut_short_is_no_table(boxes, data):
    text = "\n".join(table(boxes))
    assert read_boxes(text[: data.draw(st.integers(0, len(text) - 1))]) is None


@seeded
@given(any_boxes, any_boxes)
def test_only_the_very_boxes_asked_for_pass(boxes, wanted):
    works = boxes["MPI"] or boxes["Gloo"]
    assert judge_boxes(boxes, boxes, hollow=()).ok == works
    assert judge_boxes(boxes, wanted, hollow=()).ok == (works and boxes == wanted)


def test_a_controller_must_be_ticked_in_both_places():
    lines = table(ticked("Gloo"))
    lines[-1] = "    [ ] Gloo"
    assert read_boxes("\n".join(lines))["Gloo"] is False


@pytest.mark.parametrize(
    ("have", "want", "cause"),
    [
        ("Gloo", "MXNet Gloo", "extension-not-built"),
        ("MXNet Gloo", "MXNet MPI", "no-controller"),
        ("MXNet Gloo MPI", "MXNet MPI", "no-controller"),
        ("MXNet Gloo", "MXNet Gloo NCCL", "nccl-missing"),
        ("MXNet Gloo NCCL", "MXNet Gloo", "build-env"),
        ("MXNet MPI", "MXNet MPI CCL", "mpi-missing"),
    ],
)
def test_each_wrong_box_has_its_cause(have, want, cause):
    assert judge_boxes(ticked(*have.split()), ticked(*want.split()), ()).cause == cause


def test_pytorchs_tick_counts_only_with_its_extension():
    boxes = ticked("TensorFlow", "PyTorch", "Gloo")
    assert judge_boxes(boxes, ticked("TensorFlow", "Gloo"), hollow=["PyTorch"]).ok
    assert judge_boxes(boxes, boxes, hollow=["PyTorch"]).cause == "extension-not-built"


def test_with_nothing_asked_a_controller_is_still_needed():
    assert judge_boxes(ticked("PyTorch"), {}, hollow=()).cause == "no-controller"


@pytest.mark.parametrize("hook", [None, "torch"])
def test_a_table_survives_os_exit(tmp_path, monkeypatch, hook):
    """That is how `horovodrun --check-build` ends before 0.25."""
    boxes = ticked("PyTorch", "Gloo")
    text = "\n".join(table(boxes))
    argv = [sys.executable, "-c", f"import os; print({text!r}); os._exit(0)"]
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)

    assert subprocess.check_output(argv) == b""
    assert read_boxes(Sandbox(tmp_path, 60, True).run(argv, hook).output) == boxes
