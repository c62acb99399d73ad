# For the root of a checkout of PyTorch Lightning 1.6.0.
version: 1
image: lightning-ci

baseline:
  horovod: 0.28.1
  python: 3.8
  torch: torch>=1.8
  pip: [-r requirements.txt, -r requirements/test.txt]
  # The day of that release, so that `highest` is what its own CI had.
  as-of: 2022-03-29
  # Its releases of that time have been deleted. A marker that never holds leaves it out.
  overrides: ["codecov; sys_platform == 'none'"]

cells:
  - {tags: [highest]}
  - resolution: lowest
    tags: [lowest]
    # Its files give these no lower bound, or one from before Python 3.8.
    constraints: [numpy>=1.17.3, pandas>=1, onnxruntime>=1.3, jsonargparse>=4.3, pytest-forked>=1.2]

suites:
  - builtin: torch
  # These tests start their own ranks.
  - name: horovod
    pytest: [tests/models/test_horovod.py]
    setup: python make_digits.py
    timeout: 30m
