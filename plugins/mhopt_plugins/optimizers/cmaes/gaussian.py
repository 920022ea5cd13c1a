"""The normal distribution that CMA-ES adapts, with the active update and diagonal decoding.

Akimoto and Hansen (2020), Evolutionary Computation 28(3), 405-435. A sample is m + σ·D·√C·z. The
scales D learn fast; the correlations C learn slowly, and leaving them out makes every step O(d).
"""

import math

import attrs
import numpy as np

from mhopt import BoolArray, FloatArray


def rank_weights(population: int) -> FloatArray:
    """Best first. The better half sums to 1 and the worse half to -1."""
    raw = np.log((population + 1) / 2 / np.arange(1, population + 1))
    return np.asarray(raw / np.where(raw > 0, raw[raw > 0].sum(), -raw[raw < 0].sum()))


@attrs.frozen(eq=False)
class Rates:
    """How fast D or C learns, which depends on how many free entries it has."""

    rank_one: float
    rank_mu: FloatArray  # c_μ times the weight of each rank.
    path: float

    @classmethod
    def of(cls, entries: float, d: int, weights: FloatArray) -> "Rates":
        mass, negative_mass = (1 / float(w @ w) for w in (weights.clip(0), weights.clip(None, 0)))
        c1 = 1 / (2 * (entries / d + 1) * (d + 1) ** 0.75 + mass / 2)
        cmu = min(1 - c1, c1 * (mass + 1 / mass - 2 + len(weights) / (2 * len(weights) + 10)))
        active = min(1 + c1 / cmu, 1 + 2 * negative_mass / (mass + 2))
        return cls(c1, cmu * weights * np.where(weights < 0, active, 1), math.sqrt(mass * c1) / 2)


@attrs.frozen(eq=False)
class Path:
    """A fading sum of the mean's steps, and the variance it would have under random selection."""

    vector: FloatArray
    variance: float = 0.0

    def extended(self, step: FloatArray, rate: float, moving: bool = True) -> "Path":
        gain = rate * (2 - rate) * moving
        vector = (1 - rate) * self.vector + math.sqrt(gain) * step
        return Path(vector, (1 - rate) ** 2 * self.variance + gain)


@attrs.frozen(eq=False)
class Correlations:
    rates: Rates
    path: Path
    root: FloatArray  # √C
    inverse_root: FloatArray
    pending: FloatArray  # Updates since the last decomposition, in the coordinates of z.
    age: int = 0
    elongation: float = 1.0  # The longest axis over the shortest.

    @classmethod
    def none(cls, d: int, weights: FloatArray) -> "Correlations":
        rates = Rates.of(d * (d + 1) / 2, d, weights)
        return cls(rates, Path(np.zeros(d)), np.eye(d), np.eye(d), np.zeros((d, d)))

    def updated(
        self, z: FloatArray, emphasis: FloatArray, path: Path, scales: FloatArray
    ) -> tuple["Correlations", FloatArray]:
        """The next correlations, and the scales with what C has learnt about them moved in."""
        rates, d = self.rates, len(scales)
        white = (path.vector / scales) @ self.inverse_root
        change = self.pending + (z.T * (rates.rank_mu * emphasis)) @ z
        change += rates.rank_one * white * white[:, None]
        change.flat[:: d + 1] -= rates.rank_one * path.variance + rates.rank_mu @ (emphasis > 0)
        # Decomposing is O(d³), so it waits until C has changed enough to matter.
        if (self.age + 1) * (rates.rank_one + rates.rank_mu[: len(z) // 2].sum()) * d < 0.5:
            return attrs.evolve(self, path=path, pending=change, age=self.age + 1), scales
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
    rates: Rates
    mean: FloatArray
    sigma: float
    scales: FloatArray  # D
    sigma_path: Path
    scale_path: Path
    correlations: Correlations | None

    @classmethod
    def around(cls, mean: FloatArray, sigma: float, population: int, full: bool) -> "Gaussian":
        d, weights = len(mean), rank_weights(population)
        correlations = Correlations.none(d, weights) if full else None
        rates, path = Rates.of(d, d, weights), Path(np.zeros(d))
        return cls(weights[weights > 0], rates, mean, sigma, np.ones(d), path, path, correlations)

    @property
    def deviations(self) -> FloatArray:
        return self.sigma * self.scales

    @property
    def elongation(self) -> float:
        return self.correlations.elongation if self.correlations else 1.0

    def sample(self, count: int, rng: np.random.Generator) -> FloatArray:
        points = rng.standard_normal((count, len(self.mean)))
        if self.correlations:
            points = points @ self.correlations.root
        points *= self.deviations
        points += self.mean
        return points

    def updated(self, ranked: FloatArray, flat: bool) -> "Gaussian":
        """Learn from a generation, best first. A `flat` one, mostly tied, widens the search."""
        d, weights, correlations = len(self.mean), self.weights, self.correlations
        parents, mass = len(weights), 1 / float(weights @ weights)
        steps = (ranked - self.mean) / self.deviations
        z = steps @ correlations.inverse_root if correlations else steps
        squares = z * z
        lengths = np.maximum(squares.sum(axis=1), 1e-300)
        # Clipping can put a point far outside the distribution (Hansen 2011, arXiv:1110.4181).
        longest = (math.sqrt(d) + 2 + 2 * d / (d + 2)) ** 2
        emphasis = longest / np.maximum(lengths, longest)
        pull = weights * np.sqrt(emphasis[:parents])
        # The active update shrinks along bad steps, but only along those that were really drawn.
        drawn: BoolArray = np.abs(ranked[parents:]).max(axis=1) < 1
        emphasis[parents:] = drawn * d / lengths[parents:]
        step = (pull @ steps[:parents]) * self.scales

        c = (mass + 2) / (d + mass + 5)
        damping = 1 + c + 2 * max(0, math.sqrt((mass - 1) / (d + 1)) - 1)
        sigma_path = self.sigma_path.extended(math.sqrt(mass) * (pull @ z[:parents]), c)
        travelled = float(sigma_path.vector @ sigma_path.vector)
        expected = math.sqrt(d) * (1 - 1 / (4 * d) + 1 / (21 * d * d))
        growth = c / damping * (math.sqrt(travelled) / expected - math.sqrt(sigma_path.variance))
        steady = travelled / sigma_path.variance < (2 + 4 / (d + 1)) * d

        rates, stride = self.rates, math.sqrt(mass) * step
        scale_path = self.scale_path.extended(stride, rates.path, steady)
        white = scale_path.vector / self.scales
        if correlations:
            white = white @ correlations.inverse_root
        change = rates.rank_one * (white * white - scale_path.variance)
        change += (rates.rank_mu * emphasis) @ squares - rates.rank_mu @ (emphasis > 0)
        scales = self.scales * np.exp(np.minimum(change / (2 * max(1, self.elongation - 1)), 1))
        if correlations:
            path = correlations.path.extended(stride, correlations.rates.path, steady)
            correlations, scales = correlations.updated(z, emphasis, path, scales)

        sigma = self.sigma * math.exp(min(1, growth + 0.2 * flat))
        scales = np.minimum(scales, 1 / sigma)  # Wider than the box, samples only hit its walls.
        mean = self.mean + self.sigma * step
        return Gaussian(weights, rates, mean, sigma, scales, sigma_path, scale_path, correlations)
