"""Bayesian optimization with a Gaussian process.

Snoek, Larochelle and Adams (2012), Practical Bayesian optimization of machine learning algorithms,
NeurIPS. Batches: Ginsbourger, Le Riche and Carraro (2010), Kriging is well-suited to parallelize
optimization. Constraints: Gardner, Kusner, Xu, Weinberger and Cunningham (2014), Bayesian
optimization with inequality constraints, ICML.
"""

from collections.abc import Collection
from importlib import import_module
from typing import ClassVar

import attrs
import numpy as np

from mhopt import Constraints, FloatArray, Problem, Untried, valid
from mhopt_plugins.acceleration.blas import one_blas_thread

_MAX_FEATURES = 10_000
_ACQUISITIONS = {
    "ei": "the expected improvement",
    "pi": "the probability of improvement",
    "ucb": "the confidence bound at two standard deviations",
}


@attrs.define(eq=False)
class Observations:
    problem: Problem
    untried: Untried
    positions: FloatArray
    values: FloatArray
    kernel: FloatArray | None = None  # The hyperparameters, as `suggest` last fitted them.
    fitted_to: int = 0
    # With constraints: the objectives, and then a column for each limit, at most 0 where it is met.
    outputs: FloatArray | None = None
    other_kernels: dict[int, FloatArray] = attrs.Factory(dict)  # By column, after the first.


@attrs.frozen
class BO:
    """
    Attributes:
        acquisition: Expected improvement "ei", its probability "pi", or the bound "ucb".
        initial: How many random points come first.
        batch: Points proposed at a time; by default from 2 to 16, growing with the budget.
        rugged: Suit losses such as cross-validation scores, which have terrible outliers and
            fine detail that no kernel fits: model the worse half of the values on a log scale,
            expect little of unvisited places, and keep half of each batch near the best point.
    """

    acquisition: str = attrs.field(default="ei", validator=valid.one_of(*_ACQUISITIONS))
    initial: int = attrs.field(default=10, validator=valid.whole(1))
    batch: int | None = attrs.field(default=None, validator=valid.whole(1))
    rugged: bool = attrs.field(default=False, validator=valid.flag())

    constrained: ClassVar[bool] = True
    multiobjective: ClassVar[bool] = True

    def describe_method(self) -> str:
        name, batch = _ACQUISITIONS[self.acquisition], self.batch or "2 to 16"
        rugged = ", with the worse half of the values on a log scale" * self.rugged
        return (
            f"Bayesian optimization (Snoek et al., 2012) after {self.initial} random points. The "
            "surrogate is a Gaussian process with a Matérn 5/2 kernel and a length scale per "
            f"parameter{rugged}. The acquisition function is {name}, and batches of {batch} points "
            "are chosen by the kriging believer (Ginsbourger et al., 2010)."
        )

    def start(self, problem: Problem, rng: np.random.Generator) -> Observations:
        kinds = problem.kinds
        if (width := np.where(kinds.categorical, kinds.levels, 1).sum()) > _MAX_FEATURES:
            raise ValueError(
                f"BO takes at most {_MAX_FEATURES:,} dimensions, counting each option of a choice "
                f"as one; this space has {width:,}. Use 'auto' or 'cmaes'."
            )
        if not problem.open_ended:  # Better now than while workers wait.
            import_module(f"{__name__}.surrogate")
        values = np.empty((0, problem.objectives) if problem.objectives > 1 else 0)
        return Observations(problem, Untried.of(problem), np.empty((0, problem.dimensions)), values)

    def ask(self, state: Observations, rng: np.random.Generator) -> FloatArray:
        problem = state.problem
        if not len(state.values):
            # Early results let later trials be pruned, so a small budget does not go in one batch.
            first = self.initial if self.batch or problem.budget > 50 * self.initial else 4
            first = max(min(first, self.initial), len(problem.x0))
            return state.untried.freshened(problem.sample(first, rng), rng)
        count = self.batch or min(max(problem.budget // 50, 2 * problem.objectives), 16)
        if not self.batch and len(state.values) < self.initial:
            count = min(self.initial - len(state.values), max(count, 3))
        return self.suggest(state, rng, count, ())

    def suggest(
        self,
        state: Observations,
        rng: np.random.Generator,
        count: int,
        pending: Collection[FloatArray],
    ) -> FloatArray:
        problem, values = state.problem, state.values
        under_way = np.reshape(list(pending), (len(pending), problem.dimensions))
        untried = state.untried if problem.noisy else state.untried.without(under_way)
        too_few = len(values) + len(pending) < self.initial or 2 * len(values) < self.initial
        if too_few or (values == values[0]).all():
            return untried.freshened(rng.uniform(-1, 1, (count, problem.dimensions)), rng)
        # Imported here because `auto` loads this module, and mostly has no use for SciPy.
        from mhopt_plugins.optimizers.bo.surrogate import Surrogates

        with one_blas_thread():
            surrogates = Surrogates.of(state, self.rugged)
            if problem.objectives > 1:
                return untried.freshened(surrogates.picks_for_front(count, under_way, rng), rng)
            # Every second pick stays near the best point, whatever the size of a batch.
            first = len(values) + len(pending)
            settled = self.rugged and len(values) >= 1.5 * self.initial
            nearby = [settled and number % 2 == 1 for number in range(first, first + count)]
            acquisition = surrogates.acquisition(self.acquisition, under_way)
            picks = acquisition.batch(nearby, surrogates.positions[:3], untried, rng)
        return untried.freshened(picks, rng)

    def tell(
        self,
        state: Observations,
        positions: FloatArray,
        values: FloatArray,
        constraints: Constraints | None = None,
    ) -> Observations:
        outputs = state.outputs
        if constraints is not None:
            limits = constraints.as_inequalities(constraints.tolerance)
            rows = np.hstack([constraints.objectives, limits])
            earlier = np.full((len(state.values), rows.shape[1]), np.nan)
            outputs = np.vstack([earlier if outputs is None else outputs, rows])
        return attrs.evolve(
            state,
            # Under noise a second value is useful.
            untried=state.untried if state.problem.noisy else state.untried.without(positions),
            positions=np.vstack([state.positions, positions]),
            values=np.concatenate([state.values, values]),
            outputs=outputs,
        )
