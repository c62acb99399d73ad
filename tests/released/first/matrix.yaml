version: 1
platforms: [x86_64]
baseline: {python: 3.8, pytorch: 1.8.1}
cells:
  - {tags: [smoke]}
  - {python: 3.12, torch: 2.16.0, controller: mpich, patches: [missing-includes]}
  - {tf: 2.12.0, keras: 2.12.0, torch: 2.0.0, torchvision: 0.15.1, lightning: 1.9.5, mxnet: 1.9.1,
     pyspark: 3.4.0, ignore-rules: [setuptools-for-torch]}
  - {python: 3.11, device: gpu, tensorflow: 2.15.1, torch: none}
rules:
  - {id: numpy-for-mxnet, when: {mxnet: any}, pins: [numpy<1.23], reason: Ours replaces the built-in one.}
suites:
  - builtin: [tensorflow, torch, mxnet, spark, lightning]
  - {name: mine, pytest: [checks], ranks: 2}
