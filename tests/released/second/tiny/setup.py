import setuptools

setuptools.setup(name="tiny", version="1", py_modules=["tiny"])
