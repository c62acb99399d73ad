# What a launch of the probe said as it failed, and what that means. The launch is known to have
# failed, so these can be looser than rules.yaml, which must find nothing in a healthy log.
# Patterns are Python's, over one line. The first sign that any line shows wins.

# TensorFlow reports each optional library that it lacks in this way.
ignore: dlerror

signs:
  hostname: 'Unable to find address for|Name or service not known'
  mpi-as-root: 'run as root'
  slots: 'not enough slots'
  shm: 'Bus error|/dev/shm.*space|space.*/dev/shm'
  nccl-missing: 'libnccl\S*: cannot open'
  mpi-missing: '\blib(mpi|ccl|fabric|open-)\S*: cannot open|find an installed MPI'
  cuda-mismatch: '\blib(cu(?!rl|ps)|nv|\w+_cuda)\S*: cannot open|CUDA driver version'
  compiler-version: '(GLIBCXX|CXXABI|GLIBC)_[\d.]+'' not found'
  protobuf: 'Descriptors cannot|cannot import .*protobuf|Protobuf Gencode'
  numpy: 'module ''numpy'' has no|numpy\S* (failed to import|size changed)|_ARRAY_API'
  keras-3: 'Keras 3|''keras\S*'' has no attribute|No module named ''(tf_)?keras\.'
  build-env: 'No module named'
  cxx-abi: 'std::bad_alloc'
  illegal-instruction: 'Illegal instruction|(code:?|status) 132|signal 4\b'
  segfault: 'Segmentation fault|(code:?|status) 139|signal 11\b'
  oom-killed: '(code:?|status) 137|signal 9\b'

# These say little, so `verify` prefers whatever rules.yaml finds in the launch's whole output.
vague: [build-env, extension-not-built, framework-api, mpi-missing, no-controller, segfault]
