order: 2
always-named: true
compose-argument: KERAS_PACKAGE
moves-with: tensorflow
check: none

variants:
  - {when: {keras: nightly}, distribution: keras-nightly}
warm-up: {import: keras, when: {tensorflow: any}}
