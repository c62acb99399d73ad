order: 6
always-named: true
compose-argument: MXNET_PACKAGE
check: none

variants:
  - {when: {device: "!=cpu"}, distribution: mxnet-cu112}
rivals: mxnet(-cu\d+(mkl)?|-mkl|-native)?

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

  - id: mxnet-without-mkldnn-headers
    when: {mxnet: [1.5.1, 1.6.0, 1.7.0, 1.7.0.post1]}
    unless: {device: [gpu, mixed], mxnet: 1.7.0.post1}  # Horovod's own GPU tests used it
    refuse: Use mxnet 1.5.1.post0 or 1.7.0.post2.
    reason: This wheel lacks the MKL-DNN headers that Horovod includes.
    source: https://github.com/horovod/horovod/issues/2555
