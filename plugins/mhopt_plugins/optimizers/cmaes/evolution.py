"""One run of CMA-ES over any kind of space, and when it is no longer worth continuing."""

import math

import attrs
import numpy as np

from mhopt import FloatArray, Kinds, Problem
from mhopt_plugins.optimizers.cmaes.choices import Categoricals
from mhopt_plugins.optimizers.cmaes.gaussian import Gaussian, rank_weights

_WIDE = 0.4  # A σ that covers the box.
_MAX_CORRELATED = 200  # Dimensions; beyond them the O(d²) per sample outweighs most objectives.
_LARGEST_GENERATION = 2_000_000  # Numbers.


def usual_population(problem: Problem) -> int:
    return 4 + int(3 * math.log(problem.dimensions))


def usual_sigma(problem: Problem) -> float:
    """Wide, unless there are so many dimensions that the budget would go on narrowing it."""
    d = problem.dimensions
    return min(_WIDE, max(2 / math.sqrt(d), problem.budget / (1000 * d)))


@attrs.frozen(eq=False)
class Stagnation:
    best: float = math.inf
    recent: tuple[float, ...] = ()  # The best value of each of the last generations.
    best_median: float = math.inf
    stalled: int = 0  # Generations since either record fell.

    def after(self, ranked: FloatArray, window: int) -> "Stagnation":
        best, median = float(ranked[0]), float(ranked[len(ranked) // 2])
        stalled = 0 if best < self.best or median < self.best_median else self.stalled + 1
        recent = (*self.recent[1 - window :], best)
        return Stagnation(min(best, self.best), recent, min(median, self.best_median), stalled)


@attrs.frozen(eq=False)
class CMARun:
    problem: Problem
    population: int
    gaussian: Gaussian | None  # Over the ordered coordinates.
    choices: Categoricals | None
    progress: Stagnation = Stagnation()
    uninformed: bool = False  # Then the first generation spreads evenly over each integer.

    @classmethod
    def around(
        cls,
        problem: Problem,
        mean: FloatArray | None,
        sigma: float,
        population: int,
        covariance: str | None = None,
    ) -> "CMARun":
        """Without a `mean` to start from, it starts at the centre and favours no option."""
        kinds, gaussian, choices = problem.kinds, None, None
        categorical, uninformed = kinds.categorical, mean is None
        mean = np.zeros(problem.dimensions) if mean is None else mean
        d = int((~categorical).sum())
        learnable = d <= _MAX_CORRELATED and problem.budget >= 2 * d * d
        full = covariance == "full" if covariance else learnable
        if d:
            gaussian = Gaussian.around(mean[~categorical], sigma, population, full)
        if categorical.any():
            cells = kinds.cells(mean[None])[0, categorical]
            lean = 0 if uninformed else max(0, 1 - sigma / _WIDE)
            choices = Categoricals.around(kinds.levels[categorical], cells, lean)
        return cls(problem, population, gaussian, choices, uninformed=uninformed)

    @property
    def name(self) -> str:
        return "diagonal CMA-ES" if self.gaussian and not self.gaussian.correlations else "CMA-ES"

    def centred(self, positions: FloatArray) -> FloatArray:
        """The batch led by the mean, which in many dimensions beats every sample."""
        if self.gaussian:
            positions[0, ~self.problem.kinds.categorical] = self.gaussian.mean
        return positions

    def ask(self, rng: np.random.Generator, count: int = 0) -> FloatArray:
        count = count or self.population
        if self.gaussian and not self.choices and not self.uninformed:
            return self.gaussian.sample(count, rng)
        categorical = self.problem.kinds.categorical
        positions = np.empty((count, len(categorical)))
        if self.gaussian:
            positions[:, ~categorical] = self.gaussian.sample(count, rng)
        if self.choices:
            positions[:, categorical] = self.choices.sample(count, rng)
        if self.uninformed:
            whole = (self.problem.kinds.levels > 0) & ~categorical
            positions[:, whole] = rng.uniform(-1, 1, (count, whole.sum()))
        return positions

    def tell(self, positions: FloatArray, values: FloatArray) -> "CMARun":
        kinds, gaussian, choices = self.problem.kinds, self.gaussian, self.choices
        order = values.argsort(kind="stable")
        ranked, values = positions.take(order, 0), values[order]
        if choices:
            weights = rank_weights(self.population)[: self.population // 2]
            cells = kinds.cells(ranked[: len(weights)])
            choices = choices.updated(cells[:, kinds.categorical], weights)
            ranked = ranked[:, ~kinds.categorical]
        if gaussian:
            gaussian = gaussian.updated(
                ranked, flat=bool(values[0] == values[len(values) * 2 // 3])
            )
            if np.count_nonzero(kinds.levels):
                gaussian = _with_margin(gaussian, kinds)
        progress = self.progress.after(values, self._window)
        return CMARun(self.problem, self.population, gaussian, choices, progress)

    def finished(self, record: float) -> bool:
        """Has the run converged, stalled, or settled well short of the search's `record`?"""
        progress, gaussian = self.progress, self.gaussian
        if gaussian and (gaussian.deviations.max() < 1e-13 or gaussian.elongation > 1e7):
            return True
        if gaussian and not 1e-30 < gaussian.sigma < 1e30:
            return True
        if progress.stalled > 6 * self._window:
            return True
        if len(progress.recent) < self._window:
            return False
        if progress.best == math.inf:
            return True
        # A noisy record is partly luck, so falling short of it says little.
        shortfall = 0 if self.problem.noisy else progress.best - record
        movement = max(progress.recent) - min(progress.recent)
        return movement <= max(1e-12 * abs(progress.best), 0.02 * shortfall)

    def next_population(self, remaining: int) -> int:
        """Twice this run's, if the `remaining` budget leaves that enough generations."""
        d = self.problem.dimensions
        affordable = min(remaining // (30 + 5 * d), _LARGEST_GENERATION // d)
        return max(min(2 * self.population, affordable), usual_population(self.problem))

    @property
    def _window(self) -> int:
        return 10 + 10 * self.problem.dimensions // self.population


def _with_margin(gaussian: Gaussian, kinds: Kinds) -> Gaussian:
    """Keeps each integer wide enough to reach its neighbours, however the rest converges."""
    ordered = ~kinds.categorical
    own = Kinds(kinds.levels[ordered], kinds.categorical[ordered], kinds.log_start[ordered])
    if not (whole := own.levels > 1).any():
        return gaussian
    cell = np.minimum(own.cells(gaussian.mean[None].clip(-1, 1))[0], own.levels - 2)
    first, last, here, above = own.centres(np.array([0 * cell, own.levels - 1, cell, cell + 1]))
    # At this width, a sample from a cell's centre changes roughly one of its integers in 2n.
    width = (above - here) / (2 * math.sqrt(0.5 + 1.2 * math.log(2 * whole.sum() + 2)))
    scales = np.where(whole, np.maximum(gaussian.scales, width / gaussian.sigma), gaussian.scales)
    mean = np.where(whole, gaussian.mean.clip(first, last), gaussian.mean)
    return attrs.evolve(gaussian, mean=mean, scales=scales)
