# Horovod 0.28.1's CI, for the root of a checkout. README.md says how to run it, and what to expect.
version: 1

baseline:
  horovod: {path: .}
  controller: gloo
  python: 3.8
  tensorflow: 2.12.0
  keras: 2.12.0
  torch: 2.0.0
  torchvision: 0.15.1
  lightning: 1.5.9
  mxnet: 1.9.1
  spark: 3.4.0
  ray: 2.4.0
  pip: [mock, parameterized, pytest-subtests, requests, filelock, aioredis<2, google-api-core<2.9.0]
  # All but the first are the pins of Dockerfile.test.cpu.
  constraints: [pytest<8, h5py<3, numpy<1.24, pandas<1.1, pillow!=8.3.0, scipy!=1.4.0]
  # Spark's scripts need ps.
  apt: [openssh-client, openssh-server, procps]

cells:
  - {tags: [baseline, elastic-spark]}
  - {controller: [openmpi, openmpi-gloo, mpich, oneccl], mpi4py: 3.1.4}
  - {spark: 3.3.2, tags: [elastic-spark]}
  - {tensorflow: 2.11.1, keras: 2.11.0, torch: 1.13.1, torchvision: 0.14.1, mxnet: 1.8.0.post0}
  - {tensorflow: 2.10.1, keras: 2.10.0, torch: 1.12.1, torchvision: 0.13.1, mxnet: 1.7.0.post2}
  - {python: 3.7, tensorflow: 2.11.0, keras: 2.11.0, torch: 1.13.1, torchvision: 0.14.1, spark: 2.4.8,
     tags: [elastic-spark]}
  - {python: 3.7, tensorflow: 1.15.5, keras: 2.2.4, torch: 1.8.1, torchvision: 0.9.1, mxnet: 1.5.1.post0,
     tags: [elastic-spark]}
  # The oldest frameworks that Horovod compiles with. Its CI builds this cell, and does not test it.
  - {controller: openmpi-gloo, mpi4py: 3.1.4, python: 3.7, tensorflow: 1.15.0, keras: 2.2.4, torch: 1.5.0,
     torchvision: 0.6.0, lightning: 0.7.3, mxnet: 1.4.1, spark: 2.4.0, tags: [build-only]}
  - {controller: openmpi-gloo, mpi4py: 3.1.4, tensorflow: nightly, keras: none, torch: nightly,
     torchvision: nightly, mxnet: nightly, constraints: [pytest<8], allow-failure: true}
  - {device: [gpu, mixed], controller: openmpi-gloo, mpi4py: 3.1.4, cuda: 11.8,
     base: "nvidia/cuda:11.8.0-devel-ubuntu20.04", env: {HOROVOD_TEST_GPU: 1}}
  # Not one of Horovod's: a smaller cell for a first run.
  - {tensorflow: none, keras: none, lightning: none, mxnet: none, spark: none, ray: none, tags: [smoke]}

x-tests: &tests
  unless: {tags: build-only}
  timeout: 30m
  shm: 8gb
  env: &env
    SPARK_DRIVER_MEM: 512m
    RAY_USAGE_STATS_ENABLED: 0
    # Without it, PyPI's torch aborts a process that has imported TensorFlow (PyTorch issue 101152).
    LD_PRELOAD: libstdc++.so.6

# As in Horovod's CI, each file has a process of its own: their frameworks cannot all share one.
x-parallel: &parallel
  <<: *tests
  workdir: test/parallel
  split: file
  ranks: 2

x-single: &single
  <<: *tests
  workdir: test/single
  split: file
  forked: true

x-integration: &integration
  <<: *tests
  workdir: test/integration
  split: file
  forked: true

x-elastic: &elastic
  <<: *integration
  controllers: gloo
  env: {<<: *env, HOROVOD_LOG_LEVEL: DEBUG}

x-example: &example
  <<: *tests
  data: [{folder: mnist, path: data/mnist}]
  setup: |
    export CHECKOUT=$PWD MNIST=$PWD/data/mnist
    # The examples write beside themselves, so they run in a copy, shortened as the test image's are.
    cd "$(mktemp -d)"
    cp -r "$CHECKOUT/examples" .
    sed -n '/^RUN sed -i/{s/^RUN //; s| /horovod/examples/| examples/|p}' "$CHECKOUT/Dockerfile.test.cpu" | bash -e
    # Put the data where each example looks before it downloads.
    mkdir -p ~/.keras/datasets data-0 data-1
    for name in mnist.npz mnist-{0,1}.npz MNIST-data-{0,1}; do
      ln -s "$MNIST/mnist.npz" ~/.keras/datasets/$name
    done
    for rank in 0 1; do ln -s "$MNIST/mnist.zip" data-$rank; done
    # Keras takes only a file with the hash that it knows. This edit ends with the launch.
    hash=$(sha256sum <"$MNIST/mnist.npz" | cut -c-64)
    find "$(python -c 'import site; print(site.getsitepackages()[0])')" -path '*/keras/datasets/mnist.py' \
      -exec sed -i -E "s/[0-9a-f]{32,64}/$hash/" {} +

suites:
  - builtin: all

  # Every rank runs the same tests, once under each controller that the cell has.
  - <<: *parallel
    name: parallel-torch
    pytest: [test_*torch*.py, test_timeline.py]
    when: {torch: any}
  - <<: *parallel
    name: parallel-tensorflow
    pytest: [test_*tensorflow*.py, test_keras.py, test_xla*.py, test_compute_worker.py]
    when: {tensorflow: any}
  - <<: *parallel
    name: parallel-mxnet
    pytest: [test_mxnet*.py]
    when: {mxnet: any}
  - <<: *parallel
    name: parallel-common
    pytest: [test_common.py, test_process_sets_*.py]
    when: {tensorflow: any}

  # One process. The tests change global state, so each is forked.
  - <<: *single
    name: single
    pytest: [.]
    args: --ignore-glob=test_ray*
    when: {tensorflow: any}
  - <<: *single
    name: ray
    pytest: [test_ray*.py]
    memory: 4gb
    when: {ray: any}

  # These start their own ranks.
  - <<: *integration
    name: static-run
    pytest: [test_static_run.py]
    root: true
    setup: |
      mkdir -p /root/.ssh /run/sshd
      ssh-keygen -q -N '' -f /root/.ssh/id_rsa
      cp /root/.ssh/id_rsa.pub /root/.ssh/authorized_keys
      /usr/sbin/sshd
  - <<: *integration
    name: interactive
    pytest: [test_interactiverun.py]
    forked: false
    when: {controller: [gloo, openmpi, openmpi-gloo]}
  - <<: *elastic
    name: elastic-torch
    pytest: [test_elastic_torch.py]
  - <<: *elastic
    name: elastic-tensorflow
    pytest: [test_elastic_tensorflow2.py]
    when: {tensorflow: ">=2"}
  - <<: *elastic
    name: elastic-tensorflow1
    pytest: [test_elastic_tensorflow.py, test_elastic_tensorflow_keras.py]
    when: {tensorflow: "<2"}

  - <<: *integration
    name: spark
    pytest: [test_spark*.py]
    timeout: 1h
    memory: 4gb
    # Two tests start Spark with an empty environment, and count on java and python3 in /usr/bin.
    setup: |
      mkdir -p "$SPARK_HOME/conf"
      declare -p PATH >"$SPARK_HOME/conf/spark-env.sh"
    when: {spark: any, device: cpu, controller: &spark-controllers [gloo, openmpi, openmpi-gloo]}
  # Each of these tests starts a Spark cluster, so only some cells run them.
  - &elastic-spark
    <<: *elastic
    name: elastic-spark-torch
    pytest: [test_elastic_spark_torch.py]
    timeout: 1h
    memory: 6gb
    # The tests hand sys.path to Spark's workers, which would import the checkout's uncompiled horovod.
    setup: |
      export CHECKOUT=$(realpath ../..) SPARK_CONF_DIR=$(mktemp -d)
      echo 'PYTHONPATH=$(tr : "\n" <<<"$PYTHONPATH" | grep -vxF "$CHECKOUT" | paste -sd:)' >"$SPARK_CONF_DIR/spark-env.sh"
    when: {tags: elastic-spark, tensorflow: ">=2"}
  - <<: *elastic-spark
    name: elastic-spark-tensorflow
    pytest: [test_elastic_spark_tensorflow2.py]
  - <<: *elastic-spark
    name: elastic-spark-tensorflow1
    pytest: [test_elastic_spark_tensorflow.py]
    when: {tags: elastic-spark, tensorflow: "<2"}

  # The examples under horovodrun.
  - <<: *example
    name: example-tensorflow
    run: python examples/tensorflow2/tensorflow2_mnist.py
    ranks: 2
    when: {tensorflow: ">=2"}
  - <<: *example
    name: example-keras
    run: python examples/tensorflow2/tensorflow2_keras_mnist.py
    ranks: 2
    when: {tensorflow: ">=2"}
  - <<: *example
    name: example-torch
    run: python examples/pytorch/pytorch_mnist.py --data-dir "$MNIST"
    ranks: 2
    when: {torchvision: any}
  - <<: *example
    name: example-mxnet
    run: python examples/mxnet/mxnet_mnist.py
    ranks: 2
    when: {mxnet: "<2"}
  - <<: *example
    name: example-mxnet2
    run: python examples/mxnet/mxnet2_mnist.py
    ranks: 2
    when: {mxnet: ">=2"}
  - <<: *example
    name: example-tensorflow1
    run: python examples/tensorflow/tensorflow_mnist.py
    ranks: 2
    when: {tensorflow: "<2"}
  - <<: *example
    name: example-keras1
    run: python examples/keras/keras_mnist_advanced.py
    ranks: 2
    when: {tensorflow: "<2"}
  - <<: *example
    name: example-elastic
    run: >-
      horovodrun -np 2 --min-np 2 --max-np 2 -H localhost:2,127.0.0.1:2 --gloo
      python examples/elastic/tensorflow2/tensorflow2_mnist_elastic.py
    controllers: gloo
    when: {tensorflow: ">=2"}
  - <<: *example
    name: example-data-service
    run: |
      horovodrun -np 2 python -m horovod.tensorflow.data.compute_worker compute.json &
      horovodrun -np 2 python examples/tensorflow2/tensorflow2_mnist_data_service.py compute.json
    when: {tensorflow: ">=2,<2.11"}

  # The examples start their own ranks, through horovod.run.
  - &api-tensorflow
    <<: *example
    name: api-tensorflow
    run: python examples/tensorflow2/tensorflow2_mnist.py 2 localhost:2 "${CONTROLLER:-gloo}"
    controllers: gloo
    when: {tensorflow: ">=2", device: cpu}
  - &api-keras
    <<: *api-tensorflow
    name: api-keras
    run: python examples/tensorflow2/tensorflow2_keras_mnist.py 2 localhost:2 "${CONTROLLER:-gloo}"
  - <<: *api-tensorflow
    name: api-elastic
    run: python examples/elastic/tensorflow2/tensorflow2_mnist_elastic.py 2 2 2 localhost:2,127.0.0.1:2
  - &api-torch
    <<: *example
    name: api-torch
    run: >-
      python examples/pytorch/pytorch_mnist.py --data-dir "$MNIST"
      --num-proc 2 --hosts localhost:2 --communication "${CONTROLLER:-gloo}"
    controllers: gloo
    when: {torchvision: any, device: cpu}
  - &api-mxnet2
    <<: *example
    name: api-mxnet2
    run: >-
      python examples/mxnet/mxnet2_mnist.py
      --num-proc 2 --hosts localhost:2 --communication "${CONTROLLER:-gloo}"
    controllers: gloo
    when: {mxnet: ">=2", device: cpu}
  - {<<: *api-tensorflow, name: api-tensorflow-mpi, controllers: mpi, env: &mpi {<<: *env, CONTROLLER: mpi}}
  - {<<: *api-keras, name: api-keras-mpi, controllers: mpi, env: *mpi}
  - {<<: *api-torch, name: api-torch-mpi, controllers: mpi, env: *mpi}
  - {<<: *api-mxnet2, name: api-mxnet2-mpi, controllers: mpi, env: *mpi}

  # The examples as one process, with no launcher.
  - <<: *example
    name: alone-torch
    run: python examples/pytorch/pytorch_mnist.py --epochs 3 --data-dir "$MNIST"
    when: {torchvision: any, device: cpu}
  - <<: *example
    name: alone-mxnet
    run: python examples/mxnet/mxnet_mnist.py --epochs 3
    when: {mxnet: "<2", device: cpu}
  - <<: *example
    name: alone-mxnet2
    run: python examples/mxnet/mxnet2_mnist.py --epochs 3
    when: {mxnet: ">=2", device: cpu}
  - <<: *example
    name: alone-keras1
    run: python examples/keras/keras_mnist_advanced.py --epochs 3 --batch-size 64
    when: {tensorflow: "<2", device: cpu}

  # The examples on Spark.
  - &example-spark
    <<: *example
    name: example-spark-torch
    run: >-
      python examples/spark/pytorch/pytorch_spark_mnist.py
      --num-proc 2 --work-dir "$PWD/work" --data-dir "$MNIST" --epochs 3
    memory: 4gb
    when: {spark: any, controller: *spark-controllers}
  - <<: *example-spark
    name: example-spark-lightning
    run: >-
      python examples/spark/pytorch/pytorch_lightning_spark_mnist.py
      --num-proc 2 --work-dir "$PWD/work" --data-dir "$MNIST" --epochs 3
  - <<: *example-spark
    name: example-spark-data-service
    run: |
      cd examples/spark/tensorflow2
      spark-submit --master 'local[2]' "$CHECKOUT/horovod/spark/tensorflow/compute_worker.py" "$PWD/compute.json" &
      spark-submit --master 'local[2]' --py-files "$(echo *_dispatcher.py | tr ' ' ,)" \
        tensorflow2_mnist_data_service.py "$PWD/compute.json"
    when: {spark: any, controller: *spark-controllers, tensorflow: ">=2"}
  - &example-spark-keras1
    <<: *example-spark
    name: example-spark-keras1
    run: >-
      python examples/spark/keras/keras_spark_mnist.py
      --num-proc 2 --work-dir "$PWD/work" --data-dir "$MNIST" --epochs 3
    when: {spark: any, controller: *spark-controllers, tensorflow: "<2"}
  - &rossmann
    <<: *example-spark-keras1
    name: example-rossmann-run
    run: >-
      python examples/spark/keras/keras_spark_rossmann_run.py
      --num-proc 2 --data-dir "file://$CHECKOUT/data/rossmann" --epochs 3 --sample-rate 0.1
    data: [{folder: mnist, path: data/mnist}, {folder: rossmann, path: data/rossmann}]
  - <<: *rossmann
    name: example-rossmann-estimator
    run: >-
      python examples/spark/keras/keras_spark_rossmann_estimator.py --num-proc 2
      --work-dir "$PWD/work" --data-dir "file://$CHECKOUT/data/rossmann" --epochs 3 --sample-rate 0.1

runners:
  - {labels: [ubuntu-latest]}
  - {gpus: 4, labels: [self-hosted, gpu], queue: gpu}
