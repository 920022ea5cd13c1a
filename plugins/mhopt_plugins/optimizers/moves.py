"""Moves that several population optimizers share."""

import numpy as np

from mhopt import FloatArray, Problem


def scatter(problem: Problem, count: int, spent: int, rng: np.random.Generator) -> FloatArray:
    """A population with nobody to follow: the first, or another after all so far have failed."""
    if spent:
        return rng.uniform(-1, 1, (count, problem.dimensions))
    return problem.sample(count, rng)


def repair(moved: FloatArray, before: FloatArray) -> FloatArray:
    """In place, put each escaped coordinate midway between its old value and the bound."""
    escaped = np.flatnonzero(np.abs(moved) > 1)
    moved.put(escaped, (before.take(escaped) + np.sign(moved.take(escaped))) / 2)
    return moved
