order: 1
aliases: [tf]
short-name: tf
always-named: true
compose-argument: TENSORFLOW_PACKAGE
check: none

variants:
  - {when: {tensorflow: nightly}, distribution: tf-nightly}
  # The smaller CPU build begins with the final release of 2.1.
  - when: {device: cpu, tensorflow: ">2.1rc9"}
    platforms: [x86_64]
    distribution: tensorflow-cpu
  # With torch in the cell, TensorFlow uses the CUDA libraries that torch pins.
  - when: {device: "!=cpu", torch: none, tensorflow: ">2.14rc9"}
    extras: [and-cuda]
releases: tensorflow
rivals: ((nvidia|intel)-)?(tensorflow|tf-nightly)(-cpu|-gpu|-rocm)?

layers:
  - {name: tensorflow, order: 10, holds: tensorflow-cpu-aws}
warm-up: {import: tensorflow}
# Its two source files define the same names, so they cannot be merged.
extension: {switch: TENSORFLOW, target: tensorflow}

rules:
  - id: numpy-1-for-tensorflow
    when: {tensorflow: "<2.18"}
    pins: numpy<2
    reason: TensorFlow is built against numpy 1 before 2.18, and not every release says so.
    source: https://github.com/tensorflow/tensorflow/issues/67291

  - id: h5py-for-tensorflow
    when: {tensorflow: "<2.4"}
    pins: h5py<3
    reason: Old Keras cannot load a saved model with h5py 3.
    source: https://github.com/horovod/horovod/blob/master/Dockerfile.test.cpu

  - id: protobuf-for-tensorflow
    when: {tensorflow: "<2.6.5"}
    pins: protobuf<3.21
    reason: Old TensorFlow sets no upper limit on protobuf, and cannot be imported with protobuf 4.
    source: https://github.com/horovod/horovod/blob/master/Dockerfile.test.cpu

  - id: python-for-tensorflow-1
    when: {tensorflow: "<2", python: ">=3.8"}
    unless: {tensorflow: nvidia-tensorflow}
    refuse: Use python 3.7, or tensorflow 2.2.0.
    reason: TensorFlow 1 has no wheels for Python 3.8 or later.
    source: https://github.com/horovod/horovod/blob/master/docker-compose.test.yml

  - id: tensorflow-xla-header
    when: {horovod: "<=0.28.1", tensorflow: ">=2.19"}
    unless: [{tensorflow: nightly}, {horovod: 0.28.*, device: cpu}]
    refuse: Use tensorflow 2.18.1, or 2.15.1 if you need Horovod's Keras optimizer.
    reason: TensorFlow 2.19 moved an XLA header that Horovod includes.
    source: https://github.com/horovod/horovod/issues/4314
