"""The population size that optimizers use when the user sets none."""

import math

from mhopt import Problem


def default_population(problem: Problem, usual: int) -> int:
    """The paper's `usual` size, cut down on a small budget to leave enough generations."""
    return min(usual, max(5, math.isqrt(problem.budget)))
