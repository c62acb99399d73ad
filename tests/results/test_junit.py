import codecs
import hashlib
import os
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hvd_ci.results import junit as reader
from hvd_ci.results import xml_stream
from hvd_ci.results.junit import Unreadable, read_junit
from hvd_ci.results.model import CaseId, Counts, Outcome, outcomes_of
from hvd_ci.support.text import shorten

SAMPLE = """<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite name="s">
<testcase classname="a" name="café"/>
<testcase classname="a" name="b"><failure message="não">trace</failure></testcase>
</testsuite></testsuites>
"""
seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def parse_junit(content):
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        return read_junit(Path(file.name))


def case(body="", attributes=""):
    text = f'<testsuite><testcase name="t" {attributes}>{body}</testcase></testsuite>'
    (run,) = parse_junit(text.encode()).runs
    return run


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.encode("utf-16"),
        SAMPLE.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + SAMPLE.encode("utf-16-be"),
        SAMPLE.encode("utf-32"),
        f"\ufeff{SAMPLE}".encode("utf-8-sig"),
        f"\ufeff{SAMPLE}".encode("utf-16"),
        SAMPLE.encode("cp1252"),
        SAMPLE.replace("utf-8", "utf-16").encode(),
        SAMPLE.replace("utf-8", "cp850").encode("cp850"),
        SAMPLE.replace("utf-8", "no-such").encode(),
        SAMPLE.replace("\n", "\r\n").encode(),
        f"\n  {SAMPLE}\n\n".encode(),
        SAMPLE.replace("<testsuites>", '<!DOCTYPE x><!-- c --><testsuites xmlns="urn:x">').encode(),
        SAMPLE.replace("trace", "<![CDATA[trace]]>").encode(),
        SAMPLE.replace('<testsuite name="s">', "<testsuite><testsuite/>").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(content):
    assert parse_junit(content).runs == parse_junit(SAMPLE.encode()).runs
    assert parse_junit(content).runs[0].test == CaseId("a", "café")


@pytest.mark.parametrize(
    ("body", "attributes", "outcome"),
    [
        ("<system-out>hi</system-out>", "", Outcome.PASSED),
        ("<skipped/><failure/><failure/>", "", Outcome.FAILED),
        ("<failure/><error/>", "", Outcome.ERROR),
        ("<failure/><rerunFailure/>", "", Outcome.FAILED),
        ("", 'status="notrun" result="suppressed"', Outcome.SKIPPED),
        ("", 'status="run" result="skipped"', Outcome.SKIPPED),
        ("", 'status="run" result="completed"', Outcome.PASSED),
        ("", 'status="FAILED"', Outcome.FAILED),
    ],
)
def test_outcomes_of_other_producers(body, attributes, outcome):
    assert case(body, attributes).outcome is outcome


def test_surefires_own_retry_is_a_flaky_pass():
    run = case('<flakyFailure message="once"><stackTrace>at X</stackTrace></flakyFailure>')
    assert (run.outcome, run.flaky, run.message, run.detail) == (1, True, "once", "at X")


@pytest.mark.parametrize(
    ("text", "seconds"), [("1,234.5", 1234.5), ("0,5", 0.5), ("nan", 0), ("soon", 0), ("-1", 0)]
)
def test_times(text, seconds):
    assert case("", f'time="{text}"').seconds == seconds


@pytest.mark.parametrize("code", ["\x1b", "&#27;", "&#x1b;"])
def test_colour_codes_that_xml_forbids_are_read(code):
    assert case(f"<failure>{code}[31mred &#233;</failure>").detail == "#x1B[31mred é"


def test_a_failure_outside_any_case_is_not_green():
    text = b'<testsuite name="s" errors="1"><error message="no database"/></testsuite>'
    (run,) = parse_junit(text).runs
    assert (str(run.test), run.outcome, run.message) == ("s::(suite)", Outcome.ERROR, "no database")


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"", "is empty"),
        (b'{"tests": 1}', "not XML"),
        (b"<coverage/>", "root element is <coverage>"),
        (SAMPLE.encode()[:150], "cut short"),
        (b"<testsuite><testcase name='a&b'/></testsuite>", "not well-formed XML.*line 1"),
        (b'<!DOCTYPE t [<!ENTITY a "aa">]><testsuite name="&a;"/>', "entities"),
    ],
)
def test_what_is_refused(content, why):
    with pytest.raises(Unreadable, match=why):
        parse_junit(content)


def test_a_failure_may_quote_an_entity():
    quoted = '<!DOCTYPE x [<!ENTITY a "b">]>'
    assert case(f"<failure><![CDATA[{quoted}]]></failure>").detail == quoted


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 100)
    (tmp_path / "big.xml").write_bytes(SAMPLE.encode())
    with pytest.raises(Unreadable, match="larger than the limit"):
        read_junit(tmp_path / "big.xml")


def test_what_pytest_really_writes(tmp_path):
    (tmp_path / "test_gone.py").write_text(
        "import pytest\npytest.skip('no torch', allow_module_level=True)\n"
    )
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        "@pytest.fixture\ndef broken():\n    yield\n    raise OSError\n"
        "def test_pass(): pass\n"
        "@pytest.mark.xfail\ndef test_xfail(): assert 0\n"
        "def test_twice(broken): assert 0\n"
    )
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--junitxml=out.xml"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    runs = read_junit(tmp_path / "out.xml").runs
    assert Counts.of(run.outcome for run in runs) == Counts(5, 1, 2, 1, 1)
    assert Counts.of(outcomes_of(runs).values()) == Counts(4, 1, 2, 0, 1)
    assert runs[0].message == "no torch"


names = st.text(st.characters(exclude_categories=("Cs", "Cc", "Cn")), min_size=1, max_size=6)
CHILDREN = dict(zip(Outcome, ("<skipped/>", "", "<failure/>", "<error/>"), strict=True))


@seeded
@given(
    st.lists(st.tuples(names, st.sampled_from(Outcome)), max_size=8),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_case_is_one_run(cases, encoding):
    body = "".join(f"<testcase name={quoteattr(n)}>{CHILDREN[o]}</testcase>" for n, o in cases)
    runs = parse_junit(f"<testsuite>{body}</testsuite>".encode(encoding)).runs
    assert [(run.test.name, run.outcome) for run in runs] == cases


def test_a_file_cut_anywhere_is_refused():
    whole = SAMPLE.strip().encode()
    for length in range(len(whole)):
        with pytest.raises(Unreadable):
            parse_junit(whole[:length])


@seeded
@given(st.integers(0, len(SAMPLE)), st.binary(max_size=6), st.integers(0, 9))
def test_damage_is_read_or_refused_and_never_crashes(position, noise, dropped):
    whole = SAMPLE.encode()
    try:
        runs = parse_junit(whole[:position] + noise + whole[position + dropped :]).runs
    except Unreadable as error:
        assert str(error)
    else:
        assert 1 <= len(runs) <= 2


LONG = "\n\n  first " + "é😀&<" * 9_000 + "\n" + "\x1b[0m last\n" * 4_000 + "\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("chunk", [64, 67, 2**20])
def test_a_long_text_is_cut_alike_wherever_the_chunks_end(monkeypatch, encoding, chunk):
    monkeypatch.setattr(xml_stream, "CHUNK_BYTES", chunk)
    body = f"<failure>{escape(LONG)}</failure><system-out>out</system-out>"
    text = f'<testsuite><testcase name="t">{body}</testcase></testsuite>'.replace("\x1b", "&#27;")
    (run,) = parse_junit(text.encode(encoding)).runs
    whole = LONG.replace("\x1b", "#x1B")
    assert run.message == shorten(whole.strip().partition("\n")[0], 2_000)
    assert run.detail == shorten(whole.strip("\n") + "\n\nout", 20_000)


def test_the_encoding_may_show_only_at_the_end(monkeypatch):
    monkeypatch.setattr(xml_stream, "CHUNK_BYTES", 16)
    content = SAMPLE.encode("cp1252")
    (part,) = parse_junit(content).parts
    assert [(run.test.name, run.message) for run in part.runs] == [("café", ""), ("b", "não")]
    assert part.digest == hashlib.sha256(content).hexdigest()[:16]


@pytest.mark.parametrize("chunk", [64, 67, 2**20])
@pytest.mark.parametrize(
    ("name", "declared", "encoding"),
    [
        ("é", "utf-8", "cp1252"),
        ("é", "us-ascii", "cp1252"),
        ("é", "zlib", "cp1252"),
        ("é", "ISO-8859-1", "utf-8"),
        ("€5", "utf-8", "utf-8"),
        ("Привет", "windows-1251", "cp1251"),
        ("日本語", "Shift_JIS", "shift_jis"),
    ],
)
def test_one_name_that_is_not_ascii(monkeypatch, chunk, name, declared, encoding):
    monkeypatch.setattr(xml_stream, "CHUNK_BYTES", chunk)
    for spaces in range(chunk % 1024 + 1):
        body = f'<testsuite>{" " * spaces}<testcase name="{name}"/></testsuite>'
        text = f'<?xml version="1.0" encoding="{declared}"?>{body}'
        assert parse_junit(text.encode(encoding)).runs[0].test.name == name


def test_binary_output_changes_no_name():
    noisy = b'<testcase name="a"><failure>\xff\xe9 </failure></testcase>'
    content = b"<testsuite>" + noisy + '<testcase name="é"/></testsuite>'.encode()
    assert [run.test.name for run in parse_junit(content).runs] == ["a", "é"]


def test_binary_output_changes_no_message():
    noisy = b'<testcase name="a"><system-out>\xff\xe9 </system-out></testcase>'
    failed = '<testcase name="b"><failure message="5 ≠ 6"/></testcase>'.encode()
    assert parse_junit(b"<testsuite>" + noisy + failed + b"</testsuite>").runs[1].message == "5 ≠ 6"


@pytest.mark.parametrize(("declared", "text"), [("utf-8", "5 ≠ 6 é"), ("shift_jis", "日本語")])
def test_binary_output_changes_no_traceback(declared, text):
    noisy = b'<testcase name="a"><system-out>\xff\xe9 </system-out></testcase>'
    failed = f'<testcase name="b"><failure message="m">{text}</failure></testcase>'
    start = f'<?xml version="1.0" encoding="{declared}"?><testsuite>'.encode()
    assert (
        parse_junit(start + noisy + failed.encode(declared) + b"</testsuite>").runs[1].detail
        == text
    )


def test_a_pipe_is_read():
    source, sink = os.pipe()
    with os.fdopen(source, "rb"):
        with os.fdopen(sink, "wb") as file:
            file.write(SAMPLE.encode("cp1252"))
        assert read_junit(Path(f"/dev/fd/{source}")).runs == parse_junit(SAMPLE.encode()).runs


@pytest.mark.parametrize("root", ["", "jest tests"])
def test_packed_runs_are_the_same_runs(monkeypatch, root):
    children = ["", "", "<skipped/>", "", "<failure>no</failure>", "", ""]
    cases = "".join(
        f'<testcase name="t{n % 3}" time="{n}">{child}</testcase>'
        for n, child in enumerate(children)
    )
    suites = "".join(f'<testsuite name="{n}" failures="1">{cases}</testsuite>' for n in "ab")
    content = f'<testsuites name="{root}">{suites}</testsuites>'.encode()
    plain = parse_junit(content).runs
    monkeypatch.setattr(reader, "PACK_RUNS", 5)
    assert len(plain) == 14
    assert parse_junit(content).runs == plain


@pytest.mark.parametrize("holder", ["<failure>{}</failure>", "<error><![CDATA[{}]]></error>"])
def test_a_large_file_is_never_held_whole(tmp_path, holder):
    output = f"<testcase name='a'><system-out>{'x' * 100_000}</system-out></testcase>" * 200
    failure = f"<testcase name='b'>{holder.format('😀' + 'x' * 10_000_000)}</testcase>"
    (tmp_path / "big.xml").write_text(f"<testsuite>{output}{failure}</testsuite>", "utf-8")
    tracemalloc.start()
    try:
        runs = read_junit(tmp_path / "big.xml").runs
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (len(runs), runs[-1].detail[0]) == (201, "😀")
    assert "[9,980,001 characters cut]" in runs[-1].detail
    assert peak < (tmp_path / "big.xml").stat().st_size


def test_running_out_of_memory_is_an_error_with_a_remedy(report, junit, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_run", lambda case: bytes(2**60))
    reply = report(junit(tmp_path / "a.xml", {"t": "pass"}))
    assert reply.code == 3
    assert "ran out of memory" in reply.err and "ulimit -v" in reply.err
