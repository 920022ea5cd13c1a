"""The ELM's fitness, which solves the output weights of a whole population."""

import math
from functools import partial
from typing import Any

import attrs
import numba
import numpy as np

from mhopt import FloatArray
from mhopt_plugins.acceleration.parallel import parallel_for
from mhopt_plugins.models.networks.fitness import least_squares
from mhopt_plugins.models.networks.fitness.tiles import pack, unpack
from mhopt_plugins.models.networks.weights import sigmoid

_MIN_RIDGE = 1e-24  # Per row. Like a pseudo-inverse, it ignores directions lost in rounding.


@attrs.frozen(eq=False)
class ElmFitness:
    """The RMSE of each hidden layer with its best output weights, their penalty included."""

    tiles: FloatArray
    rows: int
    hidden: int
    outputs: int
    ridge: float
    by_qr: bool
    """The units are so many that they are all but dependent, and no normal equations will do."""
    single: FloatArray | None
    """The inputs in single precision, if their weighted sums are most of a search's work."""

    @classmethod
    def on(cls, X: FloatArray, T: FloatArray, hidden: int, ridge: float = 0.0) -> "ElmFitness":
        (rows, inputs), tiles = X.shape, pack(X, T)
        # Units resemble polynomials, of which those beyond the sixth degree drown in rounding.
        by_qr = not ridge and hidden >= min(rows, math.comb(inputs + 6, 6))
        ridge = max(ridge, _MIN_RIDGE * tiles[:, 0].size)
        single = pack(X, dtype=np.float32) if inputs >= 16 and rows >= 200 else None
        return cls(tiles, rows, hidden, T.shape[1], ridge, by_qr, single)

    def __call__(self, genomes: FloatArray) -> FloatArray:
        return np.sqrt(self.solve(genomes, self.single)[0] / (self.rows * self.outputs))

    def solve(
        self, genomes: FloatArray, single: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """For each genome, the least |Hβ - T|² + ridge·|β|², and that β as (outputs, hidden)."""
        (agents, genes), size = genomes.shape, self.hidden + self.outputs
        errors, weights = np.empty(agents), np.empty((agents, self.outputs, self.hidden))
        work = (
            self.tiles[:, 0].size * (genes + size * size / 2 + 20 * self.hidden) / 8 + size**3 / 4
        )
        solver = self._in_numpy if numba.config.DISABLE_JIT else partial(self._compiled, single)
        parallel_for(solver, agents, agents * work, genomes, errors, weights)
        return errors, weights

    def _compiled(
        self, single: Any, start: int, stop: int, genomes: Any, errors: Any, weights: Any
    ) -> None:
        agents = np.arange(start, stop)
        least_squares.solve(
            agents, genomes, self.tiles, self.ridge, errors, weights, self.by_qr, single
        )

    def _in_numpy(self, start: int, stop: int, genomes: Any, errors: Any, weights: Any) -> None:
        m, (X, T, _) = self.hidden, np.hsplit(unpack(self.tiles), [-self.outputs - 1, -1])
        T = np.pad(T, ((0, m), (0, 0)))
        for agent in range(start, stop):
            W, b = genomes[agent, :-m].reshape(m, -1), genomes[agent, -m:]
            H = np.vstack([sigmoid(X @ W.T + b), math.sqrt(self.ridge) * np.eye(m)])
            weights[agent] = np.linalg.lstsq(H, T, rcond=0)[0].T
            errors[agent] = np.sum((H @ weights[agent].T - T) ** 2)
