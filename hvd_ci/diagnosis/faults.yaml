# Faults of a build that are not the cell's, and so have no cause's id. The first that matches wins.
# Patterns are Python's. `downloading` counts only in a step that downloads. `unavailable` blames
# the machine or a service, which has an exit code of its own. A case under `matrix` that fits
# the cell replaces the remedy.

disk:
  match: '(?i)No space left on device|Disk quota exceeded'
  unavailable: true
  meaning: the disk is full
  remedy: Free some space; `hvd-ci clean` helps.

engine:
  match: 'connect to the Docker daemon|code = Unavailable|error during connect|dial gRPC'
  unavailable: true
  meaning: the Docker engine went away
  remedy: Start it and run again; finished steps are kept.

hash:
  match: '[Hh]ash mismatch|sha256 .*mismatch'
  downloading: true
  meaning: a download does not have the hash in the lock
  remedy: Check your mirror. If the lock is at fault, run `hvd-ci lock --upgrade`.

base-image:
  match: 'failed to (resolve source metadata|create LLB definition)|pull access denied'
  downloading: true
  unavailable: true
  meaning: the base image cannot be pulled
  remedy: |-
    Set HVD_CI_BASE to a Debian 12 image that you have, or make one with
    `scripts/start-engine --local-base`.
  matrix:
    - when: [base]
      keys: [base]
      remedy: Correct `base`, or log in to its registry, or give the engine an image of that name.
    - when: [gpu]
      keys: [cuda]
      remedy: >-
        Name an image that you have under `base`. Without one, a `cuda` before 12 starts from
        NVIDIA's image, and a later one from HVD_CI_BASE.

network: &network
  match: '(?i)Failed to fetch|error sending request|dns error|Request failed after|operation timed out|Temporary failure (in name resolution|resolving)|Could not connect to'
  downloading: true
  unavailable: true
  meaning: a download failed, also when tried again
  remedy: Check the network, and your index, proxy and certificate settings.

# Apart, because in a resolver's output these words come from a package's setup.py.
python-network:
  <<: *network
  match: '(?i)NewConnectionError'
