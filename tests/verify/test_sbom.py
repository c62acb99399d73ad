import json
from dataclasses import replace

from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from hvd_ci.verify.sbom import sbom, write_sboms
from hvd_ci.verify.verdict import Check, CondaPackage, Inventory, SystemPackage, Verdict

ZLIB = CondaPackage("libzlib", "1.3.1", "hb9d3cd8_2", "a" * 64)
INVENTORY = Inventory(
    {"torch": ["2.0.0+cpu"], "horovod": ["0.28.1"]},
    (ZLIB, ZLIB, CondaPackage("python", "3.8.20")),
    ("cxx17", "my patches/é.patch"),
)
VERDICT = Verdict("example.com/a:1", (Check("packages", True, ""),), INVENTORY)


def test_it_is_valid_cyclonedx():
    validator = JsonStrictValidator(SchemaVersion.V1_6)
    document = sbom(VERDICT, INVENTORY)
    assert validator.validate_str(json.dumps(document)) is None
    assert validator.validate_str(json.dumps({**document, "unknown": 1})) is not None


def test_it_lists_each_package_once_and_horovods_patches():
    horovod, torch, zlib, python = sbom(VERDICT, INVENTORY)["components"]
    assert [patch["diff"]["url"] for patch in horovod["pedigree"]["patches"]] == [
        "cxx17",
        "my%20patches/%C3%A9.patch",
    ]
    assert torch["purl"] == "pkg:pypi/torch@2.0.0%2Bcpu"
    assert "pedigree" not in torch
    assert zlib["purl"] == "pkg:conda/libzlib@1.3.1?build=hb9d3cd8_2"
    assert zlib["hashes"] == [{"alg": "SHA-256", "content": "a" * 64}]
    assert python["purl"] == "pkg:conda/python@3.8.20"


def test_one_verdict_is_a_file_and_several_are_a_folder(tmp_path):
    write_sboms([VERDICT], tmp_path / "one.json")
    assert json.loads((tmp_path / "one.json").read_text())["bomFormat"] == "CycloneDX"
    write_sboms([VERDICT, replace(VERDICT, name="b"), Verdict("unbuilt", ())], tmp_path / "all")
    names = {path.name for path in (tmp_path / "all").iterdir()}
    assert names == {"example.com%2Fa%3A1.cdx.json", "b.cdx.json"}


def test_a_system_package_names_its_distribution():
    ssh = SystemPackage("openssh-server", "1:9.2p1-2+deb12u7", "amd64", "debian", "12")
    document = sbom(VERDICT, Inventory(system=(ssh,)))
    assert [each["purl"] for each in document["components"]] == [
        "pkg:deb/debian/openssh-server@1%3A9.2p1-2%2Bdeb12u7?arch=amd64&distro=debian-12"
    ]
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(json.dumps(document)) is None
