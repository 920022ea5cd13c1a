"""Which stage `auto` runs when. Every rule is in terms of the space, the budget and the results."""

import math

import numpy as np

from mhopt import INFEASIBLE, FloatArray, Problem
from mhopt_plugins.optimizers.auto.account import Account
from mhopt_plugins.optimizers.auto.annealing import Annealing
from mhopt_plugins.optimizers.auto.differential import DifferentialEvolution
from mhopt_plugins.optimizers.auto.keys import keys_of
from mhopt_plugins.optimizers.auto.scan import Scan, SeparabilityTest
from mhopt_plugins.optimizers.auto.stages import Sample, Stage, SteadyCMA, Surrogate
from mhopt_plugins.optimizers.cmaes.evolution import CMARun, usual_population, usual_sigma
from mhopt_plugins.optimizers.local.descent import Descent
from mhopt_plugins.optimizers.local.sqp import SPACING, SQP

FEW = 500  # A budget below this is worth a surrogate.
_NEIGHBOURS = 16


def suits_surrogate(problem: Problem) -> bool:
    kinds = problem.kinds
    few = problem.open_ended or problem.budget < min(FEW, kinds.size())
    return few and kinds.levels[kinds.categorical].sum() <= 500 and not kinds.permutations


def suits_annealing(problem: Problem) -> bool:
    kinds = problem.kinds
    switches = np.count_nonzero(kinds.categorical | (kinds.levels == 2))
    return (
        bool(kinds.permutations or switches >= max(8, 0.6 * problem.dimensions))
        and not problem.noisy
    )


def first_stage(account: Account, rng: np.random.Generator, surrogate: bool) -> Stage:
    problem = account.problem
    d = problem.dimensions
    if surrogate and d <= 20 and suits_surrogate(problem):
        return Surrogate.starting(problem, rng)
    if len(problem.x0):
        return Sample(problem.x0)
    if suits_annealing(problem):
        return Sample(rng.uniform(-1, 1, (4, d)))
    if account.affords_descent(4):
        return Sample(rng.normal(0, 0.3, (usual_population(problem), d)))
    return _evolution(account, None)


def spare_stage(account: Account, rng: np.random.Generator, last: Stage | None) -> Stage:
    """For the workers that the main stage leaves free."""
    problem, informed = account.problem, account.best < math.inf
    if suits_annealing(problem):
        start = account.best_position if informed else rng.uniform(-1, 1, problem.dimensions)
        return Annealing.starting(problem, start, account.best, greedy=last is None)
    size, sigma = (
        max(usual_population(problem), int(0.5 * problem.concurrency)),
        usual_sigma(problem),
    )
    mean = account.best_position if informed else None
    if isinstance(last, SteadyCMA):
        size, mean = (
            max(size, last.run.next_population(account.remaining)),
            rng.uniform(-0.8, 0.8, problem.dimensions),
        )
    elif informed and Surrogate.name in account.spent_by:
        sigma = 0.1
    return SteadyCMA(CMARun.around(problem, mean, sigma, size))


def overdue(stage: Stage, account: Account) -> bool:
    """Whether a stage that would go on has had its share."""
    problem = account.problem
    if isinstance(stage, Surrogate):
        used = account.spent - account.stage_began
        if problem.open_ended and problem.budget >= FEW:  # Evaluations have turned out to be cheap.
            return True
        if account.affords_sqp(3) and (account.equalities or used >= 100):
            return True
        return (
            used >= (100 if account.affords_descent(6) else 250)
            and account.remaining > 10 * problem.concurrency
        )
    if isinstance(stage, Descent):
        share = max(0.25 * problem.budget, 150 * (problem.dimensions + 4))
        share = (
            min(share, 500 * (problem.dimensions + 4)) if _affords_differential(account) else share
        )
        return account.spent - account.stage_began >= share and account.affords_descent(50)
    if isinstance(stage, CMARun):
        untried = SQP.name not in account.spent_by and account.affords_sqp(4)
        return untried or (_differential_is_due(account) and not _converging(stage, account))
    return False


def next_stage(ended: Stage, account: Account, rng: np.random.Generator) -> Stage:
    problem, best = account.problem, account.best_position
    d = problem.dimensions
    if account.best == math.inf:
        return _evolution(account, rng.uniform(-0.8, 0.8, d))
    if suits_annealing(problem) or (
        problem.kinds.levels.all() and not problem.noisy and isinstance(ended, CMARun)
    ):
        stage = Annealing.starting(
            problem, best, account.best, greedy=not isinstance(ended, Annealing)
        )
        if not suits_annealing(problem):  # A short one, between the runs of CMA-ES.
            stage.length = min(stage.length, 20 * d + account.spent // 10)
        return stage
    if account.constrained:
        return _next_with_constraints(ended, account, rng)
    if isinstance(ended, Sample | Surrogate | Scan) and account.affords_descent(4):
        start = ended.winner if isinstance(ended, Sample) else None
        return Descent.starting(best if start is None else start, problem.kinds)
    if (
        isinstance(ended, DifferentialEvolution)
        and account.differential_won
        and account.affords_descent(4)
    ):
        return Descent.starting(best, problem.kinds)
    if isinstance(ended, Surrogate) and account.spent >= 100:
        return CMARun.around(problem, best, 0.1, usual_population(problem))
    if (
        isinstance(ended, Descent)
        and not ended.finished(account.best)
        and ended.best == account.best
    ):
        # Still gaining, but slowly: a ridge or a kink, which CMA-ES follows better.
        return CMARun.around(problem, best, 0.01, usual_population(problem))
    if isinstance(ended, SeparabilityTest) and ended.passed:
        return Scan.through(best, account.best, min(100, account.remaining // (2 * d)))
    if SeparabilityTest.name not in account.spent_by and account.affords_descent(25) and d <= 500:
        return SeparabilityTest(best, account.best)
    if _differential_is_due(account):
        return DifferentialEvolution.starting(problem, int(0.9 * account.remaining))
    if account.differential_won and account.polished != account.best:
        account.polished = account.best
        return CMARun.around(problem, best, 0.01, usual_population(problem))
    if _descents_are_due(account):
        return Sample(rng.uniform(-1, 1, (usual_population(problem), d)))
    return _evolution(account, rng.uniform(-0.8, 0.8, d) if account.population else best)


def _next_with_constraints(ended: Stage, account: Account, rng: np.random.Generator) -> Stage:
    problem, best, d = account.problem, account.best_position, account.problem.dimensions
    if account.affords_sqp(2):
        # While no descent converges, wide differences may see past the kinks or the noise.
        rough = account.descents % 3 and not account.converged
        spacing = 10 ** rng.uniform(-3, -1.5) if rough else SPACING
        if isinstance(ended, Sample) and ended.winner is not None:
            return SQP.starting(ended.winner, problem.kinds, spacing)
        if account.polished != account.best and not isinstance(ended, SQP):
            account.polished = account.best
            return SQP.starting(best, problem.kinds, spacing)
        # Descents that converge show that the problem is smooth, and earn more of the budget.
        share = 0.1 + min(0.5, 1.5 * account.converged / max(account.descents, 1))
        local = account.spent_by.get(SQP.name, 0) + account.spent_by.get(Sample.name, 0)
        if (
            local < share * problem.budget
            or DifferentialEvolution.name in account.spent_by
            or not account.affords(60)
        ):
            if problem.kinds.levels.any() and rng.random() < 0.7:
                return Sample(_discrete_neighbour(account, rng))
            if account.converged or account.affords(60) or account.descents < 6:
                return Sample(rng.uniform(-1, 1, (1, d)))
    if (account.affords(60) and not problem.noisy) or account.remaining > 300 * d:
        return DifferentialEvolution.starting(problem, int(0.9 * account.remaining))
    return CMARun.around(
        problem, best, 0.05 if account.best < INFEASIBLE else 0.2, usual_population(problem)
    )


def _discrete_neighbour(account: Account, rng: np.random.Generator) -> FloatArray:
    """The best point with other discrete values: the nearest of a sample that are still untried."""
    kinds, point = account.problem.kinds, account.best_position
    discrete, sample = kinds.levels > 0, point[None].repeat(_NEIGHBOURS, 0)
    for _ in range(1 + int(rng.exponential() * len(point) / discrete.sum())):
        sample = np.where(discrete, kinds.mutated(sample, rng), point)
    cells = kinds.cells(sample)
    steps, keys = abs(cells - kinds.cells(point[None])), keys_of(cells)
    distances = np.where(kinds.categorical, steps > 0, steps).sum(axis=1)
    nearest = np.lexsort([distances, np.isin(keys, account.neighbours) | (distances == 0)])[0]
    account.neighbours = [*account.neighbours[-_NEIGHBOURS:], keys[nearest]]
    return sample[[nearest]]


def _affords_differential(account: Account) -> bool:
    """CMA-ES comes first, and the cost of its restarts grows with the square of the dimensions."""
    problem, d = account.problem, account.problem.dimensions
    return not problem.noisy and problem.budget >= max(2000 * d, 400 * d * d)


def _differential_is_due(account: Account) -> bool:
    """It needs one long run, which must begin while most of the budget is left."""
    problem = account.problem
    if DifferentialEvolution.name in account.spent_by or not _affords_differential(account):
        return False
    # However large the budget, the other methods show early what they can do.
    return problem.spent >= 0.1 * problem.budget and account.remaining >= 1000 * problem.dimensions


def _converging(run: CMARun, account: Account) -> bool:
    """A run that holds the record may finish, unless that would take too long."""
    return (
        run.progress.best <= account.best and account.problem.spent < 0.4 * account.problem.budget
    )


def _descents_are_due(account: Account) -> bool:
    """Many short descents suit basins without a pattern; they get more while they are ahead."""
    if not account.population or not account.affords_descent(10):
        return False
    behind = account.best_by_descent - account.best_by_evolution > 1e-6 * abs(account.best)
    share = 0.15 if behind else 1.0
    descents = account.spent_by.get(Descent.name, 0)
    others = account.spent - descents - account.spent_by.get(DifferentialEvolution.name, 0)
    return descents < share * others


def _evolution(account: Account, mean: FloatArray | None) -> CMARun:
    problem = account.problem
    d, usual = problem.dimensions, usual_population(problem)
    # Whatever defeats a descent is rugged or noisy, and larger populations see through both.
    roomy = min(3 * usual, account.remaining // (50 + 25 * d))
    population = max(usual, account.population or roomy)
    return CMARun.around(problem, mean, usual_sigma(problem), population)
