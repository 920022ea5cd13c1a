"""The normal distribution that CMA-ES adapts, with the active update and diagonal decoding.

Akimoto and Hansen (2020), Evolutionary Computation 28(3), 405-435. A sample is m + σ·D·√C·z. The
scales D learn fast; the correlations C learn slowly, and leaving them out makes every step O(d).
The equations are numbered as in Hansen (2016), The CMA evolution strategy: a tutorial.
"""

import math

import attrs
import numpy as np

from mhopt import BoolArray, FloatArray
from mhopt_plugins.acceleration.blas import one_blas_thread


def rank_weights(population: int) -> FloatArray:
    """Best first. The better half sums to 1 and the worse half to -1."""
    raw = np.log((population + 1) / 2 / np.arange(1, population + 1))  # Eq. 49
    return np.asarray(raw / np.where(raw > 0, raw[raw > 0].sum(), -raw[raw < 0].sum()))


@attrs.frozen(eq=False)
class LearningRates:
    """How fast D or C learns, which depends on how many free entries it has."""

    rank_one: float
    rank_mu: FloatArray  # c_μ times the weight of each rank.
    path: float

    @classmethod
    def of(cls, entries: float, d: int, weights: FloatArray) -> "LearningRates":
        mu_eff, mu_eff_negative = (
            1 / float(w @ w) for w in (weights.clip(0), weights.clip(None, 0))
        )
        c_1 = 1 / (2 * (entries / d + 1) * (d + 1) ** 0.75 + mu_eff / 2)
        c_mu = min(
            1 - c_1, c_1 * (mu_eff + 1 / mu_eff - 2 + len(weights) / (2 * len(weights) + 10))
        )
        active = min(1 + c_1 / c_mu, 1 + 2 * mu_eff_negative / (mu_eff + 2))
        return cls(
            c_1, c_mu * weights * np.where(weights < 0, active, 1), math.sqrt(mu_eff * c_1) / 2
        )


@attrs.frozen(eq=False)
class EvolutionPath:
    """A fading sum of the mean's steps, and the variance it would have under random selection."""

    vector: FloatArray
    variance: float = 0.0

    def extended(self, step: FloatArray, rate: float, h_sigma: bool = True) -> "EvolutionPath":
        gain = rate * (2 - rate) * h_sigma
        vector = (1 - rate) * self.vector + math.sqrt(gain) * step
        return EvolutionPath(vector, (1 - rate) ** 2 * self.variance + gain)


@attrs.frozen(eq=False)
class Correlations:
    rates: LearningRates
    path: EvolutionPath
    root: FloatArray  # √C
    inverse_root: FloatArray
    pending: FloatArray  # Updates since the last decomposition, in the coordinates of z.
    age: int = 0
    elongation: float = 1.0  # The longest axis over the shortest.

    @classmethod
    def none(cls, d: int, weights: FloatArray) -> "Correlations":
        rates = LearningRates.of(d * (d + 1) / 2, d, weights)
        return cls(rates, EvolutionPath(np.zeros(d)), np.eye(d), np.eye(d), np.zeros((d, d)))

    def updated(
        self, z: FloatArray, emphasis: FloatArray, path: EvolutionPath, scales: FloatArray
    ) -> tuple["Correlations", FloatArray]:
        """The next correlations, and the scales with what C has learnt about them moved in."""
        rates, d = self.rates, len(scales)
        white = (path.vector / scales) @ self.inverse_root
        change = self.pending + (z.T * (rates.rank_mu * emphasis)) @ z
        change += rates.rank_one * white * white[:, None]
        change.flat[:: d + 1] -= rates.rank_one * path.variance + rates.rank_mu @ (emphasis > 0)
        # Decomposing is O(d³), so it waits until C has changed enough to matter.
        learnt = (self.age + 1) * (rates.rank_one + rates.rank_mu[: len(z) // 2].sum())
        if learnt < max(0.5 / d, 0.05):
            roots = self.root, self.inverse_root
            return Correlations(rates, path, *roots, change, self.age + 1, self.elongation), scales
        with one_blas_thread():
            return self._decomposed(change, path, scales)

    def _decomposed(
        self, change: FloatArray, path: EvolutionPath, scales: FloatArray
    ) -> tuple["Correlations", FloatArray]:
        rates, d = self.rates, len(scales)
        if np.vdot(change, change) > 0.75**2:  # No axis may lose more than 3/4 of its variance.
            change *= 0.75 / max(0.75, -np.linalg.eigvalsh(change)[0])
        change.flat[:: d + 1] += 1
        covariance = self.root @ change @ self.root
        spread = np.sqrt(covariance.diagonal())
        variances, axes = np.linalg.eigh(covariance / spread / spread[:, None])
        lengths = np.sqrt(np.maximum(variances, 1e-15))
        roots = (axes * lengths) @ axes.T, (axes / lengths) @ axes.T
        elongation = float(lengths[-1] / lengths[0])
        return Correlations(rates, path, *roots, np.zeros((d, d)), 0, elongation), scales * spread


@attrs.frozen(eq=False)
class Gaussian:
    weights: FloatArray  # Of the better half.
    rates: LearningRates
    mean: FloatArray
    sigma: float
    scales: FloatArray  # D
    sigma_path: EvolutionPath
    scale_path: EvolutionPath
    correlations: Correlations | None

    @classmethod
    def around(cls, mean: FloatArray, sigma: float, population: int, full: bool) -> "Gaussian":
        d, weights = len(mean), rank_weights(population)
        correlations = Correlations.none(d, weights) if full else None
        rates, path = LearningRates.of(d, d, weights), EvolutionPath(np.zeros(d))
        return cls(weights[weights > 0], rates, mean, sigma, np.ones(d), path, path, correlations)

    @property
    def deviations(self) -> FloatArray:
        return self.sigma * self.scales

    @property
    def elongation(self) -> float:
        return self.correlations.elongation if self.correlations else 1.0

    def sample(self, count: int, rng: np.random.Generator) -> FloatArray:
        z = rng.standard_normal((count, len(self.mean)))  # Eq. 38
        y = z @ self.correlations.root if self.correlations else z  # Eq. 39
        return self.mean + self.deviations * y  # Eq. 40

    def updated(self, ranked: FloatArray, flat: bool) -> "Gaussian":
        """Learn from a generation, best first. A `flat` one, mostly tied, widens the search."""
        d, w, correlations = len(self.mean), self.weights, self.correlations
        mu, mu_eff = len(w), 1 / float(w @ w)
        y = (ranked - self.mean) / self.deviations
        z = y @ correlations.inverse_root if correlations else y
        squares = z * z
        lengths = np.maximum(np.vecdot(z, z), 1e-300)
        # Clipping can put a point far outside the distribution (Hansen 2011, arXiv:1110.4181).
        longest = (math.sqrt(d) + 2 + 2 * d / (d + 2)) ** 2
        emphasis = longest / np.maximum(lengths, longest)
        w = w * np.sqrt(emphasis[:mu])
        # The active update shrinks along bad steps, but only along those that were really drawn.
        drawn: BoolArray = np.logical_and.reduce(np.abs(ranked[mu:]) < 1, axis=1)
        emphasis[mu:] = drawn * d / lengths[mu:]  # Eq. 46
        y_w = (w @ y[:mu]) * self.scales  # Eq. 41
        mean = self.mean + self.sigma * y_w  # Eq. 42

        c_sigma = (mu_eff + 2) / (d + mu_eff + 5)  # Eq. 55
        d_sigma = 1 + c_sigma + 2 * max(0, math.sqrt((mu_eff - 1) / (d + 1)) - 1)
        chi = math.sqrt(d) * (1 - 1 / (4 * d) + 1 / (21 * d * d))  # E‖N(0, I)‖
        p_sigma = self.sigma_path.extended(math.sqrt(mu_eff) * (w @ z[:mu]), c_sigma)  # Eq. 43
        norm = math.sqrt(p_sigma.vector @ p_sigma.vector)
        growth = c_sigma / d_sigma * (norm / chi - math.sqrt(p_sigma.variance))  # Eq. 44
        sigma = self.sigma * math.exp(min(1, growth + 0.2 * flat))
        h_sigma = norm**2 / p_sigma.variance < (2 + 4 / (d + 1)) * d

        # Eqs. 45 and 47, first for the diagonal D and then for C.
        rates, step = self.rates, math.sqrt(mu_eff) * y_w
        p_d = self.scale_path.extended(step, rates.path, h_sigma)
        white = p_d.vector / self.scales
        if correlations:
            white = white @ correlations.inverse_root
        change = rates.rank_one * (white * white - p_d.variance)
        change += (rates.rank_mu * emphasis) @ squares - rates.rank_mu @ (emphasis > 0)
        scales = self.scales * np.exp(np.minimum(change / (2 * max(1, self.elongation - 1)), 1))
        if correlations:
            p_c = correlations.path.extended(step, correlations.rates.path, h_sigma)
            correlations, scales = correlations.updated(z, emphasis, p_c, scales)
        scales = np.minimum(scales, 1 / sigma)  # Wider than the box, samples only hit its walls.
        return Gaussian(self.weights, rates, mean, sigma, scales, p_sigma, p_d, correlations)
