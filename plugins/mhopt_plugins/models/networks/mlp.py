"""Multilayer perceptron with one logistic hidden layer, all of whose weights are searched."""

import warnings
from typing import ClassVar

import attrs
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mhopt import FloatArray, Scaling, Tuner
from mhopt_plugins.models.networks.forward_kernel import Shape, genome_length, moments
from mhopt_plugins.models.networks.net import Net, weight_space
from mhopt_plugins.models.networks.network import Network
from mhopt_plugins.models.networks.strips import pack


@attrs.frozen(eq=False)
class SquaredError:
    """Each network's mean squared error."""

    shape: Shape
    strips: FloatArray
    energy: float  # Σ target²
    cells: int

    @classmethod
    def on(cls, X: FloatArray, T: FloatArray, shape: Shape) -> "SquaredError":
        return cls(shape, pack(X, T), float(np.sum(T**2)), T.size)

    def __call__(self, genomes: FloatArray) -> FloatArray:
        sums = moments(np.ascontiguousarray(genomes), self.shape, self.strips)
        with_targets, with_itself = np.trace(sums, axis1=1, axis2=2), sums[:, :, -1].sum(axis=1)
        return np.asarray(np.maximum(self.energy - 2 * with_targets + with_itself, 0) / self.cells)


@attrs.frozen
class MLP(Network):
    usual_hidden: ClassVar[int] = 10
    penalties: ClassVar[tuple[float, ...]] = (0.1,)
    emotional: ClassVar[bool] = False
    scaling = staticmethod(Scaling.unit)

    def train(
        self, X: FloatArray, T: FloatArray, hidden: int, penalty: float | None, search: Tuner
    ) -> Net:
        shape = (X.shape[1], hidden, T.shape[1])
        if not search.tuning:
            return Net(shape, _descend(X, T, hidden, penalty or 1e-4, search.seed()))
        space = weight_space(genome_length(shape, self.emotional))
        return Net(shape, search(space, SquaredError.on(X, T, shape), batched=True))


def _descend(X: FloatArray, T: FloatArray, hidden: int, penalty: float, seed: int) -> FloatArray:
    """The genome that backpropagation finds."""
    from sklearn.neural_network import MLPRegressor

    trained = MLPRegressor((hidden,), activation="tanh", solver="lbfgs", alpha=penalty)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        trained.set_params(random_state=seed).fit(X, T[:, 0] if T.shape[1] == 1 else T)
    (W, v), (b, c) = trained.coefs_, trained.intercepts_
    # tanh trains better, and is the same unit rescaled: tanh z = 2σ(2z) - 1.
    return np.concatenate([2 * W.T.ravel(), 2 * b, 2 * v.T.ravel(), c - v.sum(axis=0)])
