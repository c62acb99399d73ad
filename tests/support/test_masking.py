import html
import json
import os
import random
import re
import string
import tracemalloc
from urllib.parse import quote_plus

import pytest

from hvd_ci.guest.harness.protocol.masking import Mask, secrets_of
from hvd_ci.support import masking
from hvd_ci.support.masking import LogMask, MaskedStream

VALUE = "Zq7m/up+Se c<r'et/9é&xK2w"


@pytest.mark.parametrize("kind", [Mask, LogMask])
@pytest.mark.parametrize(
    "spelt",
    [
        re.sub(r"\W", "_", VALUE),
        re.sub(r"\W", "_", ascii(VALUE)[1:-1]),
        html.escape(VALUE),
        quote_plus(VALUE),
        json.dumps(VALUE)[1:-1].replace("/", "\\/"),
        VALUE.encode().hex(),
        VALUE.upper(),
    ],
)
def test_a_value_is_known_in_other_spellings(kind, spelt):
    assert kind([VALUE])(f"[{spelt}]") == "[***]"


def test_a_values_punctuation_does_not_hide_pytests_headings():
    heading = "__________ test_a __________\n---------- Captured stdout ----------"
    assert LogMask(['{\n          "key": "value"}'])(heading) == heading


def test_a_password_counts_by_itself():
    variables = {"DB": "postgres://me:p%40ss@db/x", "https_proxy": "tok1@proxy:3128", "B": "other"}
    assert set(secrets_of(variables, ["DB"])) == {variables["DB"], "p%40ss", "p@ss", "tok1"}


@pytest.mark.parametrize("seed", range(40))
def test_output_in_any_blocks_is_masked_as_the_whole_is(seed, monkeypatch):
    monkeypatch.setattr(masking, "_WINDOW", 64)
    dice = random.Random(seed)
    values = ["".join(dice.choices("abé /\n", k=dice.choice([4, 9, 150]))) for _ in range(3)]
    url = " http://me:pw@host/a?token=abc "
    pieces = [*values, *(v[dice.randrange(len(v)) :] for v in values), url, "\r", "ab", "." * 90]
    text = "".join(dice.choices(pieces, k=40))
    mask = LogMask(values)

    stream, data, output = MaskedStream(mask), text.encode(), b""
    while data:
        cut = dice.choice([1, 3, 50, 400])
        output, data = output + stream.feed(data[:cut]), data[cut:]
    assert (output + stream.finish()).decode() == mask(text)
    plain = text.replace(url, ".")
    assert mask(plain) == Mask(values)(plain)


@pytest.mark.parametrize("end", [b"\r", b""])
def test_a_line_that_never_ends_is_not_held(end):
    value = "".join(random.Random(0).choices(string.ascii_letters, k=40))
    stream, block = MaskedStream(LogMask([value])), (b"45% done" + end) * 2**15
    tracemalloc.start()
    try:
        given = sum(len(stream.feed(block)) for _ in range(64))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(block)
    assert given + len(stream.finish()) == 64 * len(block)


def test_bytes_that_are_no_text_pass_through():
    stream = MaskedStream(LogMask([os.fsdecode(b"sec\xffret-value")]))
    assert stream.feed(b"\xfe sec\xffret-value \xc3\n") == b"\xfe *** \xc3\n"
