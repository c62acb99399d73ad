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
