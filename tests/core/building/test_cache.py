"""The cache of engines."""

import os
import random
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pytest

import tripscope
from lower_layers import lowering_of
from support import wait_for
from tripscope import tp
from tripscope_core.building import cache
from tripscope_core.building.engine import Job
from tripscope_core.cuda import driver, gpu
from tripscope_core.cuda.targets import find_target

KEYS = [f"{number:064x}" for number in range(8)]


def compilation_of(weight=None, size=(1, 2, 4), op=tp.relu, **options):
    weight = tp.Tensor(np.ones((64, 64), np.float32) if weight is None else weight)
    return lowering_of(lambda a: op(a @ weight), tp.InputInfo([size, 64], tp.float32), **options).compilation()


def job(compilation):
    return Job(compilation.blueprint, compilation.options)


def store(where, key, content):
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.flush()
        where.store(key, {"plan": file}, 1.5)


def fetch(where, key):
    with tempfile.TemporaryFile() as file:
        seconds = where.fetch(key, {"plan": file})
        file.seek(0)
        content = file.read()
    assert seconds == 1.5 if content else seconds is None
    return content


@contextmanager
def files_of_at_most(size):
    """Writing more fails, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_the_same_model_is_built_once_and_again_after_damage(engine_cache, monkeypatch):
    first = compilation_of()
    assert not first.engine().cached
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "Popen")
        second = compilation_of()
        assert second.engine().cached
    (entry,) = engine_cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:5000])
    assert second.engine().plan[:] == first.engine().plan[:]
    assert second.engine().layers == first.engine().layers
    assert [compilation_of().engine().cached for _ in range(2)] == [False, True]
    assert engine_cache.stat().st_mode & 0o077 == 0


def test_the_key_follows_whatever_affects_the_build(monkeypatch):
    weight = np.ones((64, 64), np.float32)
    weight[-1, -1] = 2
    plain = job(compilation_of())
    others = [
        compilation_of(weight),
        compilation_of(size=(1, 2, 5)),
        compilation_of(op=tp.tanh),
        compilation_of(optimization_level=1),
    ]
    l4 = find_target("L4")
    for_l4, local = (
        plain._replace(options=plain.options._replace(target=each)) for each in (l4, l4._replace(is_local=True))
    )
    keys = [cache.key_of(each) for each in [plain, for_l4, local, *map(job, others)]]
    assert cache.key_of(job(compilation_of())) == keys[0]
    monkeypatch.setattr(driver, "device", lambda: "another GPU")
    assert cache.key_of(for_l4) == keys[1]
    keys.append(cache.key_of(local))
    monkeypatch.setattr(cache, "product_name", lambda: "TensorRT 99")
    keys.append(cache.key_of(local))
    read = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path).replace(b"class GraphNetwork", b"class Edited"))
    monkeypatch.setattr(cache, "code_of", cache.code_of.__wrapped__)  # as in a new process
    keys.append(cache.key_of(local))
    assert len(set(keys)) == len(keys)


def test_weights_that_change_during_a_build_reach_neither_the_engine_nor_its_key(engine_cache, monkeypatch):
    weight, fetch = np.ones((64, 64), np.float32), cache.Cache.fetch
    monkeypatch.setattr(cache.Cache, "fetch", lambda *arguments: weight.fill(2) or fetch(*arguments))
    plan = compilation_of(weight).engine().plan[:]
    assert np.float32(2).tobytes() * 16 not in plan and np.float32(1).tobytes() * 16 in plan
    assert compilation_of(np.ones_like(weight)).engine().cached and not compilation_of(weight).engine().cached


def test_an_entry_is_stored_after_its_files_close_and_before_python_exits(tmp_path):
    code = """if True:
        import pathlib, sys, tempfile, time, test_cache as t
        store = t.cache.Cache.store
        t.cache.Cache.store = lambda *arguments: time.sleep(0.2) or store(*arguments)
        where = t.cache.Cache(pathlib.Path(sys.argv[1]), 1e6)
        for key in t.KEYS[:2]:
            assert key == t.KEYS[0] or t.fetch(where, t.KEYS[0]) == b"plan"
            with tempfile.TemporaryFile(buffering=0) as file:
                file.write(b"plan")
                where.store_in_background(key, {"plan": file}, 1.5)
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code, tmp_path], env=environment, check=True)
    assert fetch(cache.Cache(tmp_path, 1e6), KEYS[1]) == b"plan"


def test_a_killed_builder_leaves_no_entry(engine_cache):
    others = set(psutil.Process().children())
    build = compilation_of().start_build()
    (builder,) = wait_for(lambda: set(psutil.Process().children()) - others)
    builder.kill()
    with pytest.raises(tp.TripyException, match=r"was killed \(signal 9"):
        build.wait()
    assert not engine_cache.exists()


def test_no_room_for_the_engine_is_an_error_that_says_so(engine_cache):
    x = tripscope.explore(lambda a: tp.relu(a @ tp.Tensor(np.ones((64, 64), np.float32))), np.ones((2, 64), np.float32))
    assert x.error is None
    with files_of_at_most(10_000), pytest.raises(tp.TripyException, match="File too large"):
        x.stages["engine"]
    assert x.stages["network"].nodes and not engine_cache.exists()


def test_no_room_in_the_cache_costs_only_the_entry(tmp_path):
    where = cache.Cache(tmp_path, 1e6)
    store(where, KEYS[0], b"old")
    with files_of_at_most(10_000):
        store(where, KEYS[1], bytes(9_999))
    assert [path.stem for path in tmp_path.iterdir()] == KEYS[:1] and fetch(where, KEYS[0]) == b"old"
    unusable = cache.Cache(tmp_path / f"{KEYS[0]}.zip" / "under a file", 1e6)
    store(unusable, KEYS[0], b"new")
    assert not fetch(unusable, KEYS[0])


def test_a_damaged_entry_is_a_miss_and_never_a_wrong_engine(tmp_path):
    where, rng = cache.Cache(tmp_path, 1e6), random.Random(0)
    content, path = rng.randbytes(200), tmp_path / f"{KEYS[0]}.zip"
    store(where, KEYS[0], content)
    whole = path.read_bytes()
    for index in range(len(whole)):
        path.write_bytes(whole[:index] + bytes([whole[index] ^ 1 << rng.randrange(8)]) + whole[index + 1 :])
        assert fetch(where, KEYS[0]) in (b"", content)
    (tmp_path / f"{KEYS[1]}.zip").write_bytes(whole)
    assert not fetch(where, KEYS[1])


def test_what_was_used_longest_ago_goes_first_and_other_files_stay(tmp_path):
    where = cache.Cache(tmp_path, 35_000)
    own, abandoned, in_progress = tmp_path / "notes.zip", tmp_path / f".{0:032}.tmp", tmp_path / f".{1:032}.tmp"
    for path in (own, abandoned, in_progress):
        path.touch()
    for path in (own, abandoned):
        os.utime(path, (0, 0))
    for age, key in enumerate(KEYS[:3]):
        store(where, key, bytes(10_000))
        os.utime(tmp_path / f"{key}.zip", (age, age))
    assert fetch(where, KEYS[0])
    store(where, KEYS[3], bytes(10_000))
    store(where, KEYS[4], bytes(40_000))
    assert [bool(fetch(where, key)) for key in KEYS[:5]] == [True, False, True, True, False]
    assert (own.exists(), abandoned.exists(), in_progress.exists()) == (True, False, True)


def test_entries_are_private_in_a_folder_that_others_may_read(tmp_path):
    where, (older, replaced, new) = cache.Cache(tmp_path, 1e6), (tmp_path / f"{key}.zip" for key in KEYS[:3])
    tmp_path.chmod(0o777)
    for path in (older, replaced):
        path.touch()
        path.chmod(0o644)
    mask = os.umask(0)
    try:
        store(where, KEYS[1], b"weights")
        store(where, KEYS[2], b"weights")
    finally:
        os.umask(mask)
    assert [path.stat().st_mode & 0o777 for path in (older, replaced, new)] == [0o600] * 3


def test_a_link_in_the_cache_is_not_written_through(tmp_path):
    where, elsewhere = cache.Cache(tmp_path, 1e6), tmp_path / "public.txt"
    elsewhere.write_text("mine")
    (tmp_path / f"{KEYS[0]}.zip").symlink_to(elsewhere)
    store(where, KEYS[0], b"weights")
    assert elsewhere.read_text() == "mine" and fetch(where, KEYS[0]) == b"weights"


def test_another_users_entry_is_not_trusted(tmp_path, monkeypatch):
    where, owner = cache.Cache(tmp_path, 1e6), os.geteuid()
    store(where, KEYS[0], b"plan")
    monkeypatch.setattr(os, "geteuid", lambda: owner + 1)
    assert not fetch(where, KEYS[0])


def churn(where, seed):
    """Stores and fetches at random, in a cache that is too small, and counts the hits."""
    rng, hits = random.Random(seed), 0
    for _ in range(200):
        key = rng.choice(KEYS)
        content = fetch(where, key)
        assert content in (b"", key.encode() * 1000)
        hits += bool(content)
        store(where, key, key.encode() * 1000)
    return hits


def test_processes_share_a_cache(tmp_path):
    code = "import sys, pathlib, test_cache as t; print(t.churn(t.cache.Cache(pathlib.Path(sys.argv[1]), 3e5), {}))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    commands = [[sys.executable, "-c", code.format(seed), tmp_path] for seed in range(3)]
    with ThreadPoolExecutor() as pool:
        assert all(map(int, pool.map(lambda command: subprocess.check_output(command, env=environment), commands)))
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 3e5


def test_the_environment_moves_bounds_and_switches_off_the_cache(monkeypatch, tmp_path):
    assert cache.configured() is None
    monkeypatch.setenv("TRIPSCOPE_CACHE_MB", "2.5")
    monkeypatch.setenv("TRIPSCOPE_CACHE_DIR", str(tmp_path))
    assert cache.configured() == (tmp_path / "engines", 2.5e6)
    monkeypatch.delenv("TRIPSCOPE_CACHE_DIR")
    assert "tripscope" in cache.configured().folder.parts
    monkeypatch.setenv("TRIPSCOPE_CACHE_MB", "lots")
    with pytest.raises(tp.TripyException, match="TRIPSCOPE_CACHE_MB must be a number"):
        compilation_of().engine()


@pytest.mark.gpu
def test_a_cached_engine_runs(engine_cache):
    if not cache.configured():
        pytest.skip("the cache needs blake3 and platformdirs")
    rows, compilations = np.ones((2, 64), np.float32), [compilation_of(), compilation_of()]
    for each in compilations:
        assert gpu.to_host(each.run([rows])[0]).tolist() == (rows * 64).tolist()
    assert [each.engine().cached for each in compilations] == [False, True]
