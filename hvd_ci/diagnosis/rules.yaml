# What tools print, and what it means. docs/how-to/extend.md explains the keys.
# Patterns are RE2 over bytes, unanchored. `\W+` stands for a quote, which gcc may curl.
# Where two rules of one weight match one line, the earlier rule wins.

# Lines that are never evidence, whatever else they hold.
ignore:
  - '::\S.* (PASSED|SKIPPED|XFAIL|XPASS)\b|\b(PASSED|SKIPPED|XFAIL|XPASS) .*\.py:|\) \.\.\. (ok|skipped)'
  - '^>?\s*(raise \w+\(|assert |self\.assert|with (pytest\.raises|self\.assert)|echo |print\()'
  - 'Could not load dynamic library|Couldn.t open CUDA library|NCCL INFO|\(ignored\)'
  # DeepSpeed tries at each start whether it can link to this library.
  - 'libcufile\.so: undefined reference'

# Lines that count only for a rule with `warning: true`.
warning: '\b([A-Z]\w+)?Warning: |\bwarning: |\bWARNING:tensorflow|: [IW] (tensorflow|external)/'

# Facts about the whole log, for `if_seen` and `unless_seen`.
signs:
  build-failed:
    match:
      - 'Failed (building wheel|to build)|CMake Error|make(\[\d+\])?: \*\*\*|error: command .*failed'
      - 'setup\.py.*(\.\.\. error|status .error)|subprocess-exited-with-error|errored out with exit'
      - 'plugins were built|failed with error code|returned a non-zero code|did not complete successfully'
      - 'did not run successfully|metadata-generation-failed|Getting requirements to build .*(\.\.\. error|status .error)'
      - 'Error (compiling objects for|building) extension|ninja: build stopped|[Bb]ackend (subprocess exited|returned an error|failed)'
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
  killed-on-purpose:
    match:
      - 'TimeoutExpired|timed out after [\d.]+ s(econds)?\b|DUE TO TIME LIMIT|[Tt]ime limit (exceeded|reached)'
      - '\btimeout( -[sk]| --signal| --kill-after|: sending signal)|\bp?kill(all)? -(9|(s )?(SIG)?KILL)\b|\w\.kill(pg)?\('
  kernel-killed: {match: ['the kernel killed a process of this machine for lack of memory']}
  # No line shows it: the caller says that the log is a suite's.
  suite: {match: []}
  keras: {match: ['[Kk]eras']}
  # Its name, or words that only it prints. Without this sign no finding speaks of Horovod.
  horovod:
    match:
      - '(?i:horovod)|\bhvd\.\w|\bmpi_lib|Available (Frameworks|Controllers):|compatible_gloo'
      - '(Gloo|MPI) support (has|is required)|One of Gloo or MPI|Could NOT find (Tensorflow|Pytorch|Mxnet)'
      - 'Framework \w+ installed with|tensors were submitted to be|ssh not successful for|MXNet was found with'
  # Work got done, so a warning before it did no harm.
  went-on:
    match:
      - 'Epoch[ :]+\[?\d|\bloss\W{1,3}\d|\bLoss: \d|Iter #\d|[Ii]mg/sec|\b\d+ passed|100%\|'
      - 'Successfully (installed|built) |Created wheel for|Finished processing dependencies'
  git-remote: {match: ['Could not read from remote repository|\bgit@\S+: Permission']}
  other-hosts:
    match:
      - 'pyspark/worker\.py|\bRay(Task|Actor)Error|Failed to unpickle'
      - 'task function was not successful|Remote host found|\bpdsh@|\[proxy:\d+:[1-9]'
      - ' --?(H|hosts?)[ =][\w.:-]+,\w| --?(hostfile|machinefile)[ =]'
  task-failed: {match: ['task function was not successful|horovod[/.]\w+[/.](task_fn|run_task|task.\w+_exec_fn)']}
  setting-up: {match: ['setup\.py", line \d+, in <module>|in (run_setup|get_requires_for_build_\w+)\b']}
  no-executable: {match: ['unable to (find the specified|launch the specified application)|could not (access|find)']}
  bad-program: {match: ['Exec format error']}

# An installer names the package that it could not build, often long after the compiler's error.
endings:
  - 'Failed (building (wheel|editable) for|to build [\w`])|Building (wheel|editable) for \S+ .*did not run'
  - 'Running setup\.py (install|develop) for \S+ (\.\.\. error|did not run)'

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
  - cause: cuda-mismatch
    unless_seen: [horovod]
    # A CUDA build of a package, beside a torch that has no CUDA.
    match: ['\blib(c10|torch)_cuda\.so: cannot open shared']
  - cause: stale-build
    match:
      - 'Couldn\W+t load custom C\+\+ ops|operator \w+::\w+ does not exist|No such operator torch\w+::'
      - '(Error|Exception): .*((PyTorch|torch) version mismatch|(compiled|built) (with|against|for) (a different version of )?(PyTorch|torch)\b.* (but|while|you have))'
      - 'Expected PyTorch version \S+ but found|version of (PyTorch|torch) (that )?.* was (compiled|built) (with|against)'
      - 'Python version mismatch: module was compiled for'
    unless: 'CUDA version|Cuda'
  - cause: stale-build
    weight: hint
    warning: true
    unless_seen: [went-on]
    match: &built-for
      - 'can\W+t load C\+\+/CUDA extensions|PyTorch \S+ with CUDA \w+ \(you have'
      - 'Skipping import of cpp extensions due to incompatible torch'
  - cause: stale-build
    weight: hint
    warning: true
    if_seen: [run-failed]
    match: *built-for
  - cause: stale-build
    weight: hint
    # Windows does not say which library is missing.
    match: ['DLL load failed while importing (_C|_ext|\w+_cuda)\b|\[WinError 126\]']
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
      # Many releases of torch have these functions, so only their kind of string can be wrong.
      - 'undefined symbol: _ZN3c10(5ErrorC\dENS_14SourceLocationESs|6detail\d+torch(Check|InternalAssert)Fail\w*Ss)'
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
    match:
      - 'specified procedure could not be found|\[WinError 127\]|procedure entry point .* could not be located'
      - 'symbol \S+,? version \S+ not defined in file|Error relocating \S+ \S+ symbol not found'
      - 'dynamic module does not define (module export|init) function'
  - cause: undefined-symbol
    weight: hint
    warning: true
    unless_seen: [went-on]
    match: ['Disabling its usage.*(undefined symbol|Symbol not found)|Failed to import from \S+ with .*undefined symbol']
  - cause: undefined-symbol
    weight: symptom
    if_seen: [build-failed]
    match: ['undefined reference to .\w|unresolved external symbol']
    # DeepSpeed and mpi4py try what the system has by linking small programs.
    unless: '\b(test|_configtest)\.[co]\b'
  - cause: stale-build
    weight: hint
    match: ['\.so: undefined symbol: _Z(T[VIS])?(NK?(10tensorflow|3tsl|3c10|2at|5torch|6caffe2|5mxnet)|\d+MX)']
  - cause: compiler-version
    remedy: >-
      The libstdc++ that is loaded is older than the compiler's. Put the compiler's own on
      `LD_LIBRARY_PATH` (in conda, update `libstdcxx-ng`), or compile with an older compiler.
    explains: [no-controller, build-env]
    match: ['version \W*(GLIBCXX|CXXABI)_[\d.]+\W* not found']
  - cause: compiler-version
    remedy: >-
      The wheel was built on a system with a newer C library. Compile it on this machine, take an
      older release of it, or use a newer system.
    match: ['version \W*GLIBC_[\d.]+\W* not found']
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
  - cause: extension-not-built
    # Its absence is what a failed compilation leaves behind, so the compiler's error goes first.
    weight: symptom
    match:
      # The names that compiled modules are given.
      - 'No module named .?([\w.]+\.(_C\w*|_ext\w*|_\w+_C|\w+_(cuda|cpu|ext|op)|_\w*(extensions?|ops))|\w+_(cuda|CUDA|C|ext|extensions?|cuda_\w+))\W*(\s|$)'
      - 'No module named .?(fused_\w+|dropout_layer_norm|rotary_emb|transformer_engine_\w+|mpi4py\.MPI|MultiScaleDeformableAttention)\b'
      - 'cannot import name .?(_C|_ext|\w+_(cuda|ext))\b|cannot import name .?MPI\W+from .mpi4py|name ._C. is not defined'
      - '(Error|Exception): .*([Nn]ot (been )?(compiled|built)|wasn.t buil[dt]) with (GPU|CUDA|cuda) support'
      - 'implementation for device \S+ not found|Could not find module ._\w+_(cpu|cuda)|Could not run .\w+::\w+. with arguments from the .CUDA. backend'
      - '_OpNamespace\W+(_\w*C\w*|torch_\w+|torchvision)\W+object has no attribute|torch_extensions/\S+\.so: cannot open shared'
      - '(Error|Exception): .*(--(cpp|cuda)_ext|requires? (the )?(cuda|CUDA|C\+\+) extensions?|[Ee]xtension .*(is|was) not (built|compiled|installed))'
      - '(?i:error): .*([Kk]ernels?|\b[Oo]ps?|[Ee]xtensions?|[Oo]perators?) .*\bnot (been )?(installed|compiled|built)\b'
      - 'Could not find shared object file for|so_path = next\(.*\n(.*\n)?.*(?P<at>StopIteration)|.NoneType. object has no attribute .origin\b'
    unless: 'Extension horovod|aten::|quantized::|No module named .?(torch|tensorflow|mxnet|numpy|pandas|scipy)\.|[Ff]all(ing)? ?back|Skipping|WARNING|Original ImportError'
  - cause: extension-not-built
    weight: hint
    remedy: >-
      An extension of $package is compiled at its first use, and that failed. The compiler's error
      stands earlier in the log. Most often the CUDA toolkit is missing, or is not the framework's
      version (`torch.version.cuda`).
    match: ['object has no attribute .ds_opt_\w+']
  - cause: extension-not-built
    weight: hint
    warning: true
    unless_seen: [went-on]
    match:
      - 'was installed without --c(pp|uda)_ext|Failed to load custom C\+\+ ops|Failed to import from \S+ with ModuleNotFound'
      - 'wasn.t buil[dt] with CUDA support|Need to compile C\+\+ extensions|Failed to load \S+ (binaries|extension)\b'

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

  # ---- A checkout's third-party code
  - cause: submodules-missing
    match:
      - 'does not contain a CMakeLists\.txt file|(third_?party|3rdparty|extern\w*)/\S+ does not (appear to contain|exist)'
      - '(add_subdirectory given source|file (COPY|INSTALL) cannot find)\s+"\S*(third.?party|3rdparty|extern)'
      - 'Cannot specify (compile \w+|include directories) for target "\w*gloo"|file failed to open for reading.*\s+\S*third_party/'
      - '(error|file): \W*(cutlass|cute|cudnn_frontend|parallel_hashmap|glm)[/.]\S*( No such file| file not found)'
      - '(Error|Exception|[Ee]rror): .*([Ss]ubmodules? .*(not (found|init|checked)|missing|empty)|git submodule (update|init))'
      - '(Did you (run|forget)|[Pp]lease run|[Ff]orgot to|Try running).{0,20}git submodule|Could not find any of .*CMakeLists\.txt'
      - '(No such file or directory:|No rule to make target|Cannot find source file:)\s+\S*(third_party|3rdparty)/'
      - 'is missing, please use source distribution or git clone'
      - 'into submodule path \S+ failed|Failed to (clone \S+ a second time|recurse into submodule)|Unable to (checkout|fetch|find current) .*in submodule path'
    unless: 'site-packages/'
  - cause: submodules-missing
    if_seen: [horovod]
    match:
      - '(fatal error|include file): \W*(boost/|flatbuffers/|gloo/|Eigen/|LBFGS|HTTPRequest)\S*( No such file| file not found)'
      - '(?m)(^|[ :])(?P<at>\S*/(TF_)?FLATBUFFERS_INCLUDE_PATH)\s+.*used as include'
  - cause: submodules-missing
    weight: hint
    # Projects mostly keep these libraries as submodules, but a system can have them too.
    match:
      - '(fatal error|include file): \W*(catch2?|gtest|pybind11|fmt|spdlog|nlohmann|json|tinyexr|stb_image|ck|ck_tile)[/.]\S*( No such file| file not found)'
  - cause: libuv-missing
    match:
      - 'None of the required .libuv|Unable to find (static libuv|headers of libuv|uv\.dll)|No package .libuv. found|Package .?libuv\S* .*not found'
      - '(fatal error|include file): \W*uv\.h\W*( No such file| file not found)|(cannot find|library not found for) -luv|library .uv. not found'
      - 'Library not loaded: \S*libuv|\blibuv\.so[.\d]*: cannot open shared|libuv\w*_(LIBRARY|INCLUDE\w*)-NOTFOUND'
      - 'Dependencies\.cmake:\d+ \(pkg_search_module\)|Could NOT find (?i:(lib)?uv)\b|\blibuv (is )?not found|PyTorch was buil[dt] without libuv'
    unless: '-- Could (NOT|not) find'
  - cause: libuv-missing
    weight: hint
    if_seen: [build-failed]
    unless_seen: [installed]
    match: ['Checking for one of the modules .libuv.*\n.*CMake Error']

  # ---- The build's tools
  - cause: cmake-version
    match:
      - 'CMake [\d.]+(\.\.\.[\d.]+)? or higher is required|Compatibility with CMake < [\d.]+ has been removed'
      - 'Failed to install temporary CMake|CMake must be installed|Error: Cannot (find CMake|compile Gloo without CMake)'
      - '(No such file or directory|Permission denied): .(\S*/)?cmake\b|cmake\W*: (command )?not found'
      - '(command|execute) .cmake.( failed)?: No such file|No module named .cmake\b|CMake failed: .Errno 2'
      - 'CMake Error: Could not find CMAKE_ROOT|Unknown CMake command "(add_link_options|add_compile_(options|definitions)|target_link_\w+)'
      # These modules come with CMake itself, from some release on.
      - 'By not providing "Find(Python[23]?|CUDAToolkit)\.cmake"|include could not find (load|requested) file:\s+(FetchContent|FindPython)'
      - 'Policy "?CMP\d+"? is not known to this version|CUDA_STANDARD is set to invalid value|(CUDA|CXX)17.*CMake does not know the compile flags'
  - cause: cmake-version
    weight: symptom
    if_seen: [build-failed]
    unless_seen: [installed]
    match:
      - 'Cannot find CMake, will skip|Could not find a recent CMake to build'
      # Python 2 does not name the program that it could not start.
      - 'cmake_bin.*\n(.*\n){0,8}.*(?P<at>OSError: .Errno 2. No such file)'
  - cause: compiler-version
    remedy: Install a C++ compiler and make (`build-essential`, or `gcc-c++`), or point `CC` and `CXX` at one.
    match:
      - 'No CMAKE_(C|CXX)_COMPILER could be found|CMAKE_(C|CXX)_COMPILER not set'
      - '(error trying to exec|cannot execute) \W+cc1plus|unable to execute .\S*(gcc|g\+\+|cc).: No such'
      - 'command .\S*(gcc|g\+\+|c\+\+|[-/]cc|clang|cl\.exe). failed: (No such file|None)|No such file or directory: .(\S*[/-])?(gcc|[gc]\+\+)\W'
      - '[ /-](gcc|[gc]\+\+|cc): (command )?not found|Command \W+(which|where)\W+(c\+\+|g\+\+|cl)\W+returned non-zero'
      - 'wrapper compiler was unable to find the specified compiler|Microsoft Visual C\+\+ [\d.]+ (or greater )?is required'
      - '(fatal error|include file): \W*(features|stdio|stdlib|limits|assert|sys/\w+|bits/[\w+-]+)\.h\W*( No such file| file not found)|cannot find (crt[1in]\.o|-lstdc\+\+)'
      - 'No supported \S+ host compiler found|Host compiler targets unsupported OS'
      - 'Failed to find C compiler|Cannot find compiler .cl\.exe|[Cc]ould not find compiler set in environment'
  - cause: compiler-version
    match:
      - 'error: unrecognized command.line option \W+std=(c|gnu)\+\+|error: invalid value .(c|gnu)\+\+\w+. in'
      - 'error: unrecognized command.line option \W+(Wdate-time|fstack-protector-strong|fno-plt)'
      - 'Could not find compiler compatible with this|unsupported (GNU|clang) version'
      - '#error.*(too old version of|GCC \d+ or (higher|later)|[Cc]ompiler is too old|requires (GCC|gcc))'
      - 'requires the language dialect "CXX\d+"|(GCC|gcc|g\+\+)( version)? .*(must be at least|is too old)'
      - '(fatal error|include file): \W*(optional|string_view|variant|filesystem|any|charconv|shared_mutex|codecvt|span|concepts|unordered_(map|set)|atomic|array|mutex|thread|chrono|tuple|random|cstdint|type_traits|initializer_list)\W*( No such file| file not found)'
      # gcc 11 and 13 each stopped including headers by the way.
      - 'error: \W+(std::)?u?int(8|16|32|64|ptr)_t\W+(does not name a type|has not been declared|was not declared|in namespace|is not a member)'
      - 'error: \W+(runtime_error|numeric_limits|logic_error|out_of_range|invalid_argument)\W+is not a member of \W+std'
      - 'gloo/\S+ error: .*(std::array<.*incomplete type|incomplete type \W+.*std::array)'
      - '(std_function\.h|type_traits)\S* error: identifier "__|error: parameter packs not expanded'
      - 'is (greater|less) than the (maximum|minimum) required version by CUDA|unsupported Microsoft Visual Studio version'
      - 'error: identifier "(_Float(32|64|128)x?|__builtin_\w+)" is undefined|Unexpected compiler version, expected'
      - 'error: unrecognized command.line option \W+(m(avx|amx|arch)|fno-canonical|fcf-prot)|error: bad value .* for \W*march'
      - 'clang: error: unsupported option .-fopenmp|Error: .*(requires|needs?) (GCC|gcc|g\+\+) ?(>=|version|\d)'
  - cause: compiler-version
    weight: hint
    warning: true
    if_seen: [build-failed]
    match: ['Your compiler \(.* \d.*\) may be ABI-incompatible|Error checking compiler version for \S+ .(WinError|Errno) 2\b']
  - cause: cxx-standard
    match:
      - '(#error|error:) .*(C\+\+ ?(14|17|20) (or later|to compile|is required|support|compatible compiler|required)|(need|requires?) (at least )?C\+\+ ?(14|17|20))'
      - '#error.*(C\+\+ versions less than|requires compiler and library support for the ISO C\+\+|at least a c\+\+\d+ compliant)'
      - 'error: \W+(std::)?(\w+_v|(enable_if|conditional|decay|void|invoke_result|remove_\w+|underlying_type|result_of|add_\w+)_t|optional|nullopt\w*|string_view|variant|monostate|any|byte|make_unique|(make_)?(index|integer)_sequence\w*|conjunction|disjunction|negation|in_place\w*|invoke\w*|apply|bool_constant|clamp|launder|span)\W+(is not a member of \W+std|in namespace \W+std|has not been declared)'
      - 'error: no (template|type|member) named .(\w+_[vt]|optional|string_view|variant|make_unique). in namespace .std'
      - '(error|note): .*only available (from C\+\+(14|17|20) onwards|with \W*std=)'
      - 'error: .*(is a C\+\+(14|17|20) extension|are a C\+\+(14|17|20) extension)'
      - 'error: namespace "std" has no member "(\w+_[vt]|optional|nullopt|string_view|variant|make_unique)"'
      - 'error C\d+: .*(requires|at least) .*/std:c\+\+|error C1189: #error: .*C\+\+ ?(14|17|20)'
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
      - 'error: \S*mpi\w+ -+show\w* failed|(fatal error|include file): \W*mpi\.h\W*( No such file| file not found)'
      - 'MPI is not installed, try changing|horovodrun convenience script (does not find|currently only supports)'
      - '(horovod|Horovod) does not find an installed (Open ?)?MPI|cannot load MPI library'
      - 'Distributed package doesn.t have MPI built in|(command|execute) .\S*mpi(cc|cxx|c\+\+).( failed)?: No such'
      - 'Error: .*\b(mpicc|mpicxx|MPI (compiler|installation|library))\W* (was |is )?not found'
      - '\b(mpirun|mpiexec|mpicxx|mpicc|orted|orterun|prted|hydra_pmi_proxy)\W*: ((command )?not found|No such file)'
      - 'No such file or directory: .(\S*/)?(mpirun|mpiexec)\b|execvp error on file \S*(hydra|pmi_proxy)'
      - '\blib(mpi\w*|open-(pal|rte))\.so[.\d]*: [Cc]annot open shared|Library not loaded: \S*libmpi|cannot find -lmpi\b'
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
    explains: [undefined-symbol]
    match:
      - 'Cannot (compile|link) MPI programs|Was unable to run mpirun'
      - 'DLL load failed while importing MPI\b|import MPI\s*\n.*(?P<at>ImportError: (DLL load failed|lib\S+ cannot open shared))'
  - cause: nccl-missing
    match:
      - 'Could NOT find NCCL|NCCL 2\.0 library or its later version was not found|Horovod requires NCCL 2\.0 or later'
      - 'Please specify correct NCCL location|HOROVOD_NCCL_HOME - path where|set to NOTFOUND.*\n.*\n.*(?P<at>(?i:nccl))'
      - '(fatal error|include file): \W*nccl\.h\W*( No such file| file not found)|cannot find -lnccl|\blibnccl\.so[.\d]*: cannot open shared'
      - 'No rule to make target \S*libnccl|libnccl\S*: No such file|file \S*nccl\.h\W* cannot be read'
      - 'error: \W+nccl[A-Z]\w*\W+(was not declared|does not name a type|has not been declared)'
    unless: *optional
  - cause: nccl-missing
    match: ['Distributed package doesn.t have NCCL built in|Error: .*(Cannot|Could not|Unable to) (find|locate) (lib)?(NCCL|nccl)']
  - cause: cuda-mismatch
    match:
      - 'Could NOT find CUDA|CUDA library was not found|Could not find .?nvcc|Cannot find .nvcc|Specify CUDA_TOOLKIT_ROOT_DIR'
      - 'Please specify correct CUDA location|HOROVOD_CUDA_HOME - path where|CUDA_HOME environment variable is not set'
      - 'set to NOTFOUND.*\n.*\n.*(?P<at>(?i:cuda|cublas|cudnn))|Unknown CUDA Architecture Name|CUDA driver is a stub library'
      - 'No CMAKE_CUDA_COMPILER could be found|CMAKE_CUDA_(COMPILER not set|COMPILE_OBJECT|ARCHITECTURES must be)|Failed to (detect a default CUDA architecture|find nvcc)'
      - 'nvcc fatal +: |\bnvcc: (command )?not found|ptxas.*(fatal|error) +: .*(sm_\d+|Unsupported \.version)'
      - '(fatal error|include file): \W*(cuda\w*|cublas\w*|cusparse|cusolver\w*|driver_types|crt/\w+|nv/target|thrust/\w+)(\.h)?\W*( No such file| file not found)'
      - 'cannot find -l(cudart\w*|cudadevrt|cuda)\b|GPU support was requested,? but this \w+'
      - '(?m)(^\W*|(Error|libraries|what\(\)|>): *)(\S+/)?lib(cuda|cudart|cublas\w*|cudnn\w*|cusolver|cusparse\w*|cufft|curand|cupti|nvrtc|nvToolsExt|nvJitLink)\.so[.\d]*: cannot open shared'
      - 'CUDA driver version is insufficient|NVIDIA driver on your system is too old|Driver/library version mismatch'
      - 'no kernel image is available|invalid device function|unsupported toolchain|device kernel image is invalid|CUDA_ERROR_(NO_BINARY_FOR_GPU|INVALID_PTX|UNSUPPORTED_PTX_VERSION)'
      - 'unsupported display driver / cuda driver combination|forward compatibility was attempted on non supported'
      - 'detected CUDA version .* mismatches|compiled with different CUDA (major )?versions|Loaded runtime CuDNN library: .* but source was compiled'
      - 'cuDNN version (mismatch|incompatibility)|unsatisfied condition: cuda>=|Torch not compiled with CUDA enabled'
      - '(undefined symbol: |undefined reference to .)_*(cuda[A-Z]|nvJitLink|cublas[A-Z])'
      - 'CUDA_HOME (does not exist|is not set|not set)|\b(CUDAMismatch|MissingCUDA)Exception: |nvcc not found at|Error: .*(nvcc|CUDA) (was|is) not (found|available in PATH)'
      - 'CUDA version \S+ does not match the version|version of Cuda that does not match|has CUDA [Vv]ersion[ =]\S+ and \w+ has CUDA'
      - '(No such file or directory|Permission denied|Not a directory): .\S*nvcc\b|bin/nvcc\W*( failed)?: (not found|No such file)|CUDA_TOOLKIT_ROOT_DIR not found|but we cannot find the CUDA'
      - '(Error|Exception): .*(only supported on CUDA [\d.]+|CUDA [\d.]+ or (higher|above|later|newer) is required|requires CUDA (>=|version )?[ \d])'
      - 'Unknown CUDA arch \(|Unsupported gpu architecture|CUDA Setup failed despite|CUDA compiler and CUDA toolkit headers are incompatible|does not support CUDA versions? (below|before|prior)'
      - 'error:? (identifier )?\W+(cublas|cusparse|cusolver|cudnn|cuda[A-Z]|CU(BLAS|SPARSE|DNN|DA_R)_|CU[a-z]|__nv_|nv_bfloat)\w*\W+(is undefined|was not declared|does not name a type|has not been declared)'
      - '(fatal error|include file): \W*(cudnn\w*|curand\w*|cufft|cusolverDn|nvrtc|nvml|nvToolsExt|nvtx3/\w+|cub/\w+|cuda/[\w/]+|cooperative_groups)(\.c?u?h)?\W*( No such file| file not found)'
      - 'cannot find -l(cu(rand|blas\w*|sparse|dnn|fft|solver)|nvrtc|nvToolsExt)\b|libcudart\S*: version \S+ not found|version libcu\w+\.so\S* not defined'
      - 'arch_list\[-1\] \+= .\+PTX'
      # A torch without CUDA, where CUDA is wanted.
      - 'torch\.version\.cuda\.split.*\n(.*\n)?.*(?P<at>AttributeError: .NoneType)|module .torch\._C. has no attribute ._cuda_|Cannot initialize CUDA without ATen_cuda'
    unless: '-- Could (NOT|not) find|failed call to cuInit|accepting this combination|DS_SKIP_CUDA_CHECK=1.: All|\[WARNING\]'
  - cause: cuda-mismatch
    weight: hint
    warning: true
    if_seen: [run-failed]
    match:
      - 'kernel version \S+ does not match DSO version|is not compatible with the current PyTorch installation'
      - 'NVIDIA driver on your system is too old|CUDA driver version is insufficient'
      - 'cuInit: .*(STUB_LIBRARY|DRIVER_MISMATCH|COMPAT_NOT_SUPPORTED|\((34|35|803|804)\))'
  - cause: cuda-mismatch
    weight: hint
    warning: true
    if_seen: [build-failed]
    match: &cuda-warned
      - 'but nvcc was not found|CUDA was not found on the system|ROCM_HOME environment variable is not set'
      - 'version of Cuda that does not match|cuda is missing or is incompatible with installed torch'
  - cause: cuda-mismatch
    weight: hint
    # Every image build prints this, since it has no GPU.
    if_seen: [build-failed]
    unless_seen: [horovod, build-error, run-error]
    match: ['No CUDA runtime is found']
  - cause: cuda-mismatch
    weight: hint
    warning: true
    unless_seen: [went-on]
    match: *cuda-warned
  - cause: cuda-mismatch
    weight: symptom
    match:
      - 'nccl\w+ failed: unhandled cuda error|Error: +Found no NVIDIA driver|NCCL WARN Failed to open libnvidia-ml'
      - 'Compiling the CUDA compiler identification source file|CMakeTestCUDACompiler\.cmake:\d+'
      - '(CUDA_HOME|cuda_dir) \+ .*\n(.*\n)?.*(?P<at>TypeError: unsupported operand)|name .bare_metal_version. is not defined'
      - 'Error: (Unknown runtime environment|.*only supports? (Ampere|Turing|Hopper|sm_?\d+)|.*(compute capability|GPU architecture).* (not supported|or higher|is required))'
      - 'error: .*(Feature .* requires \.target sm_|CUDA atomics are only supported for sm_)'
      # A traceback through a function that only looks for the toolkit, or checks it.
      - 'line \d+, in (get_cuda_bare_metal_version|check_cuda_torch_binary_vs_bare_metal|raise_if_cuda_home_none|_join_cuda_home|_check_cuda_version|_get_cuda_arch_flags|installed_cuda_version|assert_no_cuda_mismatch)\b'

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
      - '(fatal error|include file): \W*(THC?/|ATen/|c10/|torch/|caffe2/|tensorflow/|third_party/|xla/|tsl/|absl/|unsupported/Eigen|mxnet/|mshadow/|dmlc/|nnvm/|dlpack/|mkldnn|dnnl|oneapi/dnnl|llvm/|mlir/|highwayhash/)\S*( No such file| file not found)'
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
  - cause: framework-api
    weight: symptom
    match:
      # Any package's source, where the compiler stumbles over a name of a framework's.
      - '\berror( C\d+)?: .*\b((at|c10|torch|caffe2|tensorflow)::\w|(AT|TORCH|C10)_[A-Z]{2}|THC[A-Z_u]|TH[A-Z][a-z])'
      - '\berror( C\d+)?: .*(member of|namespace) \W+(at|c10|torch|caffe2|tensorflow)\b'
      - '\berror: .*\n(.*\n){2}.*(?P<at>note: in expansion of macro \W+AT_(CHECK|DISPATCH))'
    unless: '/include/\S+ error|/include/\S+\(\d+\): error'
  - cause: framework-api
    weight: symptom
    match:
      - 'Error: .*(requires|needs) (PyTorch|Pytorch|torch) ?(>=|version )? ?\d|/torch/include/\S+ error: static assertion failed'
      - 'from (torch|tensorflow)\S* import .*\n.*(?P<at>ImportError: cannot import name)'
  - cause: framework-api
    weight: hint
    unless_seen: [horovod, old-standard]
    # What nvcc and gcc say of a tensor's method that is no template, or of a macro that has changed.
    match: ['error: (a pointer to a bound function may only be used|expected primary-expression before \W+some\W+token)']
  - cause: compiler-version
    weight: hint
    unless_seen: [old-standard]
    match: ['[/\\](torch|tensorflow\w*|mxnet)[/\\](lib/)?include[/\\]\S+(:\d+:(\d+:)?|\(\d+\):) error( C\d+)?: ']
  - cause: build-env
    match:
      - 'Could NOT find (Tensorflow|Pytorch|Mxnet)|error: import (tensorflow|torch|mxnet) failed, is it installed'
      - 'No module named .?(packaging|distutils|setuptools|pkg_resources|wheel|cffi|imp)\b'
      - 'cannot import name .packaging. from .pkg_resources|module .(distutils|setuptools)\S* has no attribute|error: invalid command .bdist_wheel'
      - 'error in horovod setup command|Cannot import .setuptools\.build_meta|canonicalize_version\(\) got an unexpected'
    unless: *optional
  - cause: build-env
    remedy: Install Python's headers (`python3-dev` or `python3-devel`) for the interpreter that builds.
    match: ['(fatal error|include file): \W*(Python|pyconfig)\.h\W*( No such file| file not found)']
  - cause: build-env
    remedy: Install `ninja`, and put the folder that holds it on `PATH`, as activating an environment does.
    match:
      - 'Ninja is required to load C\+\+ extension|No such file or directory: .ninja\W|ninja: (command )?not found'
      - 'unable to find a build program corresponding to "Ninja'
  - cause: build-env
    remedy: Install libaio with its headers (`libaio-dev` or `libaio-devel`), or build without what needs it.
    if_seen: [build-failed]
    match: ['libaio\.h\W* No such file|Unable to pre-compile async_io']
  - cause: build-env
    weight: hint
    unless_seen: [horovod, went-on]
    remedy: >-
      The build lacks a header. Install the development package that has it, or name its folder in
      `CPATH`. If it is part of a git checkout, run `git submodule update --init --recursive`.
    match: ['\w\.(c|cc|cpp|cu|cuh|h|hpp)[:(][\d:)]+ fatal error( C1083)?: .*(No such file|file not found)']
    unless: '\b(test|_configtest)\.c\b'
  - cause: build-env
    weight: symptom
    # Horovod's build goes on without a framework. Any other stops at what it cannot import.
    unless_seen: [horovod]
    match:
      - 'setup\.py", line .*\n(.*\n){0,2}.*(?P<at>Error: No module named)'
      - 'Unable to pre-compile ops without torch|depends on `\w+`,\s+but\s+doesn.t\s+declare'
  - cause: build-env
    weight: hint
    if_seen: [setting-up]
    unless_seen: [horovod, build-error, went-on]
    match: &not-importable
      - 'Error: No module named|[Uu]nable to import torch|Error: .*([Tt]orch (is not|must be|to be) installed|install (Py)?[Tt]orch)'
  - cause: build-env
    weight: hint
    if_seen: [build-failed]
    unless_seen: [horovod, build-error]
    match: *not-importable
  - cause: build-env
    weight: symptom
    match:
      - '/(setuptools|pkg_resources)\S*", line .*\n.*\n.*(?P<at>\b(Attribute|Import|ModuleNotFound|Type)Error: )'
      - 'new_compiler\(\) got an unexpected keyword|Error: setuptools>=\S+ is required'
  - cause: build-env
    weight: hint
    if_seen: [build-failed]
    # A build goes on without a framework that it was not told to need.
    unless_seen: [installed, build-error]
    match:
      - 'import (tensorflow|torch|mxnet) failed, is it installed|-- Could NOT find (Tensorflow|Pytorch|Mxnet)'
      - 'No module named .?(tensorflow|torch|mxnet)\b'

  # ---- Starting on other hosts
  - cause: ssh
    # git logs in with ssh too, and that is no launch.
    unless_seen: [git-remote]
    warning: true
    explains: [mpi-launcher]
    match:
      - 'ssh not successful for host|could not connect to some hosts via ssh|ssh: (connect to host|Could not resolve hostname)'
      - 'Permission denied \((publickey|password|gssapi|keyboard-interactive|hostbased)|Permission denied, please try again'
      - 'Host key verification failed|REMOTE HOST IDENTIFICATION HAS CHANGED|Too many authentication failures|No more authentication methods'
      - '(ssh|kex)_exchange_identification: |Connection (closed|reset) by \S+ port \d+|Connection timed out during banner'
      - 'UNPROTECTED PRIVATE KEY FILE|Bad owner or permissions on \S*ssh|Permissions \d+ for .* are too open|Authentication refused: |Load key "\S+": |Unable to negotiate with \S+ port|no matching host key type'
      - 'ssh_askpass: exec|read_passphrase: can.t open|Missing privilege separation directory|sshd: no hostkeys available|No user exists for uid'
      - '\bssh: (command )?not found|No such file or directory: .ssh\W|plm_rsh_agent: ssh|execvp error on file \S*ssh\b|ssh exited with exit code 255'
      - 'Unable to connect to .* via ssh|SSH (connection )?(failed|not successful)|passwordless ssh.*(fail|not)|Command \W+ssh\W.*exit status 255|rcmd: socket: Permission denied'
    unless: 'git(hub|lab)\.com|\[preauth\]|resolve hostname [\w.-]+:\d+:'
  - cause: ssh
    weight: symptom
    unless_seen: [git-remote, went-on]
    # What the other side says: an sshd that cannot start, or cannot let anyone in.
    match:
      - 'chroot\(\S*sshd\S*: |Access denied for user \S+ by PAM|not allowed because account is locked|ROOT LOGIN REFUSED'
      - 'Bind to port \d+ on \S+ failed|(Could not|Unable to) load host key|Privilege separation user \S+ does not exist'
  - cause: ssh
    weight: hint
    unless_seen: [git-remote, went-on]
    # A launcher cannot answer a question.
    match: ['\S+@\S+.s password:|The authenticity of host .* can.t be established|Enter passphrase for key']
  - cause: version-skew
    explains: [mpi-launcher]
    match:
      - 'python[\d.]*: (No module named .?horovod|Error while finding (module )?spec\w* for .horovod)'
      - 'Data unpack (would read past end|had inadequate space|failed)|UNPACK.(READ_)?(PAST.END|INADEQUATE|FAILURE)|PACK.MISMATCH|Pack data mismatch'
      - 'different version of (Open MPI|OMPI|PMIx|PRRTE|PRTE)|(Open MPI|OMPI|PRRTE|PRTE|MPI library|NCCL) version mismatch|Mismatched NCCL version|mismatch in (the )?(PRRTE|PRTE|MPI) version'
      - 'detected a mismatch in versions|received different version from|\b(orted|prted): (Error: )?[Uu]n(known|recognized) option|unknown option "--(hnp-topo-sig|tree-spawn|daemonize)'
      - '\[proxy[:@].*(unrecognized argument|UI version string does not match)|version string does not match proxy'
      - 'Python in worker has different version|PYTHON_VERSION_MISMATCH|Version mismatch: The cluster was started with'
      - 'Can.t get attribute .\w+. on <module .(horovod|cloudpickle|pyspark|ray)\b'
  - cause: version-skew
    explains: [mpi-launcher, mpi-missing]
    # The launcher gives the others the path that its daemon has on the first host.
    match: ['sh:( line)?( \d+:)? /\S+/(orted|prted|hydra_pmi_proxy): (No such file|not found)']
  - cause: version-skew
    if_seen: [other-hosts]
    explains: [mpi-launcher]
    match:
      - 'sh:( line)?( \d+:)? \S*(python[\d.]*|horovodrun|deepspeed): (No such file|(command )?not found)|no such file or directory: \S*python[\d.]*\s'
      - 'No module named .?(horovod|mpi4py|deepspeed)|(execvp error on file|env:) \S*python[\d.]*\W+No such file|python[\d.]*: Error while finding module'
  - cause: version-skew
    weight: symptom
    if_seen: [task-failed]
    # The launcher pickles its settings, and the other host's Python or Horovod has to read them.
    match:
      - 'unsupported pickle protocol|Can.t get attribute .\w+. on <module|an integer is required \(got type bytes|unknown opcode|bad marshal data'
      - 'code(\(\) takes| expected| argument)|.\w*(Settings|Timeout|Request|Response). object has no attribute|Usage: \S*task_fn'
      - 'task function was not successful:\s*\n(.*\n){0,12}.*(?P<at>No module named|ImportError: |SyntaxError: )'
  - cause: version-skew
    weight: symptom
    if_seen: [no-executable, other-hosts]
    match: ['Executable: +\S*python[\d.]*\s']
  - cause: version-skew
    weight: hint
    if_seen: [other-hosts, run-failed]
    match:
      - '<stderr>:\w*Error: No module named|python[\d.]*: can.t open file'
      - 'could not change to the\s+specified working directory'
  - cause: version-skew
    weight: hint
    # The daemon is started on the other hosts, so MPI is on the first.
    match: ['\b(orted|prted|hydra_pmi_proxy)\W*: ((command )?not found|No such file)']
  - cause: version-skew
    weight: hint
    unless_seen: [went-on]
    match: ['TCP BTL received an inbound socket connection from']
  - cause: network-interface
    explains: [mpi-launcher, stall]
    match:
      - 'NoValidAddressesFound|unable to connect to .*service.* on any of|Unable to find a set of common task-to-task'
      - 'No available network interface found|Cannot find an IPv4 address of the common|No interface is found for address|Unable to connect to the horovod\w* (task|driver) service'
      - 'but has connected from a different address|Is the server behind NAT'
      - 'ifa != nullptr|Unable to find (address for: (eth|en[opsx]|ib|bond|docker|wl|em)\d|interface for)|address family mismatch|ss1\.ss_family == ss2'
      - 'connect\w* \[(127\.|::1\]|172\.17\.|fe80:)\S*: (Connection refused|Invalid argument)|remote=\[127\.[\d.]+\].*error=|\]:\d+: (No route to host|Network is unreachable|Connection timed out)'
      - 'failed to TCP connect to a peer|unable to complete a TCP connection|connect\(\) to \S+ failed|received unexpected process identifier'
      - 'None of the TCP networks specified|resulted in no networks being available|No network interfaces were found for out-of-band|TCP routes were given to a process'
      - 'Both TCP interface include and exclude|if_include and \w+if_exclude|processes are unable to reach each other|Unable to find reachable pairing'
      - 'NCCL WARN .*(no (socket |usable listening )?interface found|No interface found|No route to host|Network is unreachable|[Cc]onnect.*(timed out|timeout)|[Cc]onnect to (127\.|172\.17\.|fe80:))'
      - 'ncclSocket(Init|Connect): .*(neither AF_INET|invalid|failed)|no NCCL_SOCKET_IFNAME interface|Net : No interface found'
      - 'Bootstrap : no socket interface found|socket(Start|Poll)Connect\w*: .*(failed|returned|exceeded)|unable to connect from "\S+" to "|check for firewalls'
    unless: 'retrying'
  - cause: network-interface
    weight: symptom
    match:
      - 'Timed out waiting for .*check connectivity between servers|check_time_out_for\(.tasks to (start|update)'
      - 'common/util/network\.py", line \d+, in __init__|Match incoming connection from .* failed|tcp_peer_(send_blocking|complete_connect|try_connect): .*failed'
      - '(NCCL|\.(h|cc|cu):\d+) WARN .*([Cc]onnect.*(refused|failed|abort)|Socket creation failed|Address family not supported|[Nn]o (IP |socket )?interface)'
      - 'UCX +ERROR .*(connect\(|Destination is unreachable|no usable transports)|MPID_nem_tcp_connpoll.*: Communication error'
      - 'connectFullMesh failed|Connect timeout \[|client socket has (timed out|failed to connect to any)'
    unless: 'Connection (closed|reset) by peer|retrying'
  - cause: network-interface
    weight: hint
    unless_seen: [went-on]
    # Open MPI may get by on another interface, and a refusal may come from a rank that has died.
    match:
      - 'invalid value was given for \w+_tcp_if_|inbound MPI TCP connection request from a peer|accepted a TCP connection from what appears|cannot find a corresponding\s+process\s+entry'
      - 'connect \[\S+: Connection refused|HTTP (GET|PUT) (request )?failed|KVStore server failed|what\(\): +HTTP request failed'
      - 'NCCL error.*unhandled system error|ncclSystemError: '
  - cause: network-interface
    weight: hint
    # All that this function does is to try each interface.
    unless_seen: [went-on, run-error]
    match: ['task_fn\.py", line \d+, in _task_fn']
  - cause: mpi-launcher
    explains: [mpi-missing]
    match:
      - 'not found in output of mpirun --version|Unknown MPI implementation given'
      - '\b(mpirun|mpiexec|orterun|prterun)\S*: (Error: )?[Uu]n(known|recognized) option|\[mpiexec@.*(unrecognized argument|error parsing)|(unrecognized argument|[Uu]nknown option:?) \W*(allow-run-as-root|tag-output)'
      - 'unrecognized option was included on the \w+ command line|Usage: \S*mpiexec\S* \[global opts|Executable: +--?[a-zA-Z]|mpirun does not support recursive calls'
      - 'appears to have been direct launched using|OMPI was not built with SLURM|No available launching agents|MCA parameter "plm_rsh_agent" was set to a path'
      - '\b(mpirun|mpiexec|orterun|orted|prted|opal_wrapper)\S*: symbol lookup error|Different slots in -hosts parameter|does not find the jsrun'
      # The launcher is there, and its daemon is not on the PATH of a login.
      - '\b(orted|prted)\W*: (command )?not found.*\n(.*\n){0,3}.*(?P<at>unable to reliably start|daemon .*(died|failed))'
      - 'Horovod did not detect an LSF job'
      # This launcher does not know HOST:SLOTS.
      - 'Could not resolve hostname [\w.-]+:\d+:|Error: pdsh.*not (found|installed)|launcher .\w+. not installed'
    unless: 'orted: .*option|prted: .*option'
  - cause: mpi-launcher
    weight: symptom
    unless_seen: [bad-program]
    match:
      - 'unable to reliably start one or more daemons|does not know how to route a message|daemon .*(died unexpectedly|failed to (start|report back))'
      - 'Unable to start a daemon on the local node|was unable to start the specified application|singleton application was not able to find|unable to launch the specified application as it encountered'
      - 'It looks like (orte|opal|prte|pmix)_init failed|(orte|opal|prte)_(init|ess_init|ess_set_name|plm_base_select) failed|ompi_(mpi_init: \w+|rte_init) failed|PMIx?2?_Init (failed|returned)'
      - 'unable to run (bstrap|hydra_\w+)_proxy|error setting up the (boostrap|bootstrap) proxies|HYD\w+_launch_procs.*(error|unable)|Sorry!  You were supposed to get help about'
  - cause: mpi-launcher
    weight: hint
    match: ['has lost communication with (a remote|its) daemon|daemon has unexpectedly failed after launch|It looks like MPI_INIT failed|An error occurred in MPI_Init|Fatal error in \w*MPI\w*_Init']
  - cause: mpi-launcher
    weight: hint
    warning: true
    unless_seen: [went-on]
    match:
      - '(ORTE|PRTE)_ERROR_LOG: |PMIX ERROR: (UNREACHABLE|NO-PERMISSIONS|NOT-FOUND|OUT-OF-RESOURCE|INIT)|OPAL ERROR: .* in file \w*pmix'
      # The program was started by one MPI, and linked to another.
      - 'suspicious MPI execution environment|Not running from mpirun|PMI server not found'

  # ---- Running
  - cause: mpi-as-root
    match: ['has detected an attempt to run as root|Running as root is .strongly. discouraged|You can override this protection by adding']
  - cause: slots
    match:
      - 'not enough (slots available|available slots)|Either request fewer (slots|procs)|All nodes which are allocated for this job are already filled'
      - 'Requested more processes \(\d+\) than there are available slots|More processors requested than permitted'
      - 'should not be larger than total available slots|Not enough slots on the hosts|slot count for host .* is greater'
      - 'Timed out waiting for (Spark tasks to start|(the )?minimum number of (slots|hosts))'
      - 'Please check that you have enough resources to run|Placement group creation timed out'
      - 'BarrierJobSlotsNumberCheckFailed|barrier stage that requires more slots'
      - 'request was made to bind to that would result in binding more|requested more processes than the ppr|Your job failed to map'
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
      - 'Bus error( \(core dumped\)| \(7\)|\)|\.|\s*\n)|(exit with status code|return ?code|exitcode)[ :=]+(135|-7)\b|(Received|Caught|exited on) signal 7\b|\bSIGBUS\b'
      - 'ncclCommInitRank failed: unhandled system error'
  - cause: hostname
    match:
      - 'Unable to find address for: |Unable to resolve hostname to a \(local\) address.*\n.*Error'
      - 'gethostname\(\).*\n(.*\n){0,4}.*(?P<at>gaierror)|gethostbyname failed, |MPID_nem_tcp_\w+.*gethostbyname|unable to get host address for '
    # The same words, about a network interface that does not exist.
    unless: 'ifa != nullptr|address for: (eth|en[opsx]|ib|bond|docker|wl|em)\d'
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
      - 'died due to signal 9\b|Catastrophic error: out of memory|LLVM ERROR: out of memory|compiler is out of heap space|unable to execute command: Killed'
  # A bare SIGKILL. Tests kill processes for reasons of their own, so there the kernel has to agree.
  - cause: oom-killed
    weight: symptom
    unless_seen: [killed-on-purpose, suite]
    match: &sigkill
      - '(?i:exit(ed)?( with)?( status)?( ?code)?|error code|non-zero code|return ?code)[ :=]+(137|-9)\b|\] Error 137'
      - 'signal:? 9 \(Killed|Killed \(signal 9\)|SIGNAL: 9\b|killed by (signal:? (Killed|9\b|SIGKILL)|SIGKILL)|died with <Signals\.SIGKILL'
      - '(?m)(^|>:|\d +|: )Killed( {2,}\S.*|: 9)?$'
      - 'FAILED: \[code=137\]|Signal 9 \(SIGKILL\) received'
  - cause: oom-killed
    weight: symptom
    if_seen: [kernel-killed]
    match: *sigkill
  - cause: illegal-instruction
    explains: [no-controller, segfault]
    match:
      - '[Ii]llegal (hardware )?[Ii]nstruction|Illegal operand \(2\)|trap invalid opcode|\bSIGILL( \(| received|:|\)|\.|,)|(signal|by|with|of) SIGILL'
      - 'was compiled to use \S+ instructions, but these aren|built using AVX instructions, which your CPU|CPU does not support x86-64-v\d'
      - '(AVX|SSE|FMA)\S* (instructions? )?(is|are) not supported by (this|your|the) (CPU|processor)|verify that both the operating system and the processor support'
    # A GPU has illegal instructions too.
    unless: 'CUDA|[Cc]uda[A-Z ]|Xid|instruction was encountered'
  - cause: illegal-instruction
    weight: symptom
    match:
      - '(?i:exit(ed)?( with)?( status)?( ?code)?|error code|non-zero code|return ?code)[ :=]+(132|-4)\b'
      - '(exited on|Caught|Received|killed by|terminated by) signal 4\b|SIGNAL: 4\b'
  - cause: segfault
    weight: symptom
    match:
      - 'Segmentation fault|Caught signal 11|[Ss]ignal:? 11\b|SIGNAL: 11\b|Address not mapped \(1\)|0xC0000005|fatal exception: access violation'
      - '\bSIGSEGV( \(| received|:|\)|\.|,)|(signal|by|with|of) SIGSEGV|segfault at [0-9a-f]'
      - '(?i:exit(ed)?( with)?( status)?( ?code)?|error code|non-zero code|return ?code)[ :=]+(139|-11)\b'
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
