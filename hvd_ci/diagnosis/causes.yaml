# The public ids that `diagnose` and `verify` name. rules.yaml says how a log shows each.

stale-build:
  meaning: A framework was changed after Horovod was compiled
  remedy: >-
    Install the frameworks first, then compile Horovod again: `pip install --no-cache-dir
    --no-build-isolation --force-reinstall --no-deps --no-binary horovod horovod`. In a matrix,
    change the framework's version there, not inside the cell.

extension-not-built:
  meaning: Horovod was installed without this framework's extension
  remedy: >-
    Install the framework, then reinstall Horovod with `HOROVOD_WITH_TENSORFLOW=1`,
    `HOROVOD_WITH_PYTORCH=1` or `HOROVOD_WITH_MXNET=1`, which turn a skipped extension into a build
    error: `pip install --no-cache-dir --no-build-isolation --force-reinstall --no-deps --no-binary
    horovod horovod`. Do not run Python from a Horovod source folder.

no-controller:
  meaning: Neither MPI nor Gloo is available, or not the one asked for
  remedy: >-
    Launch with a controller that `horovodrun --check-build` ticks, or reinstall Horovod with CMake
    present (Gloo) or with MPI and `HOROVOD_WITH_MPI=1`. If it ticks none, no extension loads:
    `horovodrun --check-build --verbose` shows why.

undefined-symbol:
  meaning: An extension needs a symbol that no loaded library has
  remedy: >-
    Compile Horovod again, with no cached wheel, against the very libraries that it runs with, and
    check that `LD_LIBRARY_PATH` does not put another copy first.

cxx-standard:
  meaning: The framework needs a newer C++ standard than the build used
  remedy: >-
    Set the newer standard for Horovod, its extension and Gloo alike (torch from 2.1 and TensorFlow
    from 2.10 need C++17, and torch from 2.14 needs C++20), or use an older framework. hvd-ci
    patches Horovod 0.28 releases for torch; a checkout needs `cxx17`, and from torch 2.14 also
    `cxx20`, under `patches`.

cxx-abi:
  meaning: The old and the new libstdc++ ABI are mixed, or two copies of Gloo
  remedy: >-
    Compile each extension, and its Gloo, with its own framework's `_GLIBCXX_USE_CXX11_ABI`
    (`compile: apart`), and take frameworks and compiler from one source, pip or conda.

compiler-version:
  meaning: The compiler is too old or too new
  remedy: >-
    Point `CC` and `CXX` at a C++ compiler that both the framework and CUDA support. C++17 needs g++
    8 or later; an unpatched Horovod 0.28.1 needs g++ 12 or earlier.

cmake-version:
  meaning: CMake is missing, too old or too new
  remedy: >-
    Install CMake from 3.13 and before 4 (`pip install 'cmake>=3.13,<4'`) and put it first on
    `PATH`. With CMake 4, set `CMAKE_POLICY_VERSION_MINIMUM=3.5`.

build-env:
  meaning: The build cannot see or import the frameworks or its own tools
  remedy: >-
    Install the frameworks, `setuptools`, `wheel` and `packaging` first, check that each imports in
    the Python that builds, and pass `--no-build-isolation`. torch 2.0 and earlier need
    `setuptools<70`.

framework-api:
  meaning: The framework lacks a header or an API that this Horovod uses
  remedy: >-
    Pair Horovod with a framework release of its own time: upgrade Horovod, or move the framework.
    `hvd-ci bisect` finds the last release that works.

setup-py:
  meaning: Horovod's `setup.py` fails, or asks for what the cell does not have
  remedy: >-
    Correct `setup.py`, so that `python setup.py sdist` and `pip install --no-build-isolation` of
    the result both pass. If a requirement is not met, run `hvd-ci lock --upgrade`.

source-package:
  meaning: A checkout's source package lacks a file that its build needs
  remedy: >-
    Add the file to `MANIFEST.in`, or its package to `packages` in `setup.py`. An old
    `*.egg-info/SOURCES.txt` can hide the fault from your own builds; hvd-ci ignores it.

package-check:
  meaning: A package that is an axis cannot be imported, or fails its `check`
  remedy: >-
    Give the cell another version of it, add what it lacks to the cell's `pip` or `constraints`, or
    correct its `check` under `packages`.

source-error:
  meaning: A file of a checkout does not compile or link
  remedy: >-
    Correct the file. Each is compiled alone, as pip does it, so each must `#include` all that it
    uses. If the missing name is a framework's, try a release of Horovod's own time.

keras-3:
  meaning: Horovod's Keras support met Keras 3
  remedy: >-
    Use TensorFlow 2.15 or earlier, or install `tf-keras` of TensorFlow's version and set
    `TF_USE_LEGACY_KERAS=1`.

protobuf:
  meaning: protobuf is the wrong version for a framework
  remedy: >-
    Install the protobuf that the framework was released with (`protobuf<3.21` for TensorFlow before
    2.10); in a matrix, under `constraints`.

numpy:
  meaning: numpy is the wrong version for a framework
  remedy: >-
    Install the numpy that the framework was released with (`numpy<1.24` for MXNet, `numpy<2` for
    wheels from before mid-2024); in a matrix, under `constraints`.

nccl-missing:
  meaning: NCCL's headers or library were not found
  remedy: >-
    Install NCCL 2 with its headers, and set `HOROVOD_NCCL_HOME` to its prefix
    (`HOROVOD_NCCL_LINK=SHARED` if it has no static library). At run time, `libnccl.so.2` must be on
    the loader's path.

mpi-missing:
  meaning: MPI's headers, library or launcher were not found
  remedy: >-
    Install Open MPI or MPICH with its headers on every machine, with `mpicxx` and `mpirun` on
    `PATH` and its libraries on the loader's path. Or do without: build with `HOROVOD_WITHOUT_MPI=1`
    and run `horovodrun --gloo`.

cuda-mismatch:
  meaning: Driver, toolkit, runtime or GPU architecture do not fit, or the toolkit is incomplete
  remedy: >-
    Use one whole CUDA toolkit, of the framework's CUDA version (`HOROVOD_CUDA_HOME`), a driver at
    least as new, and your GPU's architecture in `HOROVOD_BUILD_CUDA_CC_LIST`. For a CPU build, take
    a stray `nvcc` off `PATH` or use the framework's CPU wheel.

mpi-as-root:
  meaning: Open MPI refuses to run as root
  remedy: >-
    Run as another user, pass `--allow-run-as-root`, or set `OMPI_ALLOW_RUN_AS_ROOT=1` and
    `OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1`.

slots:
  meaning: More ranks than slots, or Spark tasks that never start
  remedy: >-
    Ask for fewer ranks, or offer more slots: `-H localhost:N`, `--oversubscribe` for `mpirun`, one
    GPU for each local rank, and for Spark as many free task slots as ranks.

shm:
  meaning: Shared memory ran out
  remedy: >-
    Enlarge `/dev/shm`, which is 64 MiB in a container by default: `--shm-size=8g`, `shm_size` in
    Compose, or a memory-backed `emptyDir` in Kubernetes.

hostname:
  meaning: Gloo cannot resolve the machine's own name
  remedy: >-
    Add the output of `hostname` to `/etc/hosts`, start the container with `--hostname localhost`,
    or name an interface with `horovodrun --network-interface`.

oom-killed:
  meaning: A process was killed (137), usually for lack of memory
  remedy: >-
    Give it more memory, or run fewer ranks or smaller batches; `dmesg` confirms the kill. In a
    build, set `MAKEFLAGS=-j2`: one compiler process takes up to 2 GB.

segfault:
  meaning: A process crashed (139)
  remedy: >-
    Run again with `PYTHONFAULTHANDLER=1` to see where. A crash on import or in the first collective
    usually means that Horovod was compiled with another compiler, framework or MPI than it runs
    with; `hvd-ci verify --python PATH` checks the installation.

stall:
  meaning: Some ranks wait for others that never join a collective
  remedy: >-
    Read the missing ranks' output first. Every rank must call the same collectives: look for one
    under `if hvd.rank() == 0`, and for uneven numbers of batches (`hvd.join()`).

reduce-op:
  meaning: A caller passes a reduce operation that its Horovod adapter does not know
  remedy: >-
    Upgrade the caller (PyTorch Lightning 1.2.6 has this fault, and 1.2.10 does not), or pass an
    operation that the adapter knows, such as `'sum'` or `hvd.Sum`.
