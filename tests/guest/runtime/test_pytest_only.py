import pytest

from hvd_ci.guest.runtime.pytest_only import keeping_pytest, requirements, spare

INSTALLED = {
    "pytest": [
        "iniconfig",
        "packaging",
        "pluggy (<2.0,>=0.12)",
        'tomli>=1.0.0 ; python_version < "3.11"',
        'colorama ; sys_platform == "win32"',
        "requests ; extra == 'testing'",
    ],
    "iniconfig": [],
    "packaging": [],
    "pluggy": ["pytest ; extra == 'testing'"],
    "tomli": [],
    "requests": [],
    "horovod": ["packaging", "pytest ; extra == 'test'"],
    # No parser of today accepts the first.
    "lightning": ["torch (>=1.9.*)", 'Tomli ; python_version < "3.11" and extra == "Extra_Deps"'],
}
ALL = {"pytest", "iniconfig", "pluggy", "tomli"}


@pytest.mark.parametrize(
    ("wanted", "removed"),
    [
        ([], ALL),
        (["horovod", "lightning==1.2.10"], ALL),
        (["PLUGGY>=1"], ALL - {"pluggy"}),
        (["lightning[other, extra-deps]"], ALL - {"tomli"}),
        (["pytest<8"], set()),
        (["horovod[test]"], set()),
    ],
)
def test_only_what_nothing_else_needs_is_spare(wanted, removed):
    assert spare(wanted, INSTALLED) == removed


def test_a_plugin_keeps_pytest_and_is_named():
    installed = {**INSTALLED, "pytest-cov": ["pytest>=4.6"]}
    assert spare(["horovod"], installed) == set()
    assert keeping_pytest(["horovod", "pytest-cov"], installed) == ["pytest-cov"]


def test_requirements_are_read_from_the_head_alone(tmp_path):
    (tmp_path / "My_Tool-1.dist-info").mkdir()
    (tmp_path / "My_Tool-1.dist-info/METADATA").write_text(
        "Name: My_Tool\nVersion: 1\nRequires-Dist: tomli\n\nRequires-Dist: pytest\n"
    )
    assert requirements([str(tmp_path)]) == {"my-tool": ["tomli"]}
