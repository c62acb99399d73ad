from hvd_ci.builders.horovod.guest.compile import unity


def test_files_are_grouped_by_what_makes_them_change(bare_project):
    for name, text in {
        "horovod/common/state.h": "#if HAVE_MPI\n#endif",
        "horovod/common/ops/ops.h": '#include "../state.h"',
        "horovod/common/ops/ops.cc": '#include "ops.h"',
        "horovod/common/timeline.cc": "#include <string>",
        "horovod/torch/adapter.cc": "",
        "third_party/gloo/gloo/barrier.cc": "",
        "third_party/gloo/gloo/mpi/context.cc": "",
    }.items():
        bare_project.write(name, text)
    assert unity.groups(bare_project.root, ["torch"]) == {
        "horovod/common/ops/ops.cc": "controller",
        "horovod/common/timeline.cc": "core",
        "horovod/torch/adapter.cc": "adapter",
        "third_party/gloo/gloo/barrier.cc": "gloo",
    }


def test_only_merged_files_that_failed_are_taken_apart():
    output = (
        "[1/4] Building CXX object x.dir/Unity/unity_core_cxx.cxx.o\n"
        "FAILED: [code=1] x.dir/Unity/unity_adapter_cxx.cxx.o \n"
        "FAILED: x.dir/mpi_ops.cc.o \n"
    )
    assert unity.failed_groups(output) == ["adapter"]
