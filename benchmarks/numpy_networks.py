"""The networks in plain NumPy, for one genome or for a population of them."""

import numpy as np


def genes(model, d, m):
    return m * d + {"elm": m, "mlp": 2 * m + 1, "enn": 3 * m * d + 17 * m + 3 * d + 7}[model]


def _matrices(genome, *shapes):
    start = 0
    for rows, columns in shapes:
        stop = start + rows * columns
        yield genome[..., start:stop].reshape(*genome.shape[:-1], rows, columns)
        start = stop


def _logistic(z):
    return 1 / (1 + np.exp(-z))


def hidden_layer(genome, X, m):
    W, b = _matrices(genome, (m, X.shape[1]), (m, 1))
    return _logistic(W @ X.T + b)


def mlp(genome, X, m):
    W, b, v, c = _matrices(genome, (m, X.shape[1]), (m, 1), (1, m), (1, 1))
    return (v @ _logistic(W @ X.T + b) + c)[..., 0, :]


def enn(genome, X, m):
    d, x = X.shape[1], X.T
    shapes = (m, d), (m, 1), (1, m), (1, 1), (3, d + m + 1), *[(m, d)] * 3, *[(m, 3)] * 4, (1, 3)
    W, b, v, c, G, *P, A, B, Q, U, q = _matrices(genome, *shapes)
    drive = W @ x
    z0 = _logistic(drive + b)
    glands = G[..., :d] @ x + G[..., d:-1] @ z0 + G[..., -1:] * (v @ z0 + c)
    H = np.tanh(glands / np.sqrt(d + m + 1))
    drive = drive + sum(H[..., h : h + 1, :] * (P[h] @ x) for h in range(3))
    z = (1 + A @ H) * _logistic((1 + B @ H) * drive + b + Q @ H)
    return (v @ z + c + q @ H)[..., 0, :] + ((U @ H) * z).sum(axis=-2)


FORWARD = {"mlp": mlp, "enn": enn}
