"""The library beside other people's Numba, joblib's settings, and a cache that a crash has damaged."""

import threading

import joblib
import numba
import numpy as np
import pytest
from numba.core import event

import unjitter as uj
from unjitter.numerics import jit


def test_a_function_with_no_module_still_compiles():
    names = {}
    exec("def double(x): return 2 * x", names)
    with event.install_listener("numba:compile", jit._CompileNotice()):  # one that has not yet spoken
        assert numba.njit(names["double"])(2) == 4


def triple(x):
    return 3 * x


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:30], lambda data: data.replace(b"numba.", b"moved.")]
)
def test_a_cache_file_that_cannot_be_read_is_made_again(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    jit.kernel(triple)(1)
    [path] = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert jit.kernel(triple)(2) == 6
    again = jit.kernel(triple)
    assert (again(3), len(again.stats.cache_hits)) == (9, 1)


@pytest.mark.parametrize("config", [{"backend": "sequential"}, {"n_jobs": 1}])
def test_one_after_another_starts_no_thread(monkeypatch, config):
    started = []
    monkeypatch.setattr(
        threading.Thread, "start", lambda self, start=threading.Thread.start: started.append(start(self))
    )
    x = np.random.default_rng(0).normal(0, 1, 300_000)
    with joblib.parallel_config(**config):
        alone = uj.denoise(x, (0, 1), by=np.arange(len(x)) % 2)
    assert not started
    assert np.array_equal(alone, uj.denoise(x, (0, 1), by=np.arange(len(x)) % 2))
