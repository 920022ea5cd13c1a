"""The compiled kernels against the plain formulas."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from mhopt_plugins.models.networks.fitness.elm import ElmFitness
from mhopt_plugins.models.networks.fitness.mlp import SkipLayerError, SquaredError
from mhopt_plugins.models.networks.fitness.tiles import cached_tiles, pack
from mhopt_plugins.models.networks.weights import NetworkWeights, genome_length

shapes = st.tuples(st.integers(1, 9), st.integers(1, 12), st.integers(1, 3))


def table(rows, shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, shape[0])), rng.normal(size=(rows, shape[2])), rng


def pieces(genome, *shapes):
    parts = np.split(genome, np.cumsum([np.prod(shape) for shape in shapes]))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]


def hidden_layer(genome, X, m):
    W, b = pieces(genome, (m, X.shape[1]), m)
    return expit(X @ W.T + b)


def emotional(genome, x, d, m, k):
    W, b, v, c, G, P, A, B, Q, U, q = pieces(
        genome, (m, d), m, (k, m), k, (3, d + m + k), (3, m, d), *[(m, 3)] * 3, (k, m, 3), (k, 3)
    )
    z0 = expit(W @ x + b)
    H = np.tanh(G @ np.r_[x, z0, v @ z0 + c] / np.sqrt(d + m + k))
    z = (1 + A @ H) * expit((1 + B @ H) * ((W + np.tensordot(H, P, 1)) @ x) + b + Q @ H)
    return (v + U @ H) @ z + c + q @ H


def outputs(genome, shape, X):
    return NetworkWeights(shape, genome).outputs(X)


def test_the_logistic_is_accurate_everywhere():
    z = np.r_[np.linspace(-340, 690, 20_001), 1e300]
    # For one row with a target of 1 and a ridge of 1, the output weight is σ / (σ² + 1).
    weights = ElmFitness.on(np.zeros((1, 1)), np.ones((1, 1)), 1, 1.0).solve(np.c_[z, z])[1]
    assert weights.ravel() == pytest.approx(expit(z) / (expit(z) ** 2 + 1), rel=1e-13, abs=0)


@given(st.integers(30, 300), shapes, st.sampled_from([1e-6, 0.01, 1.0]))
def test_elm_solves_ridge_regression(rows, shape, ridge):
    (X, T, rng), (d, m, k) = table(rows, shape), shape
    layers = rng.uniform(-1, 1, (3, m * (d + 1)))
    errors, weights = ElmFitness.on(X, T, m, ridge).solve(layers)
    for layer, error, found in zip(layers, errors, weights, strict=True):
        stacked = np.vstack([hidden_layer(layer, X, m), np.sqrt(ridge) * np.eye(m)])
        beta, squares, *_ = np.linalg.lstsq(stacked, np.vstack([T, np.zeros((m, k))]))
        assert error == pytest.approx(squares.sum(), rel=1e-7)
        assert stacked @ found.T == pytest.approx(stacked @ beta, abs=1e-5)


@pytest.mark.parametrize("rows", [5, 21, 300])
@pytest.mark.parametrize("fault", ["none", "small", "tiny", "twins", "saturated", "zero"])
def test_elm_matches_least_squares_on_ill_conditioned_layers(rows, fault):
    X, T, rng = table(rows, (4, 12, 1))
    W, b = rng.uniform(-1, 1, (12, 4)), rng.uniform(-1, 1, 12)
    if fault == "twins":
        W[6:], b[6:] = W[:6], b[:6]
    layer = np.r_[W.ravel(), b] * {"small": 0.02, "tiny": 2e-3, "saturated": 1e4, "zero": 0}.get(
        fault, 1
    )
    H, fitness = hidden_layer(layer, X, 12), ElmFitness.on(X, T, 12)
    least = np.sqrt(np.mean((H @ np.linalg.lstsq(H, T, rcond=1e-12)[0] - T) ** 2))
    achieved = np.sqrt(np.mean((H @ fitness.solve(layer[None])[1][0].T - T) ** 2))
    assert [fitness(layer[None])[0], achieved] == pytest.approx([least] * 2, rel=1e-4, abs=1e-4)


def test_long_tables_are_summed_in_spans():
    d, m, _ = shape = 30, 3, 2
    X, T, rng = table(9001, shape)
    assert len(pack(X, dtype=np.float32)) > 2 * cached_tiles(pack(X, dtype=np.float32))
    genomes = rng.uniform(-0.3, 0.3, (19, genome_length(shape, False)))
    layers = genomes[:, : m * (d + 1)]
    least = [np.linalg.lstsq(hidden_layer(layer, X, m), T)[1].sum() for layer in layers]
    assert ElmFitness.on(X, T, m).solve(layers)[0] == pytest.approx(least, rel=1e-9)
    errors = [np.mean((outputs(genome, shape, X) - T) ** 2) for genome in genomes]
    assert SquaredError.on(X, T, shape)(genomes) == pytest.approx(errors, rel=1e-6)


@pytest.mark.parametrize("inputs", [63, 64, 65, 128, 150])
@pytest.mark.parametrize("hidden", [1, 4, 5])
def test_wide_tables_are_summed_in_parts(inputs, hidden):
    X, T, rng = table(40, shape := (inputs, hidden, 1))
    genome = rng.uniform(-0.3, 0.3, genome_length(shape, False))
    error = np.mean((outputs(genome, shape, X) - T) ** 2)
    assert SquaredError.on(X, T, shape)(genome[None]) == pytest.approx(error, rel=1e-5)
    least = np.linalg.lstsq(hidden_layer(genome, X, hidden), T)[1]
    layer = genome[None, : hidden * (inputs + 1)]
    assert ElmFitness.on(X, T, hidden).solve(layer)[0] == pytest.approx(least, rel=1e-7)


@given(st.integers(1, 70), shapes)
def test_enn_follows_its_equations(rows, shape):
    X, T, rng = table(rows, shape)
    genome = rng.uniform(-1, 1, genome_length(shape, True))
    expected = np.array([emotional(genome, x, *shape) for x in X])
    assert outputs(genome, shape, X) == pytest.approx(expected, abs=1e-11)
    assert SquaredError.on(X, T, shape)(genome[None]) == pytest.approx(
        np.mean((expected - T) ** 2), rel=1e-5
    )


@given(shapes)
def test_an_enn_without_hormones_is_an_mlp(shape):
    (X, _, rng), (d, m, k) = table(40, shape), shape
    genome, plain = rng.uniform(-1, 1, genome_length(shape, True)), genome_length(shape, False)
    genome[plain : plain + 3 * (d + m + k)] = 0
    _, v, c = pieces(genome, m * d + m, (k, m), k)
    expected = hidden_layer(genome, X, m) @ v.T + c
    assert outputs(genome, shape, X) == pytest.approx(expected, abs=1e-12)
    assert outputs(genome[:plain], shape, X) == pytest.approx(expected, abs=1e-12)
    assert genome_length((d, m, 1), True) == 4 * m * d + 17 * m + 3 * d + 7


@given(shapes, st.sampled_from([1, 70]))
def test_the_skip_layer_error_is_a_joint_least_squares_fit(shape, copies):
    X, T, rng = table(60, shape)
    X, shape = np.tile(X, copies) / copies**0.5, (shape[0] * copies, *shape[1:])  # Perhaps wide.
    genome = rng.uniform(-1, 1, genome_length(shape, False))
    fitness = SkipLayerError.on(X, T, shape, ridge=1e-14)
    designs = [np.c_[X, np.ones(60), output] for output in outputs(genome, shape, X).T]
    fits = np.transpose([D @ np.linalg.lstsq(D, t)[0] for D, t in zip(designs, T.T, strict=True)])
    assert fitness(genome[None]) == pytest.approx(np.mean((fits - T) ** 2), rel=1e-5)
    assert fitness.weights(genome).outputs(X) == pytest.approx(fits, abs=1e-4)


def test_values_depend_on_neither_batch_nor_threads(monkeypatch):
    X, T, rng = table(2000, shape := (6, 10, 2))
    for fitness, genes in [
        (ElmFitness.on(X, T, 10), 70),
        (ElmFitness.on(X[:, :2], T, 22), 66),  # Some of these need QR, and others do not.
        (SquaredError.on(X, T, shape), genome_length(shape, True)),
        (SkipLayerError.on(X, T, shape, 0.01), genome_length(shape, False)),
    ]:
        genomes = rng.uniform(-1, 1, (31, genes))
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)
        assert fitness(genomes).tolist() == [fitness(genome[None])[0] for genome in genomes]


@pytest.mark.parametrize(("rows", "inputs"), [(200, 16), (225, 70), (290, 130), (9001, 30)])
@pytest.mark.parametrize("noise", [1, 1e-3, 1e-5])
def test_a_search_on_a_wide_table_has_six_digits_however_collinear_it_is(rows, inputs, noise):
    X, T, rng = table(rows, (inputs, 9, 2))
    X = X[:, :1] + noise * X
    layers = rng.uniform(-1, 1, (11, 9 * (inputs + 1))) / np.sqrt(inputs)
    fitness = ElmFitness.on(X, T, 9)
    least = [np.linalg.lstsq(hidden_layer(layer, X, 9), T, rcond=0)[1].sum() for layer in layers]
    assert fitness.single is not None
    assert fitness(layers) == pytest.approx(np.sqrt(np.divide(least, T.size)), rel=1e-6)
    assert fitness(layers).tolist() == [fitness(layer[None])[0] for layer in layers]
