import os

from hvd_ci.guest.build.install import settle_dates


def test_twin_headers_get_one_date_and_nothing_else_is_touched(tmp_path):
    paths = [tmp_path / name for name in ("a/stub.h", "b/stub.h", "a/module.py")]
    for second, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        path.write_text("#pragma once\n")
        os.utime(path, (second, second))
    (tmp_path / "gone.h").symlink_to("nowhere")
    settle_dates(tmp_path)
    assert paths[0].stat().st_mtime == paths[1].stat().st_mtime
    assert paths[2].stat().st_mtime == 2
    # Under Docker, any change would copy a lower layer's file into this one.
    changed = paths[0].stat().st_ctime_ns
    settle_dates(tmp_path)
    assert paths[0].stat().st_ctime_ns == changed
