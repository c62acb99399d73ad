"""What a step leaves in the download cache."""

from hvd_ci.guest.build import keeping


def test_in_a_container_a_download_is_kept_from_its_second_use(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "ON_HOST", False)
    monkeypatch.setattr(keeping, "ROOT", tmp_path)
    monkeypatch.setattr(keeping, "downloads", lambda name: tmp_path / "kept" / name)
    lasted = []
    for _ in range(3):
        with keeping.cache_for("uv", keeping.is_worth_keeping({"file": "a.whl"})) as cache:
            cache.mkdir(exist_ok=True)
        lasted.append(cache.exists())
    assert lasted == [False, True, True]
