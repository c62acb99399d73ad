# Horovod is compiled after the frameworks, one extension for each.
compile:
  after: [tensorflow, torch, mxnet, mpi]
  env: {HOROVOD_WITHOUT_NVTX: 1}
check: none  # The checks of each framework's extension import it, and do much more.

# Patches apply in the order of their rules. A `horovod` range matches releases only, so give one
# to every rule that patches: a checkout is never patched unasked.
rules:
  - id: oneccl-2021.9
    when: {controller: oneccl}
    pins: [oneccl-devel==2021.9.0, impi-devel==2021.9.0]
    reason: Horovod looks for oneCCL in lib/cpu and include/cpu, where this release's wheel has it.
    source: https://github.com/horovod/horovod/blob/v0.28.1/CMakeLists.txt

  - id: cxx17
    when: {horovod: 0.28.*, torch: ">=2.1"}
    patches: cxx17
    reason: torch needs C++17 from 2.1, and Horovod's release compiles as C++14.
    source: https://github.com/horovod/horovod/issues/3996

  - id: cxx20
    when: {horovod: 0.28.*, torch: ">=2.14"}
    patches: cxx20
    reason: torch's headers stop any compiler below C++20 from 2.14.
    source: https://github.com/pytorch/pytorch/blob/main/torch/csrc/api/include/torch/all.h

  - id: xla-gpu-only
    when: {horovod: 0.28.*, tensorflow: ">=2.19", device: cpu}
    patches: xla-gpu-only
    reason: TensorFlow 2.19 moved an XLA header, which only a GPU build of Horovod needs.
    source: https://github.com/horovod/horovod/issues/4314

  - id: distutils
    when: {horovod: 0.28.*, python: ">=3.12", torch: any}
    patches: distutils
    reason: The build imports distutils, which Python 3.12 removed.
    source: https://github.com/horovod/horovod/blob/v0.28.1/horovod/torch/CMakeLists.txt

  - id: mpich-hydra
    when: {horovod: 0.28.*, controller: mpich}
    patches: mpich-hydra
    reason: horovodrun does not recognise MPICH's launcher by what its --version prints.
    source: https://github.com/horovod/horovod/blob/v0.28.1/horovod/runner/mpi_run.py

  - id: python-too-old
    when: {python: "<3.7"}
    refuse: Use python 3.7.
    reason: The checks and test harness that hvd-ci runs in a cell need Python 3.7.
    source: https://github.com/python/peps/blob/main/peps/pep-0563.rst

  - id: torch-too-old
    when: {horovod: ">=0.24", torch: "<1.5"}
    refuse: Use torch 1.5.0, or horovod 0.23.0.
    reason: Horovod does not compile against torch before 1.5 from 0.24 on.
    source: https://github.com/horovod/horovod/issues/3453

  - id: torch-without-thc
    when: {horovod: "<0.24", torch: ">=1.11"}
    unless: {torch: +cpu}
    refuse: Use horovod 0.24.0, or torch 1.10.2.
    reason: With a CUDA build of torch, Horovod before 0.24 includes THC.h, which 1.11 removed.
    source: https://github.com/horovod/horovod/issues/3425

  - id: mxnet-too-old
    when: {horovod: ">=0.24", mxnet: "<1.4.1"}
    refuse: Use mxnet 1.4.1.
    reason: Horovod does not compile against MXNet 1.4.0 or earlier from 0.24 on.
    source: https://github.com/horovod/horovod/issues/3453
