compile: {after: [mpi], or-wheel: true}
check: python -c "from mpi4py import MPI; print(MPI.Get_library_version())"
tests: {controllers: [mpi], without-horovod: true}

rules:
  - id: setuptools-for-mpi4py
    when: {mpi4py: "<4.1.2"}
    build-constraints: setuptools<81
    reason: Its build passes `dry_run`, which setuptools 81 removed.
    source: https://github.com/mpi4py/mpi4py/issues/748

  - id: mpi-for-mpi4py
    when: {mpi4py: any, controller: gloo}
    unless: {mpi4py: existing}
    refuse: >-
      Give the cell `controller: openmpi`, openmpi-gloo, mpich or intelmpi. To do without mpi4py, set
      its axis to none, or if a package brings it in, add
      `overrides: ["mpi4py; sys_platform == 'none'"]`.
    reason: mpi4py needs an MPI, and a cell with Gloo alone has none.
    source: https://github.com/mpi4py/mpi4py/blob/master/INSTALL.rst
