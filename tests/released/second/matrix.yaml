version: 1
packages:
  tiny: {compile: {}}
baseline: {horovod: none, python: "3.11", as-of: 2026-06-01, pip: [., pytest-cov, -r requirements.txt]}
cells:
  - {tags: [smoke]}
  - {name: compiled, tiny: {path: tiny}, pip: []}
  - {name: with-horovod, horovod: 0.28.1, python: 3.8, torch: 1.8.1, as-of: auto, pip: []}
suites:
  - builtin: all
  - {name: mine, pytest: [checks], args: --cov=mine, retries: 1, inputs: [mine.py], when: {tags: smoke}}
  - {name: script, run: echo $RANK, ranks: 2}
