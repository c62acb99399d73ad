# `hvd-ci list` shows the cells of this file, and `hvd-ci test` builds and tests them.
version: 1

baseline:
  horovod: 0.28.1    # a release, {path: DIR} or {git: URL, ref: REF}
  controller: gloo   # gloo, openmpi, openmpi-gloo, mpich, intelmpi or oneccl
  python: 3.8
  torch: 2.0.0       # a release, nightly, none, or a whole requirement
  # tensorflow: 2.12.0
  # mxnet: 1.9.1
  # spark: 3.4.0
  # pip: [scipy]

# Each entry varies the baseline, and its lists multiply.
cells:
  - {tags: [smoke]}
  # - {controller: [openmpi, mpich]}
  # - {python: [3.9, 3.10], torch: [1.13.1, 2.1.2]}
  # - {device: gpu, cuda: 12.4}

# Paths are relative to this file.
suites:
  - builtin: all
  # - {name: distributed, pytest: [tests/distributed], ranks: 2, timeout: 15m}
  # - {name: train, run: python train.py, ranks: 2, when: {torch: ">=2"}}
