import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def compile_library(tmp_path_factory):
    """Link C++ sources, each given as (ABI, text), into a real shared library."""
    compiler = shutil.which("c++")
    if not compiler:
        pytest.skip("no C++ compiler on PATH")

    def build(*sources, name="library.so", link=()):
        folder = tmp_path_factory.mktemp("library")
        objects = [f"{index}.o" for index in range(len(sources))]
        for (abi, text), target in zip(sources, objects, strict=True):
            flags = ["-fPIC", f"-D_GLIBCXX_USE_CXX11_ABI={abi}", "-xc++", "-c", "-"]
            subprocess.run(
                [compiler, *flags, "-o", target], input=text.encode(), cwd=folder, check=True
            )
        # Horovod hides everything but its own names, and so all of Gloo's.
        (folder / "exports").write_text("{ global: *horovod*; local: *; };")
        flags = ["-shared", "-Wl,--version-script=exports", "-Wl,--no-as-needed"]
        subprocess.run([compiler, *flags, *objects, *link, "-o", name], cwd=folder, check=True)
        return folder / name

    return build
