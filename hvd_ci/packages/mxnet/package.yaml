order: 6
always-named: true
compose-argument: MXNET_PACKAGE
check: none

variants:
  - {when: {device: "!=cpu"}, distribution: mxnet-cu112}
rivals: mxnet(-cu\d+(mkl)?|-mkl|-native)?
default-cuda:
  - {when: {mxnet: existing}, version: 12.4}
  - {when: {mxnet: any}, version: 11.8}
cuda-folders: mxnet
links-driver: true

layers:
  - {name: mxnet, order: 20}
warm-up: {import: mxnet}
extension: {switch: MXNET, target: mxnet, merge: true}

rules:
  - id: numpy-for-mxnet
    when: {mxnet: "<2"}
    pins: numpy<1.24
    reason: MXNet uses np.bool, which numpy 1.24 removed.
    source: https://github.com/horovod/horovod/blob/master/Dockerfile.test.cpu

  - id: numpy-for-mxnet-1.4
    when: {mxnet: "<1.5", tensorflow: ">=1.15,<2.4"}
    overrides: "numpy>=1.16,<1.19"
    reason: MXNet 1.4 declares numpy<1.15, and this TensorFlow needs 1.16. Horovod's images have both.
    source: https://github.com/horovod/horovod/blob/v0.28.1/docker-compose.test.yml

  - id: numpy-wheel-for-mxnet-1.4
    when: {mxnet: "<1.5", python: ">=3.8", tensorflow: none}
    overrides: "numpy>=1.17.3,<1.24"
    reason: MXNet 1.4 declares numpy<1.15, which has no wheels for Python 3.8 or later.
    source: https://github.com/numpy/numpy/blob/main/doc/source/release/1.14.6-notes.rst

  - id: python-for-mxnet
    when: {mxnet: "<2", python: ">=3.12"}
    unless: {mxnet: existing}
    refuse: Use python 3.11, or set mxnet to none in this cell.
    reason: MXNet needs a numpy before 1.24, and none of those builds on Python 3.12 or later.
    source: https://github.com/numpy/numpy/blob/main/doc/source/release/1.23.5-notes.rst

  - id: mxnet-without-mkldnn-headers
    when: {mxnet: [1.5.1, 1.6.0, 1.7.0, 1.7.0.post1]}
    unless: {device: [gpu, mixed], mxnet: 1.7.0.post1}  # Horovod's own GPU tests used it
    refuse: Use mxnet 1.5.1.post0 or 1.7.0.post2.
    reason: This wheel lacks the MKL-DNN headers that Horovod includes.
    source: https://github.com/horovod/horovod/issues/2555

  - id: mxnet-needs-cuda-11
    when: {device: "!=cpu", mxnet: any, cuda: ">=12"}
    unless: {mxnet: existing}
    refuse: Use cuda 11.8, or set mxnet to none in this cell.
    reason: MXNet's last GPU builds are for CUDA 11, and CUDA 12 cannot take its place.
    source: &links https://github.com/apache/mxnet/issues/20279

  # A process can load only one libcudnn.so.8, and each build of it is for one major CUDA.
  - id: mxnet-beside-tensorflow
    when: {device: "!=cpu", mxnet: any, tensorflow: ">=2.15,<2.18"}
    unless: {mxnet: existing}
    refuse: Use tensorflow 2.14.1, or set mxnet to none in this cell.
    reason: MXNet needs the cuDNN 8 for CUDA 11, and TensorFlow the one for CUDA 12, which has the same file names.
    source: *links

  - id: mxnet-beside-torch
    when: {device: "!=cpu", mxnet: any, torch: ">=2.1,<2.4"}
    unless: [{mxnet: existing}, {torch: [+cpu, +cu118]}]
    refuse: Use torch 2.0.1, or this torch's +cu118 build.
    reason: MXNet needs the cuDNN 8 for CUDA 11, and torch the one for CUDA 12, which has the same file names.
    source: *links

  # A cell's conda packages share one folder, and so one CUDA.
  - id: mxnet-beside-another-cuda
    when:
      - {<<: &gpu {device: "!=cpu", base: [none, "*nvidia/cuda:*"]}, mxnet: any, tensorflow: "<2.4"}
      - {<<: *gpu, mxnet: any, tensorflow: ">=2.18", torch: any}
    unless:
      - {mxnet: &before-11 [existing, mxnet-cu100, mxnet-cu100mkl, mxnet-cu101, mxnet-cu101mkl, mxnet-cu102, mxnet-cu102mkl]}
      - {tensorflow: [nvidia-tensorflow, tensorflow-cpu]}
      - {base: "*-cudnn8-*"}
    refuse: Use a tensorflow from 2.4 to 2.14, or a base with cuDNN 8, such as nvidia/cuda:11.8.0-cudnn8-devel-ubuntu20.04.
    reason: MXNet and this TensorFlow both lack libraries, of different major versions of CUDA.
    source: *links

  # The base image has the rest.
  - id: cudnn-for-mxnet
    when: {<<: *gpu, mxnet: any}
    unless: [{mxnet: *before-11}, {mxnet: mxnet-cu110}, {base: "*-cudnn8-*"}, {tensorflow: ">=2.4,<2.14"}]
    conda: [cudatoolkit 11.8.*, cudnn 8.9.*]
    reason: MXNet links cuDNN 8, which only the -cudnn8- images of nvidia/cuda have.
    source: *links

  - id: cuda-10.0-for-mxnet
    when: {<<: *gpu, mxnet: [mxnet-cu100, mxnet-cu100mkl]}
    unless: {base: "*:10.0*-cudnn*"}
    conda: [cudatoolkit 10.0.*, cudnn 7.6.*]
    reason: This MXNet links CUDA 10.0 and cuDNN 7, and installs neither.
    source: *links

  - id: cuda-10.1-for-mxnet
    when: {<<: *gpu, mxnet: [mxnet-cu101, mxnet-cu101mkl]}
    unless: {base: "*:10.1*-cudnn*"}
    conda: [cudatoolkit 10.1.*, cudnn 7.6.*]
    reason: This MXNet links CUDA 10.1 and cuDNN 7, and installs neither.
    source: *links

  - id: cuda-10.2-for-mxnet
    when: {<<: *gpu, mxnet: [mxnet-cu102, mxnet-cu102mkl]}
    unless: {base: "*:10.2*-cudnn*"}
    conda: [cudatoolkit 10.2.*, cudnn 7.6.*]
    reason: This MXNet links CUDA 10.2 and cuDNN 7, and installs neither.
    source: *links

  - id: cuda-11.0-for-mxnet
    when: {<<: *gpu, mxnet: [mxnet-cu110]}
    unless: {base: "*:11.0*-cudnn*"}
    conda: [cudatoolkit 11.0.*, cudnn 8.9.*]
    reason: This MXNet links CUDA 11.0 and cuDNN 8, and installs neither.
    source: *links
