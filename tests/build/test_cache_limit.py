"""The cache's size limit."""

import os
import random
import time
import zlib
from pathlib import Path

import pytest

from hvd_ci.build.cache_limit import to_evict
from hvd_ci.cli.main import run
from hvd_ci.support.cache_use import CacheEntry
from hvd_ci.support.files import cache_folder, write_atomically
from tests.host_images import CELL, root_of

MIB = 2**20


@pytest.mark.parametrize("seed", range(20))
def test_the_oldest_go_until_the_rest_fit(seed):
    dice = random.Random(seed)
    stored = [
        CacheEntry(at, {at: dice.randint(1, 100)}, print) for at in dice.sample(range(99), 30)
    ]
    limit = dice.randint(0, 1500)
    evicted, total = to_evict(stored, limit, since=100)

    kept = [each for each in stored if each not in evicted]
    assert total == sum(each.sizes[each.last_used] for each in kept) <= limit
    assert evicted == sorted(stored, key=lambda each: each.last_used)[: len(evicted)]
    assert not evicted or total + evicted[-1].sizes[evicted[-1].last_used] > limit


def test_hard_links_count_once_and_what_this_run_used_stays():
    image, download = CacheEntry(9, {"file": 80}, print), CacheEntry(1, {"file": 80}, print)
    assert to_evict([image, download], 100, since=10) == ([], 80)
    assert to_evict([image], 1, since=9) == ([], 80)


def stored(folder, key, days_ago):
    path = cache_folder() / folder / (key * 64)
    write_atomically(path, b"0" * 64 + b"\n" + zlib.compress(os.urandom(20 * MIB)))
    if folder == "data":
        write_atomically(path.with_suffix(".checked"), "1 2 3 4")
    for each in path.parent.glob(f"{path.name}*"):
        os.utime(each, (time.time() - days_ago * 86400,) * 2)
    return path


def build(host, text):
    host.project.matrix(text)
    return run(["build", "--engine=host", "-f", str(host.project.path)])


def test_a_build_removes_what_was_used_longest_ago(host, monkeypatch, capsys):
    old, newer = stored("data", "a", 9), stored("passes", "b", 2)
    (mine := cache_folder() / "data/my notes").write_text("not hvd-ci's")
    monkeypatch.setenv("HVD_CI_CACHE_SIZE", "30mb")
    assert build(host, CELL) == 0

    assert (old.exists(), newer.exists(), mine.exists()) == (False, True, True)
    assert "used longest ago" in capsys.readouterr().err
    assert host.build().status == "cached"


def test_an_evicted_image_is_built_again_and_the_one_in_use_stays(host, monkeypatch, capsys):
    other = "baseline: {python: 3.8, torch: 2.0.0, pip: [six==1.16.0]}"

    def add_ballast(program, env, root, log):
        if program == "build.conda":
            (root / "python/ballast").write_bytes(os.urandom(2 * MIB))

    host.steps.hook = add_ballast
    first = host.build(other).image
    time.sleep(0.1)
    monkeypatch.setenv("HVD_CI_CACHE_SIZE", "1mb")
    assert build(host, CELL) == 0

    assert "this run alone used" in capsys.readouterr().err
    assert not root_of(first).exists()
    assert host.run(host.build().image, "value") == "1"
    again = host.build(other)
    assert (again.status, again.compiled) == ("built", ()) and Path(again.image).exists()


@pytest.mark.parametrize(("size", "code"), [("None", 0), ("a lot", 2)])
def test_no_limit_and_a_bad_one_remove_nothing(host, monkeypatch, capsys, size, code):
    old = stored("data", "a", 900)
    monkeypatch.setenv("HVD_CI_CACHE_SIZE", size)
    assert build(host, CELL) == code and old.exists()
    assert ("HVD_CI_CACHE_SIZE" in capsys.readouterr().err) == bool(code)
