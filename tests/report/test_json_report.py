from pathlib import Path

import pytest

FORMAT_1 = Path(__file__).parent / "data" / "report-format-1.json"


def test_a_report_of_format_1_opens_as_a_base(report, now):
    now.cell(torch="2.1.2", packages={"torch": "2.1.2"}).unit({"a": "skip", "b": "skip"})
    document = report(now, "--base", FORMAT_1, "--json").json
    assert [entry["test"] for entry in document["newly_skipped"]] == ["t::a"]
    assert [entry["test"] for entry in document["removed"]] == ["t::c"]
    assert document["cells"][0]["changed_versions"] == {"torch": ["2.0.0", "2.1.2"]}


def test_a_report_saved_as_utf_16_opens(report, now, tmp_path):
    now.cell().unit({"a": "pass"})
    (tmp_path / "base.json").write_text(FORMAT_1.read_text(), "utf-16")
    assert len(report(now, "--base", "base.json", "--json").json["removed"]) == 2


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('{"version": 2}', "has format 2"),
        ('{"version": 1}', "cells: Field required"),
        ("[]", "is not a report.json"),
        ('{\n"version"', "line 2"),
    ],
)
def test_a_wrong_base_is_bad_input(report, now, tmp_path, text, why):
    now.cell().unit({"a": "pass"})
    (tmp_path / "base.json").write_text(text)
    reply = report(now, "--base", "base.json", "--json")
    assert (reply.code, reply.out) == (2, "")
    assert why in reply.err


def test_an_empty_base_is_noted_and_cannot_vouch_for_skips(report, now, base):
    now.cell().unit({"a": "pass"})
    base.folder.mkdir()
    (base.folder / "report.json").write_text('{"of": "another tool"}')
    reply = report(now, "--base", base)
    assert reply.code == 0
    assert "nothing is compared" in reply.words
    assert report(now, "--base", base, "--fail-on-new-skips").code == 2
