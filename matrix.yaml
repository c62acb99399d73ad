# yaml-language-server: $schema=matrix.schema.json
# Horovod's own matrix. docs/reference/matrix.md has the format, and docs/cells.md
# says how far each cell is proven.
version: 1
image: hvd-ci
platforms: [x86_64]

baseline:
  horovod: 0.28.1
  controller: gloo
  python: 3.8
  tensorflow: 2.12.0
  keras: 2.12.0
  torch: 2.0.0
  mxnet: 1.9.1
  spark: 3.4.0

cells:
  # From 1.13, torch on PyPI brings gigabytes of CUDA libraries; this one is a third of the size.
  - {tensorflow: none, keras: none, torch: 1.8.1, mxnet: none, spark: none, tags: [smoke]}
  # What the smoke cell leaves out, as cheaply as it can be compiled: before 2.6 there is no XLA op.
  - {tensorflow: 2.5.3, keras: none, torch: none, spark: none, controller: openmpi, tags: [small]}
  - {tags: [baseline]}
  - {controller: [openmpi, openmpi-gloo], tags: [openmpi]}
  - {spark: 3.3.2, tags: [spark]}

  # One framework is enough to prove a controller.
  - &torch-only {tensorflow: none, keras: none, mxnet: none, spark: none, controller: mpich}
  - {<<: *torch-only, controller: oneccl}

  # Older frameworks.
  - {tensorflow: 2.11.1, keras: 2.11.0, torch: 1.13.1, mxnet: 1.8.0.post0, tags: [old]}
  - {python: 3.7, tensorflow: 1.15.5, keras: none, torch: none, mxnet: none, spark: none, tags: [tf1]}
  - {<<: *torch-only, controller: gloo, torch: 1.8.1, lightning: 1.2.10, tags: [lightning]}
  - {<<: *torch-only, controller: gloo, torch: 1.8.1, ray: 2.4.0, tags: [ray]}

  # Newer frameworks than Horovod's last release knew.
  - {tensorflow: 2.13.0, keras: 2.13.1, torch: 2.0.1, mxnet: none, spark: none, tags: [tf2.13]}
  - {python: 3.9, tensorflow: 2.14.0, keras: 2.14.0, torch: 2.1.2, mxnet: none, spark: 3.5.0, tags: [upgrade]}
  - {<<: *torch-only, controller: openmpi-gloo, python: 3.12, torch: 2.16.0, tags: [newest-torch]}
  - {python: 3.12, tensorflow: 2.22.0, keras: none, torch: none, mxnet: none, spark: none,
     tags: [newest-tensorflow]}
  # An early warning, which should not block a merge.
  - {python: 3.12, tensorflow: nightly, keras: none, torch: none, mxnet: none, spark: none,
     allow-failure: true, tags: [nightly]}

  # torch 2.5.1 is the release that PyPI builds for CUDA 12.4.
  - {<<: *torch-only, controller: gloo, device: [gpu, mixed], cuda: 12.4, python: 3.11, torch: 2.5.1}

suites:
  - builtin: all

runners:
  - {labels: [ubuntu-latest]}
  - {gpus: 2, labels: [self-hosted, gpu], queue: gpu}
