order: 5
distribution: pytorch-lightning
aliases: [pytorch-lightning]
compose-argument: PYTORCH_LIGHTNING_PACKAGE
needs: torch
check: none

rules:
  - id: pip-for-lightning
    when: {lightning: "<1.8.4"}
    pins: pip<=23.2.1
    reason: Later versions of pip reject the metadata of Lightning before 1.8.4.
    source: https://github.com/horovod/horovod/issues/4057

  - id: tensorboard-for-lightning
    when: {lightning: ">=0.9,<1.8.3", tensorflow: "<2.2"}
    overrides: tensorboard>=2.2
    reason: Lightning needs TensorBoard 2.2, and this TensorFlow declares an older one. Horovod's images have both.
    source: https://github.com/horovod/horovod/blob/v0.28.1/docker-compose.test.yml
