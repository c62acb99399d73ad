order: 2
always-named: true
compose-argument: KERAS_PACKAGE
moves-with: tensorflow
check: none

variants:
  - {when: {keras: nightly}, distribution: keras-nightly}
warm-up: {import: keras, when: {tensorflow: any}}

rules:
  - id: keras-3
    when: {horovod: 0.28.*, tensorflow: ">=2.16"}
    patches: keras-3
    reason: TensorFlow brings Keras 3 from 2.16, whose optimizers and variables Horovod's release cannot use.
    source: https://github.com/horovod/horovod/issues/4290

  - id: keras-2.11-optimizers
    when: {horovod: "<0.28", tensorflow: ">=2.11"}
    reason: Horovod before 0.28 wraps only the legacy optimizers of Keras 2.11 and later.
    source: https://github.com/horovod/horovod/issues/3860
