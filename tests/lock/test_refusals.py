"""Each refusal of a requirement or of a lock is provoked, and its remedy is then followed.

A remedy that spells out settings is pasted into the matrix as it was printed.
"""

import re
from dataclasses import dataclass, field

import pytest
import yaml

from hvd_ci.support.errors import HvdCiError
from tests.index_server import PYTHON
from tests.lock.declared_projects import computed, inside, repository, static, write

NEEDS_DEEP = "__import__('deep')"
OPS = "packages: {ops: {compile: {}}}, ops: {path: .}"


@dataclass
class Case:
    # A pattern for what the refusal says.
    says: str
    settings: str
    files: dict = field(default_factory=dict)
    # What a user would then change. With neither, the settings in the remedy are pasted.
    new_settings: str = ""
    new_files: dict = field(default_factory=dict)


def line(says, text, new_text=None, new_settings=""):
    new_files = {} if new_text is None else {"r.txt": new_text}
    return Case(says, "pip: [-r r.txt]", {"r.txt": text}, new_settings, new_files)


def uv_table(says, text, new_text=None, new_settings=""):
    def files(table):
        return static("app", ["lib"], f"[tool.uv]\n{table}") | inside("sub", static("lib"))

    return Case(says, "pip: [.]", files(text), new_settings, files(new_text) if new_text else {})


def group(says, text, new_text):
    files = [{"pyproject.toml": f"[dependency-groups]\n{each}"} for each in (text, new_text)]
    return Case(says, "pip: [--group test]", files[0], new_files=files[1])


NAMED = "indexes: {ours: {url: '$INDEX', packages: [lib]}}"
CASES = [
    line("Name the index.* under `indexes`", "--extra-index-url $INDEX\nlib", None, NAMED),
    line("Name the index.* under `indexes`", "-i $INDEX/\nlib", None, NAMED),
    line("Remove it, and name an index", "-f wheels\nlib", "lib", NAMED),
    line("Remove it, and ask for the pre-release", "--pre\nlib", "lib>=3.0rc1"),
    line("Remove it, and set HVD_CI_CA_BUNDLE", "--trusted-host ours\nlib", "lib"),
    line("'--prefer-binary'.* Remove it", "--prefer-binary\nlib", "lib"),
    line("'--config-settings'.* Remove it", "lib --config-settings=a=1", "lib"),
    line("includes itself. Remove this line", "-r r.txt\nlib", "lib"),
    line("Save it in the project", "-r $INDEX/r.txt", "lib"),
    line("Write its value out", "lib==${V}", "lib==1.0"),
    line("write NAME @ git\\+URL@REF", "lib @ $INDEX/lib.whl", "lib @ git+$FORK@v1"),
    line("Write NAME @ git\\+URL@REF", "git+$FORK", "lib @ git+$FORK@v1"),
    line("Keep one", "lib @ git+$FORK@v1\nlib @ git+$FORK@main", "lib @ git+$FORK@v1"),
    line("Call it lib", "tool @ git+$FORK", "lib @ git+$FORK"),
    line("Correct its folder", "lib @ git+$FORK#subdirectory=py", "lib @ git+$FORK"),
    line("Check the repository and the ref", "lib @ git+$FORK@v9", "lib @ git+$FORK@v1"),
    line(
        "Remove that from the marker",
        "lib @ git+$FORK ; platform_machine == 'x86_64'",
        "lib @ git+$FORK",
    ),
    line("compares what it cannot", "lib; python_version ~= 'x'", "lib; python_version ~= '3.0'"),
    line("Add the hashes", "other --hash=sha256:00", "other --hash=sha256:00 --hash=sha256:$HASH"),
    line("Remove other from `--no-binary`", "other\n--no-binary other", "other"),
    Case(
        "Horovod is an axis",
        "torch: 2.3.0, pip: [-r r.txt]",
        {"r.txt": "horovod @ git+$HOROVOD@v1"},
    ),
    Case("Write `-r r.txt` under `pip`", "pip: [r.txt]", {"r.txt": "lib"}, "pip: [-r r.txt]"),
    Case("there is no file", "pip: [-r r.txt]", new_files={"r.txt": "lib"}),
    Case(
        "Write it in a requirement file",
        "pip: [--only-binary lib]",
        {"r.txt": "--only-binary lib"},
        "pip: [-r r.txt]",
    ),
    Case("List it under `pip`", "constraints: [.]", static("app"), "constraints: [], pip: [.]"),
    Case(
        "List it under `pip`",
        "constraints: ['lib @ git+$FORK']",
        {},
        "constraints: [], pip: ['lib @ git+$FORK']",
    ),
    Case("Name the project's folder", "pip: [.]", inside("sub", static("app")), "pip: [./sub]"),
    Case(
        "no extra dve. Did you mean 'dev'",
        "pip: ['.[dve]']",
        static("app", more="optional-dependencies.dev = []"),
        "pip: ['.[dev]']",
    ),
    Case("app has no extra dve", "pip: ['.[dve]']", computed("app"), "pip: ['.[dev]']"),
    Case(
        "Write DIR/pyproject.toml:a",
        "pip: ['--group sub:a']",
        {"sub/pyproject.toml": "dependency-groups.a = ['lib']"},
        "pip: ['--group sub/pyproject.toml:a']",
    ),
    group("Did you mean 'tests'", "tests = ['lib']", "test = ['lib']"),
    group("includes itself", "test = ['lib', {include-group = 'test'}]", "test = ['lib']"),
    group("must be a list of requirements", "test = 'lib'", "test = ['lib']"),
    uv_table("under `indexes` in the matrix", "index = [{url = '$INDEX'}]", None, NAMED),
    uv_table(
        "give `lib==VERSION`", "sources.lib.url = '$INDEX/lib.whl'", None, "overrides: [lib==1.0]"
    ),
    uv_table(
        "or `lib @ git",
        "sources.lib.url = '$INDEX/lib.whl'",
        None,
        "overrides: ['lib @ git+$FORK']",
    ),
    uv_table(
        "Add its folder to `members`",
        "sources.lib.workspace = true",
        "sources.lib.workspace = true\nworkspace.members = ['sub']",
    ),
    Case(
        "give `lib==VERSION`",
        "pip: [.]",
        static("app", ["lib @ $INDEX/lib.whl"]),
        "overrides: [lib==1.0]",
    ),
    Case("add `overrides", "pip: [.]", computed("app", ["lib @ git+$FORK@v1"])),
    Case("add `overrides", "pip: [.]", computed("app", ["lib @ file://$FOLDER"])),
    Case(
        "give ops `distribution: app`",
        OPS,
        static("app"),
        "packages: {ops: {compile: {}, distribution: app}}",
    ),
    Case(
        "the `compile.after`",
        f"{OPS}, deep: 1.0, packages: {{deep: {{}}, ops: {{compile: {{}}}}}}",
        computed("ops", first=NEEDS_DEEP),
        "packages: {deep: {}, ops: {compile: {after: [deep]}}}",
    ),
    Case(
        "Change its build-system.requires",
        OPS,
        static("ops", to_build=["lib>9"]),
        "",
        static("ops", to_build=["lib"]),
    ),
    Case(
        "with lib under `compile.after` of ops",
        f"{OPS}, pip: ['lib @ git+$FORK']",
        static("ops", to_build=["lib"]),
        "packages: {lib: {}, ops: {compile: {after: [lib]}}}",
    ),
    Case("has to be compiled after torch", "torch: 2.3.0, pip: [kernels]"),
    Case("has to be compiled after torch", "torch: 2.3.0, pip: [model]"),
    Case("a version of broken that has a wheel", "pip: [broken]", {}, "pip: [broken<2]"),
    Case("Give one to broken", "pip: [broken], resolution: lowest", {}, "constraints: [broken>=1]"),
    Case("`overrides` sets aside", "pip: [strict, deep>=2]", {}, "overrides: [deep>=2]"),
    Case(
        "`as-of` moves that",
        "pip: [mpi4py>4], controller: mpich, as-of: 2021-01-01",
        {},
        "as-of: none",
    ),
    Case("would overwrite each other", "tensorflow: tensorflow==2.16.1, pip: [tensorflow-cpu]"),
    Case(
        "remove it from that index's",
        "pip: [lib], indexes: {ours: {url: '$INDEX/none', packages: [deep, other]}}",
        {},
        "indexes: {ours: {url: '$INDEX/none', packages: [other]}}",
    ),
    Case("Give the cell `controller: openmpi`", "pip: [solver]", {}, "controller: openmpi"),
    Case(
        "if a package brings it in",
        "pip: [solver]",
        {},
        "overrides: [\"mpi4py; sys_platform == 'none'\"]",
    ),
    Case("To try anyway", "pip: [solver]", {}, "ignore-rules: [mpi-for-mpi4py]"),
    Case(
        "give the cell `mpi4py: 3.1.4`, and", "pip: [.]", static("app", to_build=["mpi4py==3.1.4"])
    ),
    Case(
        "add mpi4py to `compile.after` of ops",
        f"{OPS}, controller: mpich, mpi4py: 3.1.4",
        static("ops", to_build=["mpi4py"]),
        "packages: {ops: {compile: {after: [mpi4py]}}}",
    ),
    Case(
        "give the cell `horovod: 0.28.1`, and a version of",
        "pip: [trainer]",
        {},
        "horovod: 0.28.1, torch: 2.3.0",
    ),
]


@pytest.fixture
def project(bare_project, index):
    for version in ("1.0", "2.0", "3.0rc1"):
        index.add("lib", version, requires=["deep"])
        index.add("deep", version)
    for name in ("other", "numpy", "broken"):
        index.add(name, "1.0")
    for name in ("tensorflow", "tensorflow_cpu"):
        index.add(name, "2.16.1")
    for version in ("0.1", "2.0"):
        index.add_source("broken", version, files=computed("broken", first="1 / 0"))
    index.add("torch", "2.3.0")
    index.add("strict", "1.0", requires=["deep<2"])
    index.add("solver", "1.0", requires=["mpi4py"])
    index.add("mpi4py", "4.1.2", "2025-07-01")
    index.add_source("mpi4py", "3.1.4", files=computed("mpi4py", version="3.1.4"))
    index.add("model", "1.0", requires=["kernels"])
    index.add_source("kernels", "1", files=computed("kernels", first="import torch"))
    index.add("trainer", "1.0", requires=["horovod"])
    index.pages["horovod"].clear()
    index.add_source("horovod", "0.28.1", files=computed("horovod", version="0.28.1"))
    return bare_project


def _pasted(remedy):
    remedy = remedy.replace("VERSION", "2.16.1" if "tensorflow" in remedy else "1.0")
    settings = re.findall(r"`([\w-]+: [^`]+)`", remedy)
    assert settings, remedy
    return ", ".join(settings)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.says)
def test_a_remedy_works_when_followed(project, index, case):
    words = {"$INDEX": index.url, "$HASH": index.pages["other"][0]["hashes"]["sha256"]}
    if re.search(r"\$FO", repr(case)):
        words["$FORK"] = repository(project, static("lib"))
        words["$FOLDER"] = words["$FORK"].removeprefix("file://")
    if "$HOROVOD" in repr(case):
        project.checkout("../fork")
        described, backend = computed("horovod", version="0.28.1").values()
        files = {"pyproject.toml": described.replace('"."', '"horovod"'), "horovod/own.py": backend}
        words["$HOROVOD"] = repository(project, files)
    matrix = {"baseline": {"python": PYTHON, "horovod": "none"}}

    def filled(text):
        return re.sub(r"\$[A-Z]+", lambda word: words[word[0]], text)

    def lock(settings, files):
        write(project, {name: filled(text) for name, text in files.items()})
        for key, value in yaml.safe_load(f"{{{filled(settings)}}}").items():
            (matrix if key in ("packages", "indexes") else matrix["baseline"])[key] = value
        (recipe,) = project.recipes(yaml.safe_dump(matrix))
        return recipe

    with pytest.raises(HvdCiError) as raised:
        lock(case.settings, case.files)
    said = f"{raised.value.message} {raised.value.remedy}"
    assert re.search(case.says, said), said
    by_hand = case.new_settings or case.new_files
    recipe = lock(
        case.new_settings if by_hand else _pasted(raised.value.remedy or said), case.new_files
    )
    assert "pytest" in recipe.packages
