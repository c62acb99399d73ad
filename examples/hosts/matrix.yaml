# Ranks in two containers, which the cell's launcher reaches over ssh. It needs Docker or Podman.
version: 1
image: hosts-example

baseline:
  horovod: 0.28.1
  python: 3.8
  torch: 1.8.1

cells:
  - {tags: [smoke]}
  - controller: [openmpi, mpich]

suites:
  - builtin: hosts
  - {name: checkpoint, pytest: [test_checkpoint.py], ranks: 4, hosts: 2, timeout: 5m}
