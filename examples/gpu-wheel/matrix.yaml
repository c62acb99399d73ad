# One GPU wheel: Horovod with NCCL, for Python 3.12 and torch 2.11.0 with CUDA 13.
# docs/how-to/ship-wheels.md says how to export it with no GPU, and how to check it on one.
version: 1
image: gpu-wheel

baseline:
  horovod: 0.28.1
  python: 3.12
  torch: 2.11.0
  device: gpu
  cuda: 13.0
  controller: gloo

cells:
  - {tags: [gpu]}
