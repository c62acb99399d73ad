"""Ask uv, conda-forge and the package indexes which versions fit."""
