from hvd_ci.support.derived import derived


def test_a_value_is_derived_again_only_if_an_input_changes_or_it_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("HVD_CI_CACHE", str(tmp_path / "cache"))
    source, calls = tmp_path / "source", []

    def value(text="a"):
        return derived([source, text], lambda: calls.append(1) or (source.read_text(), len(calls)))

    source.write_text("one")
    assert value() == value() == ("one", 1)
    assert value("b") == ("one", 2)
    source.write_text("two")
    assert value() == ("two", 3)
    for stored in (tmp_path / "cache/derived").iterdir():
        stored.write_bytes(stored.read_bytes()[:-1])
    assert value() == value() == ("two", 4)


def test_it_needs_no_cache(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HVD_CI_CACHE", str(tmp_path / "file"))

    assert derived(["a"], lambda: 1) == 1
