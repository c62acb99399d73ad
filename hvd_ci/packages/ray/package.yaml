check: |
  python -c "import importlib.util, ray
  if importlib.util.find_spec('horovod'): import horovod.ray"

layers:
  - {name: ray, order: 120}
warm-up: {import: ray}
tests: {starts-own-ranks: true, controllers: [gloo]}

rules:
  - id: gloo-for-ray
    when: {ray: any, controller: [openmpi, mpich, intelmpi, oneccl]}
    reason: RayExecutor joins its workers with Gloo, which this cell lacks, so no test uses Ray.
    source: https://github.com/horovod/horovod/blob/v0.28.1/horovod/ray/runner.py
