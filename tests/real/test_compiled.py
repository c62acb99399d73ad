"""Packages that are really compiled, in cells that are cheap: no Horovod, and no framework."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hvd_ci.support import fingerprint

pytestmark = pytest.mark.real

SETUP = """
    from setuptools import Extension, setup
    import {after}
    setup(name="{name}", version="1", ext_modules=[Extension("{name}", ["{name}.c"])])
"""
SOURCE = """
    #include <Python.h>
    {declared}
    static PyObject *value(PyObject *self, PyObject *none) {{ return PyLong_FromLong({value}); }}
    static PyMethodDef methods[] = {{{{"value", value, METH_NOARGS, 0}}, {{0}}}};
    static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}", 0, -1, methods}};
    PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&module); }}
"""
MATRIX = """
    packages: {{six: {{}}, first: {{compile: {{after: [six]}}}}, second: {{compile: {{after: [first]}}}}}}
    baseline: {{horovod: none, python: {python}, six: {six}, first: {{path: first}}, {more}}}
"""  # noqa: E501


def write(project, name, value, after="six", declared=""):
    project.write(f"{name}/setup.py", SETUP.format(name=name, after=after))
    project.write(f"{name}/{name}.c", SOURCE.format(name=name, value=value, declared=declared))


def build(project, six="1.16.0", more="", python="3.8", expect=0):
    project.write("matrix.yaml", MATRIX.format(python=python, six=six, more=more))
    (cell,) = project.hvd_ci("build", expect=expect)
    return cell


def value(cell, name):
    code = f"import {name}; print({name}.value())"
    return int(subprocess.check_output([cell["image"], "-B", "-c", code]))


def test_a_package_is_compiled_when_it_or_what_it_comes_after_changes(project):
    # Unlike any earlier run's, so that nothing is in the store.
    number = int.from_bytes(os.urandom(3), "big")
    write(project, "first", number)
    write(project, "second", number + 1, after="os")
    both = "second: {path: second}"
    cell = build(project, more=both)
    assert (cell["compiled"], cell["compiler_calls"]) == (["first", "second"], 2)
    assert (value(cell, "first"), value(cell, "second")) == (number, number + 1)
    assert build(project, more=f"{both}, pip: [idna==3.7]")["compiled"] == []
    cell = build(project, six="1.15.0", more=both)
    assert (cell["compiled"], cell["compiler_calls"]) == (["first", "second"], 0)

    # As if six had been replaced after the compile.
    (metadata,) = Path(cell["image"]).parents[1].glob("lib/python3.8/*/first-*/hvd-ci-built-*")
    metadata.unlink()
    metadata.write_text('{"six": "1.0"}')
    (verdict,) = project.hvd_ci("verify", "--python", cell["image"], expect=1)
    failed = {each["check"]: each["cause"] for each in verdict["checks"] if not each["ok"]}
    assert failed == {"compiled-for:first": "stale-build"}


def test_an_undefined_symbol_is_named(project):
    write(project, "first", "nowhere()", declared="long nowhere(void);")
    cell = build(project, expect=1)
    assert (cell["cause"], "nowhere" in cell["error"]) == ("undefined-symbol", True)


def test_an_existing_python_is_compiled_against_and_left_alone(
    project, tmp_path_factory, monkeypatch
):
    theirs = tmp_path_factory.mktemp("cluster")
    subprocess.run([sys.executable, "-m", "venv", theirs], check=True)
    subprocess.run([theirs / "bin/pip", "install", "-q", "--no-compile", "six==1.16.0"], check=True)
    monkeypatch.setenv("PATH", f"{theirs}/bin:{os.environ['PATH']}")
    before = fingerprint.of_listing(fingerprint.listing(theirs))
    write(project, "first", 7)
    cell = build(project, six="existing", python="existing")
    assert value(cell, "first") == 7
    found = subprocess.check_output([cell["image"], "-c", "import six; print(six.__file__)"])
    assert found.startswith(bytes(theirs))
    assert fingerprint.of_listing(fingerprint.listing(theirs)) == before
