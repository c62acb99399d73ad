# In the shape of Horovod's test compose file.
services:
  cpu-base:
    build:
      context: .
      dockerfile: Dockerfile.cpu
      args:
        PYTHON_VERSION: 3.10
        MPI_KIND: None
        TENSORFLOW_PACKAGE: tensorflow-cpu==2.13.0
        PYTORCH_PACKAGE: torch==2.0.1+cpu
        UBUNTU_VERSION: 22.04
    privileged: true
  test-cpu-openmpi-py3_10-tf2_13_0-torch2_0_1:
    extends: cpu-base
    build: {args: {MPI_KIND: OpenMPI}}
  test-cpu-gloo-py3_10-tf2_13_0-torch2_0_1:
    extends: cpu-base
  test-cpu-mpich-py3_10-tf2_13_0-torch2_0_1:
    extends: {service: cpu-base}
    build:
      args: [MPI_KIND=MPICH, "HOROVOD_BUILD_FLAGS=HOROVOD_WITHOUT_GLOO=1 HOROVOD_DEBUG=1"]
  test-gpu-openmpi-gloo-py3_10-tfhead-keras_none-torchhead:
    extends: cpu-base
    environment: [CUDA_VISIBLE_DEVICES, "GREETING=it's $${here: 1}", "MOTTO=a: 'b' #c"]
    build:
      args:
        MPI_KIND: OpenMPI
        CUDA_DOCKER_VERSION: 12.1.1-devel-ubuntu22.04
        TENSORFLOW_PACKAGE: tf-nightly
        KERAS_PACKAGE: None
        PYTORCH_PACKAGE: torch-nightly-cu121
  oldest:
    extends: test-gpu-openmpi-gloo-py3_10-tfhead-keras_none-torchhead
    build:
      args:
        PYTHON_VERSION: ${PYTHON:-3.9}
        HOROVOD_MIXED_INSTALL: 1
        TENSORFLOW_PACKAGE: tensorflow-gpu==2.9.0
        PYTORCH_PACKAGE: torch==1.12.0+cu116
  database:
    image: postgres
