"""What a step leaves in the download cache."""

from hvd_ci.guest.build import download_cache


def test_in_a_container_a_download_is_kept_from_its_second_use(tmp_path, monkeypatch):
    monkeypatch.setattr(download_cache, "ON_HOST", False)
    monkeypatch.setattr(download_cache, "ROOT", tmp_path)
    monkeypatch.setattr(download_cache, "downloads", lambda name: tmp_path / "kept" / name)
    lasted = []
    for _ in range(3):
        with download_cache.cache_for(
            "uv", download_cache.is_worth_keeping({"file": "a.whl"})
        ) as cache:
            cache.mkdir(exist_ok=True)
        lasted.append(cache.exists())
    assert lasted == [False, True, True]
