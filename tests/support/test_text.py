import pytest

from hvd_ci.support.text import decode, gist

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("word", ["é", "ß", "Zürich", "não", "€5", "°C", "©", "\xa0"])
def test_a_short_file_with_one_accent(word, encoding):
    for text in (f"# {word}\nsix\n", f"six  # {word}", f'name = "{word}"\r\n'):
        # An even number of bytes could also be UTF-16.
        for padded in (text, text + "\n"):
            assert decode(padded.encode(encoding)) == padded


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", ["", "#日本語", "# ✓ 😀", "\x1b[31m─", "# coding: cp1252 é"])
def test_unicode_is_never_taken_for_anything_else(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_a_mark_that_was_saved_twice_is_removed():
    assert decode("\ufeffsix".encode("utf-8-sig")) == "six"


@pytest.mark.parametrize("content", [b"\x81\xff", "six".encode("utf-16")[:-1], b"s\0i\0x"])
def test_damage_is_refused(content):
    with pytest.raises(UnicodeError):
        decode(content)


def test_the_gist_of_an_assertion_has_no_address_of_a_function():
    mean = "<function mean at 0x7fcb8fffb310>"
    message = f"assert 2 == 1\n +  where 2 = {mean}([2])\n +    where {mean} = shop.mean"
    assert gist(message) == "assert 2 == 1 + where 2 = mean([2])"
    assert (
        gist("assert [1] == []\n  Left has 1\n  Full diff:\n  + [1]")
        == "assert [1] == [] Left has 1"
    )
