"""Docker and Podman build and keep a recipe's image alike."""

import json
import random
import time
import uuid
from dataclasses import replace

import pytest

from hvd_ci.engines import ccache
from hvd_ci.engines.log import StepFailed
from hvd_ci.engines.oci import temporary_tags
from hvd_ci.engines.protocol import StoredExtension
from hvd_ci.recipe.images.render import dockerfile_quoted
from hvd_ci.support.errors import BadInput
from hvd_ci.support.files import write_atomically
from tests.container_engines import BASE, RANDOM, ask, output_of, with_dockerfile


def test_only_a_verified_image_gets_a_tag(engine, tiny, log):
    good = tiny()
    assert engine.assemble(good, {}, log) == engine.find(good)
    engine.tag_cell(good)
    failing = tiny("RUN exit 4", start=BASE)
    failing = replace(failing, repository=good.repository, inputs={"other": "key"})
    with pytest.raises(StepFailed) as failure:
        engine.assemble(failing, {}, log)
    engine.discard(failing)
    assert failure.value.step.id == "verify"
    # Nor does the cell's name stay on an image that is no longer what the matrix asks for.
    assert ask(engine, "images", "--format={{.Tag}}", good.repository).split() == [good.short_key]


def test_a_mirrors_password_reaches_the_step_but_no_layer_or_log(engine, tiny, log, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://me:hunter2@example.com/simple")
    monkeypatch.setenv("https_proxy", "http://me:hunter2@127.0.0.1:9")
    step = "RUN --mount=type=secret,id=hvd-ci-mirrors cat /run/secrets/*; echo $https_proxy"
    image = engine.assemble(tiny(f"{step} # {uuid.uuid4()}", start=BASE), {}, log)
    assert "https://***@example.com/simple" in log.path.read_text()
    assert "http://***@127.0.0.1:9" in log.path.read_text()
    kept = ask(engine, "inspect", image) + ask(engine, "history", "--no-trunc", image)
    assert "hunter2" not in kept + log.path.read_text()
    search = "grep -rl hunter2 /run /etc /tmp /root /cell || true; echo -n $https_proxy"
    assert output_of(engine, image, search) == ""


def test_text_stays_text_in_a_dockerfile(engine, tiny, log):
    seeded = random.Random(0)
    values = ["".join(seeded.choices("\"'\\$`{}#=<> ;&éV0", k=n % 12)) for n in range(120)]
    values += ["$PATH", "${PATH:-x}", "ends in \\", '" B="2', "a --mount=from=B! c"]
    values += ["RUN --mount=from=read-lock,source=/opt/build/a"]
    pairs = " ".join(f"V{n}={dockerfile_quoted(value)}" for n, value in enumerate(values))
    image = engine.assemble(tiny(f"ENV {pairs}"), {}, log)
    found = [pair for pair in engine.image_config(image)["Env"] if not pair.startswith("PATH=")]
    assert found == [f"V{n}={value}" for n, value in enumerate(values)]


def test_a_step_runs_again_exactly_when_what_it_mounts_has_changed(engine, tiny, log):
    """Two cells that differ in one part of the lock, and the first once more."""
    recipe, mark = tiny(), uuid.uuid4()
    part = "--mount=from=read-lock,source=/opt/build/{0},target=/in"
    lines = [f"FROM {BASE} AS read-lock", "RUN --mount=source=lock,target=/in cp -r /in /opt/build"]
    lines += ["FROM scratch AS program", "COPY program /program"]
    lines += [f"FROM {BASE} AS base", "WORKDIR /opt"]
    lines += [f"RUN {part.format('same')} {RANDOM} >/shared # {mark}"]
    lines += [f"FROM base AS {recipe.last_download}", f"RUN {part.format('own')} cp /in /own"]
    lines += [f"RUN --mount=from=program,target=/in cp /in/program /ran; {RANDOM} >/last"]

    def built(own, program):
        files = {"lock/same": "same", "lock/own": f"{own}\n", "program": f"{program}\n"}
        cell = replace(with_dockerfile(recipe, *lines, **files), inputs=files)
        return output_of(
            engine, engine.assemble(cell, {}, log), "cat /shared /own /ran /last"
        ).split()

    first = built("a", "x")
    assert built("b", "y")[:3] == [first[0], "b", "y"]
    # Both mounts are in the cache now, though never yet together.
    assert built("a", "y")[:3] == [first[0], "a", "y"]
    assert built("a", "x") == first


def test_a_step_that_mounts_the_tools_is_cached(engine, tiny, log):
    recipe = tiny()
    lines = [f"FROM {BASE} AS tools", f"RUN echo {uuid.uuid4()} >/tool", "WORKDIR /opt"]
    lines += [f"FROM {BASE} AS {recipe.last_download}"]
    lines += [f"RUN --mount=from=tools,source=/tool,target=/in {RANDOM} >/shared"]

    def built(name):
        cell = replace(with_dockerfile(recipe, *lines, f"RUN echo {name}"), inputs={"cell": name})
        return output_of(engine, engine.assemble(cell, {}, log), "cat /shared")

    assert built("a") == built("b")


def test_a_stored_extension_is_used_and_not_compiled(engine, tiny, log, tmp_path):
    lines = ["ARG TORCH_EXTENSION=compiled", f"FROM {BASE} AS compiled", "RUN exit 4"]
    lines += ["FROM ${TORCH_EXTENSION} AS chosen", f"FROM {BASE} AS verify"]
    recipe = with_dockerfile(
        tiny(), *lines, "RUN --mount=from=chosen,target=/in cp /in/lib /lib.so"
    )
    for digest in (uuid.uuid4().hex, uuid.uuid4().hex):
        write_atomically(tmp_path / "stored/lib", digest)
        write_atomically(tmp_path / "stored/account.json", "{}")
        image = engine.assemble(
            recipe, {"torch": StoredExtension(tmp_path / "stored", digest)}, log
        )
        engine.images.untag(f"hvd-ci-store:{digest}")
        assert output_of(engine, image, "cat /lib.so") == digest


def test_an_image_is_not_found_once_its_base_has_changed(engine, tiny, log, monkeypatch):
    """Also under a registry's name, to which some engines give a digest without any push."""
    recipe, other_base = tiny(start=BASE, host="registry.example.com/"), tiny()
    engine.assemble(recipe, {}, log)
    monkeypatch.setenv("HVD_CI_BASE", BASE)
    assert engine.find(recipe)
    monkeypatch.setenv("HVD_CI_BASE", engine.assemble(other_base, {}, log))
    assert not engine.find(recipe)


def test_an_image_of_another_repository_is_neither_found_nor_removed(engine, tiny, log):
    theirs = tiny(host="registry.example.com/team/")
    ours = replace(theirs, repository=theirs.repository.rpartition("/")[2])
    engine.assemble(theirs, {}, log)
    assert not engine.find(ours)
    engine.tag(theirs.reference, ours.reference)
    engine.tag_cell(ours)
    engine.remove(ours.reference)
    assert engine.image_config(f"{ours.repository}:{ours.cell.name}") is None
    assert (engine.find(ours), engine.find(theirs)) == (None, theirs.reference)


def test_a_users_tags_are_neither_moved_nor_removed(engine, tiny, log):
    recipe = tiny()
    by_cell, kept = (f"{recipe.repository}:{tag}" for tag in (recipe.cell.name, "kept"))
    engine.tag(engine.assemble(recipe, {}, log), kept)
    engine.tag(BASE, by_cell)
    try:
        with pytest.raises(BadInput, match="was not made by hvd-ci"):
            engine.tag_cell(recipe)
        engine.remove(recipe.reference)
        assert engine.find(recipe) is None
        assert engine.image_config(kept) is not None
        assert engine.image_config(by_cell) == engine.image_config(BASE)
    finally:
        engine.remove(kept)
        engine.remove(by_cell)


def test_a_rebuild_uses_no_layer_or_cache_mount_and_replaces_the_image(sparing, tiny, log):
    engine, step = sparing, f"{RANDOM} >>/c/a && cp /c/a /a"
    recipe = tiny(f"RUN --mount=type=cache,id={uuid.uuid4().hex},target=/c {step}", start=BASE)

    def build():
        return output_of(engine, engine.assemble(recipe, {}, log), "cat /a")

    first = build()
    with engine.no_cache():
        second = build()
    assert first not in second
    assert build().startswith(second)


def test_a_rebuild_is_given_no_objects(sparing, tiny, log, tmp_path):
    engine = sparing
    write_atomically(ccache.folder() / "ab/object", b"\xcc\xac stored")
    lines = ["ARG CCACHE_SEED=empty", "FROM scratch AS empty", "COPY . /context"]
    lines += ["FROM ${CCACHE_SEED} AS seed", "FROM scratch AS extension-torch"]
    recipe = with_dockerfile(tiny(), *lines, "COPY --from=seed / /")
    engine.compile(recipe, recipe.extensions[0], 1, tmp_path / 'usual, "so"', log, {})
    with engine.no_cache():
        engine.compile(recipe, recipe.extensions[0], 1, tmp_path / "afresh", log, {})
    assert [path.parent.name for path in tmp_path.glob("*/ab")] == ['usual, "so"']
    assert temporary_tags.new_name().split(":")[1][:-12] not in ask(engine, "images")


def test_the_survey_is_of_the_bases_own_user(engine, tiny, log):
    program = "printf '#!/bin/sh\\nid -u' >/usr/local/bin/python3; chmod +x /usr/local/bin/python3"
    base = engine.assemble(tiny(f"RUN {program}", "USER 77", start=BASE), {}, log)
    assert json.loads(engine.inspect_python(base)) == 77


def test_a_cache_mount_counts_towards_the_limit_and_can_be_evicted(engine, tiny, log):
    size = random.randint(10, 90) * 2**20
    mount = f"RUN --mount=type=cache,id={uuid.uuid4().hex},target=/c"
    fill = f"{mount} head -c {size} /dev/zero >/c/a && : /hvd-ci/run.py step"
    engine.assemble(tiny(fill, start=BASE), {}, log)

    def ours():
        return [it for it in engine.build_cache() if 0 <= sum(it.sizes.values()) - size < 2**16]

    (entry,) = ours()
    assert 0 < time.time() + 2 - entry.last_used < 120
    entry.remove()
    assert not ours()


def test_an_images_base_layers_follow_its_base_and_not_its_own_steps(engine, tiny, log):
    def built(start):
        return engine.assemble(tiny(f"RUN echo {uuid.uuid4()} >/a", start=start), {}, log)

    base, newer = built(BASE), built(BASE)
    first, second = (engine.base_layers_of(built(base), base) for _ in range(2))
    assert first == second != engine.base_layers_of(built(newer), newer)
