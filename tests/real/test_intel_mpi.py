"""Intel's own wheels, with no Horovod."""

import pytest

pytestmark = pytest.mark.real

SETUP = """
    import os
    from setuptools import Extension, setup
    os.environ.update(CC="mpicc", LDSHARED="mpicc -shared")
    setup(name="world", version="1", ext_modules=[Extension("world", ["world.c"])])
"""
MODULE = """
    #include <Python.h>
    #include <mpi.h>
    static PyObject* size(PyObject* self, PyObject* unused) {
      int ranks;
      MPI_Comm_size(MPI_COMM_WORLD, &ranks);
      return PyLong_FromLong(ranks);
    }
    static PyMethodDef methods[] = {{"size", size, METH_NOARGS, ""}, {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "world", "", -1, methods};
    PyMODINIT_FUNC PyInit_world(void) { return PyModule_Create(&module); }
"""
TEST = """
    import os, world
    from mpi4py import MPI

    def test_one_world():
        assert "Intel" in MPI.Get_library_version()
        assert MPI.COMM_WORLD.allreduce(1) == world.size() == int(os.environ["WORLD_SIZE"])
"""
MATRIX = """
    packages: {world: {compile: {after: [mpi]}}}
    baseline: {horovod: none, python: "3.14", controller: intelmpi}
    cells: [{world: {path: world}, pip: mpi4py}]
    suites: [{name: it, pytest: [test_it.py], ranks: [1, 2]}]
"""


def test_mpi4py_and_a_compiled_package_share_one_world(project):
    files = {"world/setup.py": SETUP, "world/world.c": MODULE, "test_it.py": TEST}
    for name, text in {**files, "matrix.yaml": MATRIX}.items():
        project.write(name, text)

    report = project.hvd_ci("test")
    assert report["runs"]["passed"] == 3
