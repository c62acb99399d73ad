# The usual way to build a Horovod image, for the build benchmark.
# Each argument is declared as late as it can be, so that Docker's layer cache does all it can.
ARG HVD_CI_BASE
FROM ${HVD_CI_BASE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends build-essential ca-certificates cmake python3-venv \
 && rm -rf /var/lib/apt/lists/*

# Debian 12 has neither Python 3.8 nor Java 11, so they come from where hvd-ci gets them.
COPY conda_tools.py /conda_tools.py
RUN --mount=type=secret,id=hvd-ci-ca \
    if [ -s /run/secrets/hvd-ci-ca ]; then export PIP_CERT=/run/secrets/hvd-ci-ca SSL_CERT_FILE=/run/secrets/hvd-ci-ca; fi \
 && python3 -m venv /tools && /tools/bin/pip install --no-cache-dir py-rattler \
 && /tools/bin/python /conda_tools.py /opt/python "python 3.8.*" "openjdk 11.*" pip \
 && rm -rf /root/.cache
ENV PATH=/opt/python/bin:/opt/mpi/bin:$PATH LANG=C.UTF-8

# The versions of hvd-ci's lock: the frameworks, and all that they need.
ARG PACKAGES
RUN --mount=type=secret,id=hvd-ci-ca \
    if [ -s /run/secrets/hvd-ci-ca ]; then export PIP_CERT=/run/secrets/hvd-ci-ca; fi \
 && pip install --no-cache-dir $PACKAGES

ARG MPI
RUN --mount=type=secret,id=hvd-ci-ca \
    if [ -s /run/secrets/hvd-ci-ca ]; then export SSL_CERT_FILE=/run/secrets/hvd-ci-ca; fi \
 && if [ -n "$MPI" ]; then /tools/bin/python /conda_tools.py /opt/mpi "$MPI" && rm -rf /root/.cache; fi
ENV OMPI_CXX=g++ OMPI_CC=gcc OMPI_MCA_plm_rsh_agent=ssh:false OMPI_MCA_btl_vader_single_copy_mechanism=none

ARG JOBS
ARG BUILD_FLAGS
COPY horovod /horovod
RUN env $BUILD_FLAGS MAKEFLAGS=-j$JOBS HOROVOD_WITH_TENSORFLOW=1 HOROVOD_WITH_PYTORCH=1 HOROVOD_WITH_MXNET=1 \
    pip install --no-cache-dir --no-build-isolation --no-deps /horovod \
 && rm -rf /horovod/build

# hvd-ci's own verification.
ARG CELL
COPY images/_guest /guest
COPY images/$CELL /cell
RUN python /guest/run.py probe --expected /cell/expected.json --lock /cell/lock.$(uname -m).json
