"""Long searches move in compiled loops, on draws of their own."""

import os
import subprocess
import sys

import numba  # noqa: F401  Once it is loaded, searches soon use it.
import numpy as np
import pytest
from scipy import stats

import mhopt
from mhopt_plugins.acceleration import elementwise, fusion
from mhopt_plugins.acceleration.draws import splitmix, uniform

LEVELS = 2**16


def test_splitmix_gives_the_published_sequence():
    counter = np.arange(1, 6, dtype=np.uint64)[None]
    assert splitmix(counter, np.uint64(1234567)).ravel().tolist() == [
        6457827717110365317,
        3203168211198807973,
        9817491932198370423,
        4593380528125082431,
        16408922859458223821,
    ]


@pytest.mark.parametrize("count", [9_999, 400_001])
def test_draws_are_uniform_and_independent(count):
    rng = np.random.default_rng(0)
    first, second = uniform(rng, count), uniform(rng, count)
    assert first.shape == (count,)
    for a, b in [(first, second), (first[1:], first[:-1]), (first[4:], first[:-4])]:
        for cells in (a // (LEVELS // 16) * 16 + b // (LEVELS // 16), a % 16 * 16 + b % 16):
            assert stats.chisquare(np.bincount(cells, minlength=256)).pvalue > 0.001


@pytest.mark.parametrize(("size", "dimensions"), [(51, 333), (2001, 4), (5, 1)])
@pytest.mark.parametrize("name", ["gwo", "igwo", "pso", "ga"])
def test_a_search_is_the_same_compiled_or_not(monkeypatch, name, size, dimensions):
    def proposals():
        seen = []

        def bowl(X):
            seen.append(X)
            return ((X - 0.9) ** 2).sum(axis=1)

        settings = {"optimizer": f"{name}:population={size}", "budget": 3 * size, "seed": 0}
        mhopt.minimize(bowl, [(-1, 2)] * dimensions, batched=True, **settings)
        return np.concatenate(seen)

    loops, apply = [], elementwise.apply
    monkeypatch.setattr(elementwise, "apply", lambda *args: loops.append(1) or apply(*args))
    monkeypatch.setattr(fusion, "_CELLS_WORTH_COMPILING", 0)
    compiled, count = proposals(), len(loops)
    monkeypatch.setattr(fusion, "_CELLS_WORTH_COMPILING", np.inf)
    assert np.array_equal(proposals(), compiled)
    assert len(loops) == count > 0


def test_numba_is_loaded_only_for_a_long_search_and_its_loops_are_cached():
    program = """
import sys, mhopt
from mhopt_plugins.acceleration import fusion
from mhopt_plugins.optimizers import gwo
fusion._CELLS_WORTH_COMPILING = fusion._CELLS_WORTH_LOADING_NUMBA = 100_000
for budget in (500, 2000):
    mhopt.minimize(sum, [(-1, 1)] * 100, optimizer="gwo:population=100", budget=budget)
    print("numba" in sys.modules)
from mhopt_plugins.acceleration import elementwise
print(len(elementwise._loop(gwo._hunt.__wrapped__).stats.cache_hits))
"""
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["False", "True", "1"]


def test_a_search_works_where_the_user_has_turned_numba_off():
    program = (
        "import numba, mhopt; from mhopt_plugins.acceleration import fusion; "
        "fusion._CELLS_WORTH_COMPILING = 0; "
        "print(mhopt.minimize(sum, [(0, 1)] * 200, optimizer='gwo', budget=1000, seed=0).fun)"
    )
    off = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=off)
    expected = mhopt.minimize(sum, [(0, 1)] * 200, optimizer="gwo", budget=1000, seed=0)
    assert float(printed) == expected.fun
