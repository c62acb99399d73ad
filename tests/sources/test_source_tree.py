import subprocess

from hvd_ci.sources.source_tree import read_folder


def test_what_looks_like_output_is_source_only_if_git_tracks_it(project):
    tracked = ["setup.py", "vendor.o", "build/helper.cmake"]
    left = [
        "stale.o",
        "dist/old.txt",
        "_skbuild/a.txt",
        ".idea/a.xml",
        "cache/CACHEDIR.TAG",
        ".env",
    ]
    for name in (*tracked, *left, "new.c"):
        project.write(f"ops/{name}", "text")
    project.write(".gitignore", ".env\n")
    for arguments in (["init", "-q"], ["add", *(f"ops/{name}" for name in tracked)]):
        subprocess.run(["git", *arguments], cwd=project.root, check=True)
    matrix = project.matrix("baseline: {python: 3.8, torch: 2.0.0}")
    assert sorted(read_folder(matrix, project.root / "ops")) == sorted([*tracked, "new.c"])
