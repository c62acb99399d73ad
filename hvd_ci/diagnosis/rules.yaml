# What tools print, and what it means. docs/how-to/extend.md explains the keys.
# Patterns are RE2 over bytes, unanchored. `\W+` stands for a quote, which gcc may curl.
# Where two rules of one weight match one line, the earlier rule wins.

# Lines that are never evidence, whatever else they hold.
ignore:
  - '::\S.* (PASSED|SKIPPED|XFAIL|XPASS)\b|\b(PASSED|SKIPPED|XFAIL|XPASS) .*\.py:|\) \.\.\. (ok|skipped)'
  - '^>?\s*(raise \w+\(|assert |self\.assert|with (pytest\.raises|self\.assert)|echo |print\()'
  - 'Could not load dynamic library|Couldn.t open CUDA library|NCCL INFO|\(ignored\)'

# Lines that count only for a rule with `warning: true`.
warning: '\b([A-Z]\w+)?Warning: |\bwarning: |\bWARNING:tensorflow|: [IW] (tensorflow|external)/'

# Facts about the whole log, for `if_seen` and `unless_seen`.
signs:
  build-failed:
    match:
      - 'Failed (building wheel|to build)|CMake Error|make(\[\d+\])?: \*\*\*|error: command .*failed'
      - 'setup\.py.*(\.\.\. error|status .error)|subprocess-exited-with-error|errored out with exit'
      - 'plugins were built|failed with error code|returned a non-zero code|did not complete successfully'
  run-failed:
    match:
      - 'exited with non-zero|a non-zero exit code|exit with status code [1-9]|exited on signal'
      - 'mpirun failed|\b(Runtime|Attribute|Value|Type|Internal|Unknown|InvalidArgument)Error\b|\b[1-9]\d* failed'
  build-error: {match: ['CMake Error|:\d+: (fatal )?error: ']}
  run-error:
    match: ['\w(Error|Exception)( \(see above for traceback\))?: +\S|[Oo]ut of memory|\bOOM\b|exited on signal|what\(\):']
    unless: 'has been shut down|Horovod detected that|mpirun failed|root error\(s\) found'
  installed: {match: ['Successfully (installed|built) (.* )?horovod', 'Created wheel for horovod']}
  probing: {match: ['Checking whether extension \w+ was']}
  trained: {match: ['Epoch[ :]+\[?\d|\bloss ?[:=] ?\d|\bLoss: \d|Iter #\d|[Ss]tep #?\d+[^/\d]']}
  spark-ran: {match: ['Finished task \d|Job \d+ finished|\b\d+ passed|Starting task \d']}
  nothing-loads: {match: ['Failed to determine if \w+ support|Neither MPI nor Gloo']}
  old-standard: {match: ['error: .*(C\+\+\d\d|\Wstd\W)']}
  compiler-chosen: {match: ['selected for \w+ plugin build']}
  checkout: {match: ['compiling the checkout file by file']}
  keras: {match: ['[Kk]eras']}

rules:
  # ---- Loading an extension
  - cause: stale-build
    explains: [undefined-symbol, cxx-abi, no-controller, extension-not-built, segfault, framework-api]
    match: ['HorovodVersionMismatchError: ']
  - cause: stale-build
    weight: symptom
    warning: true
    explains: [undefined-symbol, cxx-abi, no-controller, segfault]
    match: ['Framework \w+ installed with version \S+ but found version']
    # Horovod reads a version of None for a framework that it was not built for.
    unless: 'installed with version None'
  - cause: stale-build
    explains: [no-controller]
    match:
      # The extension names a library by a version, or in a place, that the framework no longer has.
      - '\blib(tensorflow_framework|tensorflow_cc|mxnet|caffe2\w*|c10\w*|torch\w*)\.so[.\d]*: cannot open shared'
      - 'Library not loaded: \S*lib(tensorflow_framework|torch|c10|mxnet)'
  - cause: cxx-abi
    explains: [no-controller, extension-not-built]
    match:
      # Each of these libraries is usually built with the other ABI than the symbol asks for.
      - '(undefined symbol: |Symbol not found: _)_ZNK?10tensorflow\w*(B5cxx11|E(RK|P)?Ss)'
      - 'undefined symbol: _ZNK?(3c10|2at|5torch|6caffe2)\w*(B5cxx11|St7__cxx11)'
      - 'undefined symbol: _ZNK?(7horovod|4gloo)\w*(B5cxx11|St7__cxx11|E(RK|P)?Ss)'
      - 'undefined symbol: _Z(T[VTIS])?NK?St7__cxx11'
      - 'undefined reference to .*(\[abi:cxx11\]|gloo::.*(std::__cxx11|std::string))'
      - 'multiple definition of .gloo::|Unable to determine CXX11 ABI'
  - cause: cxx-standard
    match:
      # From C++17, Abseil's string_view is the standard one; TensorFlow from 2.10 exports only that.
      - 'undefined symbol: _ZN10tensorflow\w*4absl12lts_2021110211string_view'
  - cause: undefined-symbol
    explains: [no-controller, extension-not-built]
    match: ['undefined symbol: [\w$]', 'Symbol not found: \(?_', 'symbol not found in flat namespace']
  - cause: undefined-symbol
    weight: symptom
    if_seen: [build-failed]
    match: ['undefined reference to .\w']
  - cause: stale-build
    weight: hint
    match: ['mpi_lib\S*: undefined symbol: _Z(T[VIS])?(NK?(10tensorflow|3tsl|3c10|2at|5torch|6caffe2|5mxnet)|\d+MX)']
  - cause: compiler-version
    remedy: >-
      The libstdc++ that is loaded is older than the compiler's. Put the compiler's own on
      `LD_LIBRARY_PATH` (in conda, update `libstdcxx-ng`), or compile with an older compiler.
    explains: [no-controller, build-env]
    match: ['version \W*(GLIBCXX|CXXABI)_[\d.]+\W* not found']
  - cause: extension-not-built
    # With --verbose, the launcher tries every framework, and prints this for those not wanted.
    unless_seen: [probing]
    explains: [no-controller]
    match: &not-built ['Extension horovod\.\w+ has not been built']
  - cause: extension-not-built
    weight: hint
    if_seen: [run-failed]
    match: *not-built
  - cause: extension-not-built
    weight: hint
    if_seen: [nothing-loads]
    explains: [no-controller]
    match: *not-built
  - cause: extension-not-built
    match:
      - 'module .horovod\.torch. has no attribute .(init|\w+_built|rank|size|local_rank|is_initialized|is_homogeneous)\b'
      - 'cannot import name .?_?mpi_lib|No module named .?(horovod\.\w+\.)?_?mpi_lib'
      - 'horovod/\w+/mpi_lib\S*: cannot open shared object'
      - 'Framework \w+ installed with version None'
  - cause: extension-not-built
    weight: symptom
    unless_seen: [probing]
    match: ['MPI libs are missing, but python applications']

  # ---- Controllers
  - cause: no-controller
    match:
      - '(Gloo|MPI) support has not been built|Neither MPI nor Gloo support has been built'
      - 'Gloo support is required to use elastic|Horovod has not been built with MPI support'
      - 'One of Gloo or MPI are required|Horovod MPI is not enabled|Gloo cannot be compiled on MacOS'
      - 'Available Controllers:\s*(.*\n){1,2}.*(?P<at>\[ \] MPI).*\n(.*\n)?.*\[ \] Gloo'
      - 'Available Controllers: +\[ \] MPI +\[ \] Gloo'
  - cause: no-controller
    weight: symptom
    match: ['Failed to determine if \w+ support has been built']
  - cause: extension-not-built
    weight: symptom
    explains: [no-controller]
    match: ['Available Frameworks:\s*(.*\n){1,2}.*(?P<at>\[ \] TensorFlow).*\n.*\[ \] PyTorch.*\n.*\[ \] MXNet']

  # ---- Packages that a framework imports
  - cause: protobuf
    explains: [build-env, no-controller, extension-not-built]
    match:
      - 'Descriptors cannot (not )?be created directly|Downgrade the protobuf package to'
      - 'cannot import name \S+ from .google\.protobuf|module .google\.protobuf\S* has no attribute'
      - '(Error|Exception): .*([Pp]rotobuf [Gg]encode|Couldn.t build proto file into descriptor pool)'
      - 'unexpected keyword argument .(serialized_options|including_default_value_fields|syntax)\b'
      - '.(MessageFactory|SymbolDatabase). object has no attribute .GetPrototype'
      - '(newer|older) version of protoc|incompatible with your Protocol Buffer|error.*Protobuf C\+\+ gencode'
      - 'undefined symbol: _Z(T[VI])?NK?6google8protobuf'
      - '(requires|compiled against) version \S+ of the Protocol Buffer runtime'
      - 'No module named .?google\.protobuf|protobuf requires Python'
      - 'fatal error: google/protobuf/\S+ No such file'
  - cause: numpy
    explains: [build-env, no-controller, extension-not-built]
    match:
      - 'module .numpy(\.\w+)*. has no attribute|`np\.\w+` was removed in the NumPy'
      - 'A module that was compiled using NumPy 1\.x cannot be run|Numpy is not available'
      - 'Error: (numpy\._?core\.\w+ failed to import|_ARRAY_API not found|numpy\.\w+ (size changed|has the wrong size))'
      - 'module compiled against A[BP]I version \S+ but this version of numpy'
      - 'Cannot convert a symbolic (tf\.)?Tensor .* to a numpy array'
      - 'cannot import name \S+ from .numpy|No module named .?numpy\._?core'
      - 'Unable to convert function return value to a Python type! The signature was\s+\(\) -> handle'
      - 'Error: .*(needs|requires) NumPy \d'
  - cause: keras-3
    match:
      - 'Error: .*\bKeras 3\b|is not supported in Keras 3|current(ly installed)? version of Keras is Keras 3'
      - '.(Keras)?Variable. object has no attribute .(ref|_unique_id|_distribute_strategy|_in_graph_mode)\b'
      - 'module .keras\.(_tf_keras|src|api\.)\S* has no attribute'
      - 'No module named .(tf_keras|keras\.(src\.engine|api\._v2|__internal__))|Keras cannot be imported'
      - 'Argument\(s\) not recognized: \{.lr.|Could not interpret optimizer identifier: <horovod'
      - 'Error: .*unexpected keyword argument .experimental_run_tf_function'
    # That is where Keras 2 keeps its public names.
    unless: 'module .keras\.api\._v\d'
  - cause: keras-3
    weight: symptom
    if_seen: [keras]
    match:
      - 'module .keras\.backend. has no attribute .(get_value|set_value|get_session|variable|eval)\b'
      - 'object has no attribute .(_HAS_AGGREGATE_GRAD|_?compute_gradients)\b|.list. object is not callable'
      - 'ValueError: Argument\(s\) not recognized'
      - 'horovod/_keras/callbacks\.py(.*\n){1,4}.*(?P<at>AttributeError: .*has no attribute .lr\b)'

  # ---- The build's tools
  - cause: cmake-version
    match:
      - 'CMake [\d.]+(\.\.\.[\d.]+)? or higher is required|Compatibility with CMake < [\d.]+ has been removed'
      - 'Failed to install temporary CMake|CMake must be installed|Error: Cannot (find CMake|compile Gloo without CMake)'
      - '(No such file or directory|Permission denied): .(\S*/)?cmake\b|cmake\W*: (command )?not found'
      - '(command|execute) .cmake.( failed)?: No such file|No module named .cmake\b|CMake failed: .Errno 2'
      - 'CMake Error: Could not find CMAKE_ROOT|Unknown CMake command "(add_link_options|add_compile_(options|definitions)|target_link_\w+)'
      - 'Policy "?CMP\d+"? is not known to this version|CUDA_STANDARD is set to invalid value|(CUDA|CXX)17.*CMake does not know the compile flags'
  - cause: cmake-version
    weight: symptom
    if_seen: [build-failed]
    unless_seen: [installed]
    match:
      - 'Cannot find CMake, will skip'
      # Python 2 does not name the program that it could not start.
      - 'cmake_bin.*\n(.*\n){0,8}.*(?P<at>OSError: .Errno 2. No such file)'
  - cause: compiler-version
    remedy: Install a C++ compiler and make (`build-essential`, or `gcc-c++`), or point `CC` and `CXX` at one.
    match:
      - 'No CMAKE_(C|CXX)_COMPILER could be found|CMAKE_(C|CXX)_COMPILER not set'
      - '(error trying to exec|cannot execute) \W+cc1plus|unable to execute .\S*(gcc|g\+\+|cc).: No such'
  - cause: compiler-version
    match:
      - 'error: unrecognized command.line option \W+std=(c|gnu)\+\+|error: invalid value .(c|gnu)\+\+\w+. in'
      - 'error: unrecognized command.line option \W+(Wdate-time|fstack-protector-strong|fno-plt)'
      - 'Could not find compiler compatible with this|unsupported (GNU|clang) version'
      - '#error.*(too old version of|GCC \d+ or (higher|later)|[Cc]ompiler is too old|requires (GCC|gcc))'
      - 'requires the language dialect "CXX\d+"|(GCC|gcc|g\+\+)( version)? .*(must be at least|is too old)'
      - 'fatal error: \W*(optional|string_view|variant|filesystem|any|charconv|shared_mutex|codecvt)\W*( No such file| file not found)'
      # gcc 11 and 13 each stopped including headers by the way.
      - 'error: \W+(std::)?u?int(8|16|32|64|ptr)_t\W+(does not name a type|has not been declared|was not declared|in namespace|is not a member)'
      - 'error: \W+(runtime_error|numeric_limits|logic_error|out_of_range|invalid_argument)\W+is not a member of \W+std'
      - 'gloo/\S+ error: .*(std::array<.*incomplete type|incomplete type \W+.*std::array)'
      - '(std_function\.h|type_traits)\S* error: (parameter packs not expanded|identifier "__)'
  - cause: cxx-standard
    match:
      - '(#error|error:) .*(C\+\+ ?(14|17|20) (or later|to compile|is required|support|compatible compiler|required)|(need|requires?) (at least )?C\+\+ ?(14|17|20))'
      - '#error.*(C\+\+ versions less than|requires compiler and library support for the ISO C\+\+|at least a c\+\+\d+ compliant)'
      - 'error: \W+(std::)?(\w+_v|(enable_if|conditional|decay|void|invoke_result|remove_\w+|underlying_type|result_of|add_\w+)_t|optional|nullopt\w*|string_view|variant|monostate|any|byte|make_unique|(make_)?(index|integer)_sequence\w*|conjunction|disjunction|negation|in_place\w*|invoke\w*|apply|bool_constant|clamp|launder|span)\W+(is not a member of \W+std|in namespace \W+std|has not been declared)'
      - 'error: no (template|type|member) named .(\w+_[vt]|optional|string_view|variant|make_unique). in namespace .std'
      - '(error|note): .*only available (from C\+\+(14|17|20) onwards|with \W*std=)'
      - 'error: .*(is a C\+\+(14|17|20) extension|are a C\+\+(14|17|20) extension)'
  - cause: compiler-version
    weight: symptom
    match:
      - 'internal compiler error: [^K]|Unable to determine C\+\+ (compilation|link) flags'
      - 'third_party/\w*(gloo|flatbuffers|boost|eigen|lbfgs)\S*:\d+:(\d+:)? error: '
      - '/include/c\+\+/\S+(:\d+:\d+|\(\d+\)): error'
      - '(C|CXX|C\+\+) compiler.*\s+.*\s+.*is not able to compile a simple test'
  - cause: compiler-version
    weight: symptom
    unless_seen: [compiler-chosen]
    match: ['is not usable for this \w+ installation']

  # ---- MPI, NCCL and CUDA
  - cause: mpi-missing
    match:
      - 'error: \S*mpi\w+ -+show\w* failed|fatal error: \W*mpi\.h\W*( No such file| file not found)'
      - 'MPI is not installed, try changing|horovodrun convenience script (does not find|currently only supports)'
      - '(horovod|Horovod) does not find an installed (Open ?)?MPI|Was unable to run mpirun'
      - 'not found in output of mpirun --version|Unknown MPI implementation given|cannot load MPI library'
      - '\b(mpirun|mpiexec|mpicxx|mpicc|orted|orterun|prted|hydra_pmi_proxy)\W*: ((command )?not found|No such file)'
      - 'No such file or directory: .(\S*/)?(mpirun|mpiexec)\b|execvp error on file \S*(hydra|pmi_proxy)'
      - '\blib(mpi\w*|open-(pal|rte))\.so[.\d]*: cannot open shared|Library not loaded: \S*libmpi|cannot find -lmpi\b'
      - 'while loading shared libraries: lib(mpi|open-(pal|rte))'
      - 'error: \W+MPI_\w+\W+(was not declared|does not name a type)'
  - cause: mpi-missing
    match: ['Could NOT find MPI']
    # CMake prints a status line for an optional package, and an error for a required one.
    unless: &optional '-- Could (NOT|not) find'
  - cause: mpi-missing
    weight: hint
    if_seen: [build-failed]
    unless_seen: [installed]
    match: ['mpicxx -show failed']
  - cause: mpi-missing
    weight: symptom
    # Another MPI's launcher comes first on the path.
    match: ['(unrecognized argument|[Uu]nknown option:?) \W*allow-run-as-root']
  - cause: nccl-missing
    match:
      - 'Could NOT find NCCL|NCCL 2\.0 library or its later version was not found|Horovod requires NCCL 2\.0 or later'
      - 'Please specify correct NCCL location|HOROVOD_NCCL_HOME - path where|set to NOTFOUND.*\n.*\n.*(?P<at>(?i:nccl))'
      - 'fatal error: \W*nccl\.h\W*( No such file| file not found)|cannot find -lnccl|\blibnccl\.so[.\d]*: cannot open shared'
      - 'No rule to make target \S*libnccl|libnccl\S*: No such file|file \S*nccl\.h\W* cannot be read'
      - 'error: \W+nccl[A-Z]\w*\W+(was not declared|does not name a type|has not been declared)'
    unless: *optional
  - cause: cuda-mismatch
    match:
      - 'Could NOT find CUDA|CUDA library was not found|Could not find .?nvcc|Cannot find .nvcc|Specify CUDA_TOOLKIT_ROOT_DIR'
      - 'Please specify correct CUDA location|HOROVOD_CUDA_HOME - path where|CUDA_HOME environment variable is not set'
      - 'set to NOTFOUND.*\n.*\n.*(?P<at>(?i:cuda|cublas|cudnn))|Unknown CUDA Architecture Name|CUDA driver is a stub library'
      - 'No CMAKE_CUDA_COMPILER could be found|CMAKE_CUDA_(COMPILER not set|COMPILE_OBJECT|ARCHITECTURES must be)|Failed to (detect a default CUDA architecture|find nvcc)'
      - 'nvcc fatal +: |\bnvcc: (command )?not found|ptxas.*(fatal|error) +: .*(sm_\d+|Unsupported \.version)'
      - 'fatal error: \W*(cuda\w*|cublas\w*|cusparse|cusolver\w*|driver_types|crt/\w+|nv/target|thrust/\w+)(\.h)?\W*( No such file| file not found)'
      - 'cannot find -l(cudart\w*|cudadevrt|cuda)\b|GPU support was requested,? but this \w+'
      - '(?m)(^\W*|(Error|libraries|what\(\)|>): *)(\S+/)?lib(cuda|cudart|cublas\w*|cudnn\w*|cusolver|cusparse\w*|cufft|curand|cupti|nvrtc|nvToolsExt|nvJitLink)\.so[.\d]*: cannot open shared'
      - 'CUDA driver version is insufficient|NVIDIA driver on your system is too old|Driver/library version mismatch'
      - 'no kernel image is available|invalid device function|unsupported toolchain|device kernel image is invalid|CUDA_ERROR_(NO_BINARY_FOR_GPU|INVALID_PTX|UNSUPPORTED_PTX_VERSION)'
      - 'unsupported display driver / cuda driver combination|forward compatibility was attempted on non supported'
      - 'detected CUDA version .* mismatches|compiled with different CUDA (major )?versions|Loaded runtime CuDNN library: .* but source was compiled'
      - 'cuDNN version (mismatch|incompatibility)|unsatisfied condition: cuda>=|Torch not compiled with CUDA enabled'
      - '(undefined symbol: |undefined reference to .)_*(cuda[A-Z]|nvJitLink|cublas[A-Z])'
    unless: '-- Could (NOT|not) find|failed call to cuInit'
  - cause: cuda-mismatch
    weight: hint
    warning: true
    if_seen: [run-failed]
    match:
      - 'kernel version \S+ does not match DSO version|is not compatible with the current PyTorch installation'
      - 'NVIDIA driver on your system is too old|CUDA driver version is insufficient'
      - 'cuInit: .*(STUB_LIBRARY|DRIVER_MISMATCH|COMPAT_NOT_SUPPORTED|\((34|35|803|804)\))'
  - cause: cuda-mismatch
    weight: symptom
    match:
      - 'nccl\w+ failed: unhandled cuda error|Error: +Found no NVIDIA driver|NCCL WARN Failed to open libnvidia-ml'
      - 'Compiling the CUDA compiler identification source file|CMakeTestCUDACompiler\.cmake:\d+'

  # ---- The frameworks, at build time
  - cause: setup-py
    weight: symptom
    match: ['Horovod.s setup\.py fails']
  - cause: source-error
    if_seen: [checkout]
    # What a missing #include looks like, also in a framework's adapter.
    match: [':\d+: error: .*(not declared in this scope|has not been declared|does not name a (template )?type|incomplete type|is not a member of \W+(std|horovod|gloo)\b)']
  - cause: source-error
    weight: symptom
    if_seen: [checkout]
    match: ['\S+:\d+:\d+: (fatal )?error: |multiple definition of ']
  - cause: framework-api
    match:
      - 'fatal error: \W*(THC?/|ATen/|c10/|torch/|caffe2/|tensorflow/|third_party/|xla/|tsl/|absl/|unsupported/Eigen|mxnet/|mshadow/|dmlc/|nnvm/|dlpack/|mkldnn|dnnl|oneapi/dnnl|llvm/|mlir/|highwayhash/)\S*( No such file| file not found)'
      - 'horovod/(torch|tensorflow|mxnet)/\w+\.(cc|h):\d+:(\d+:)? (fatal )?error: '
      - 'MXNet was found with \S+ support but \w+ header files are missing'
      - 'Your (TensorFlow|PyTorch|MXNet) version .*is outdated|torch\.utils\.ffi is deprecated'
      - 'Could NOT find (Tensorflow|Pytorch|Mxnet): Found unsuitable version "\d'
      - 'Optimizer has to be an instance of|Provided optimizer doesn.t inherit from either legacy'
    unless: '-- Could NOT find|MPI_\w+|const void\*\W+to \W+void\*|Python\.h|pyconfig\.h'
  - cause: framework-api
    weight: symptom
    match:
      - 'AttributeError: module .(tensorflow|torch|mxnet|keras|pytorch_lightning)[\w.]*. has no attribute'
      - 'cannot import name \S+ from .(tensorflow|torch|mxnet|keras|pytorch_lightning|pyspark)\b'
      - 'No module named .?(tensorflow|torch|mxnet|keras|pytorch_lightning)\.\w'
      - 'horovod/_?(torch|tensorflow|keras|mxnet)/\S+", line .*\n(.*\n){0,2}.*(?P<at>AttributeError: .\w+. object has no attribute|TypeError: .*(unexpected keyword argument|positional argument))'
    unless: 'NoneType'
  - cause: compiler-version
    weight: hint
    unless_seen: [old-standard]
    match: ['/(torch|tensorflow\w*|mxnet)/include/\S+:\d+:(\d+:)? error: ']
  - cause: build-env
    match:
      - 'Could NOT find (Tensorflow|Pytorch|Mxnet)|error: import (tensorflow|torch|mxnet) failed, is it installed'
      - 'No module named .?(packaging|distutils|setuptools|pkg_resources|wheel|cffi|imp)\b'
      - 'cannot import name .packaging. from .pkg_resources|module .(distutils|setuptools)\S* has no attribute|error: invalid command .bdist_wheel'
      - 'error in horovod setup command|Cannot import .setuptools\.build_meta|canonicalize_version\(\) got an unexpected'
    unless: *optional
  - cause: build-env
    remedy: Install Python's headers (`python3-dev` or `python3-devel`) for the interpreter that builds.
    match: ['fatal error: \W*(Python|pyconfig)\.h\W*( No such file| file not found)']
  - cause: build-env
    weight: symptom
    match:
      - '/(setuptools|pkg_resources)\S*", line .*\n.*\n.*(?P<at>\b(Attribute|Import|ModuleNotFound|Type)Error: )'
  - cause: build-env
    weight: hint
    if_seen: [build-failed]
    # A build goes on without a framework that it was not told to need.
    unless_seen: [installed, build-error]
    match:
      - 'import (tensorflow|torch|mxnet) failed, is it installed|-- Could NOT find (Tensorflow|Pytorch|Mxnet)'
      - 'No module named .?(tensorflow|torch|mxnet)\b'

  # ---- Running
  - cause: mpi-as-root
    match: ['has detected an attempt to run as root|Running as root is .strongly. discouraged|You can override this protection by adding']
  - cause: slots
    match:
      - 'not enough slots available|Either request fewer (slots|procs)|All nodes which are allocated for this job are already filled'
      - 'Requested more processes \(\d+\) than there are available slots|More processors requested than permitted'
      - 'should not be larger than total available slots|Not enough slots on the hosts|slot count for host .* is greater'
      - 'Timed out waiting for (Spark tasks to start|(the )?minimum number of (slots|hosts))'
      - 'Please check that you have enough resources to run|Placement group creation timed out'
      - 'BarrierJobSlotsNumberCheckFailed|barrier stage that requires more slots'
      - 'request was made to bind to that would result in binding more|requested more processes than the ppr'
      - 'listed an invalid (GPU|Device) id|Duplicate GPU detected'
  - cause: slots
    weight: symptom
    match:
      - 'invalid device ordinal'
      - 'gpus\[hvd\.local_rank\(\)\].*\n(.*\n)?.*(?P<at>IndexError: list index out of range)'
  - cause: slots
    weight: symptom
    unless_seen: [spark-ran]
    match: ['Initial job has not accepted any resources']
  - cause: shm
    match:
      - 'Error while creating shared memory segment|failed to extend /dev/shm|NCCL WARN .*(posix_fallocate failed|Unable to allocate shared memory)'
      - 'Unexpected bus error encountered in worker|insufficient shared memory|out of shared memory|[Uu]nable to (write to file|allocate shared memory).*(</torch_|\(shm\))'
      - '/dev/shm\S*.*No space left on device|No space left on device.*/dev/shm'
      - 'not enough space for \S*(/dev/shm|vader_segment|sm_segment|shared_mem)|Not enough memory to write total of \d+ bytes'
  - cause: shm
    weight: symptom
    match:
      - 'Bus error( \(core dumped\)| \(7\)|\)|\.|\s*\n)|exit with status code (135|-7)\b|\bSIGBUS\b'
      - 'ncclCommInitRank failed: unhandled system error'
  - cause: hostname
    match:
      - 'Unable to find address for: |Unable to resolve hostname to a \(local\) address.*\n.*Error'
      - 'gethostname\(\).*\n(.*\n){0,4}.*(?P<at>gaierror)|gethostbyname failed, |MPID_nem_tcp_\w+.*gethostbyname'
    # The same words, about a network interface that does not exist.
    unless: 'ifa != nullptr'
  - cause: hostname
    weight: symptom
    match: ['horovod/run\w*/.*\n(.*\n){0,6}.*(?P<at>socket\.gaierror)']
  - cause: reduce-op
    match: ['[Uu]nrecognized .?reduce_op|Error: .*([Uu]nsupported|[Uu]nknown|[Ii]nvalid) (reduc(e|tion)[ _]?op|.*ReduceOp\.)']
  - cause: oom-killed
    match:
      - 'Killed signal terminated program|internal compiler error: Killed|virtual memory exhausted|cc1plus: out of memory'
      - '[Oo]ut of memory: Kill|oom[-_]kill(er| event|:)|(Reason|reason|[Ss]tatus)\W+OOMKilled|OOMKilled"?: true|\d +OOMKilled'
      - 'killed by YARN for exceeding|running beyond (physical|virtual) memory|Exceeded job memory limit|task \d+: Out Of Memory'
      - 'killed due to (the node running low on memory|memory pressure)'
  - cause: oom-killed
    weight: symptom
    match:
      - '(?i:exit(ed)?( with)?( status)?( code)?|error code|non-zero code|return ?code)[ :=]+(137|-9)\b|\] Error 137'
      - 'signal:? 9 \(Killed|Killed \(signal 9\)|SIGNAL: 9\b|killed by (signal:? (Killed|9\b|SIGKILL)|SIGKILL)|died with <Signals\.SIGKILL'
      - '(?m)(^|>:|\d +|: )Killed( {2,}\S.*|: 9)?$'
  - cause: segfault
    weight: symptom
    match:
      - 'Segmentation fault|Caught signal 11|[Ss]ignal:? 11\b|SIGNAL: 11\b|Address not mapped \(1\)'
      - '\bSIGSEGV( \(| received|:|\)|\.|,)|(signal|by|with|of) SIGSEGV|segfault at [0-9a-f]'
      - '(?i:exit(ed)?( with)?( status)?( code)?|error code|non-zero code|return ?code)[ :=]+(139|-11)\b'
  - cause: stall
    weight: symptom
    warning: true
    match:
      - 'tensors were submitted to be reduced|broadcasted by subset of ranks|are waiting for remainder of ranks'
      - 'is stalled for longer than|(Stalled (ops|ranks)|Missing ranks):|\[(missing|ready) ranks: \d'
      - 'Timed out waiting \d+ms for (recv|send) operation|Watchdog caught collective operation timeout'
  - cause: stall
    weight: hint
    # With no other error, one rank left early while the rest were in a collective.
    unless_seen: [run-error]
    match: ['Horovod has been shut down']
  - cause: cxx-abi
    weight: symptom
    # Two copies of Gloo read each other's strings, and abort while Horovod starts.
    unless_seen: [trained]
    match: ['instance of .std::(bad_alloc|length_error)|(MemoryError|what\(\)): +std::bad_alloc']
  - cause: oom-killed
    weight: hint
    if_seen: [trained]
    match: ['instance of .std::bad_alloc|Error: .*(Cannot|can.t) allocate memory']

  # ---- Errors with no known cause, for the first error that a failed step shows
  - match:
      - '\S+:\d+:(\d+:)? (fatal )?error: |\S+\(\d+\): error: |\b(ld|cc1plus|collect2|g\+\+|c\+\+|gcc): (fatal )?(error: |cannot )'
      - 'CMake Error at .*:\n(\s*\n)?.*(?P<at>\w)|CMake Error: '
      - '\b([a-z_]\w*\.)*([A-Z]\w*)?(Error|Exception): \S|what\(\): +\S|Fatal Python error: '
      - 'No solution found when resolving|Hash mismatch for|No space left on device|: (command )?not found\n'
      - 'ERROR: (No matching distribution|Could not (find|install)|Cannot install|THESE PACKAGES)|\bE: (Unable|Failed|Package)'
    # Horovod's build tries each framework in turn, and the last two only say that a child failed.
    unless: 'No module named .?(tensorflow|torch|mxnet)\W*$|CalledProcessError|Horovod detected that|stdlib=libc\+\+'
  - weight: hint
    match: ['(?i)\b(error|fatal)(\[\w+\])?: \S|\bFAILED \S|\b\w+Error\b|make(\[\d+\])?: \*\*\*|× \S']
