"""A C++ operator, which has to be compiled for the very torch that will load it."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="ops",
    version="0.1",
    ext_modules=[CppExtension("ops", ["ops.cpp"])],
    cmdclass={"build_ext": BuildExtension},
)
