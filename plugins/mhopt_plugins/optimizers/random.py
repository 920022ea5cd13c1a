"""Uniform random search: what any optimizer has to beat."""

import attrs
import numpy as np

from mhopt import FloatArray, Problem, valid


@attrs.frozen
class RandomSearch:
    population: int = attrs.field(default=100, validator=valid.whole(1))

    def start(self, problem: Problem, rng: np.random.Generator) -> Problem:
        return problem

    def ask(self, problem: Problem, rng: np.random.Generator) -> FloatArray:
        return rng.uniform(-1, 1, (self.population, problem.dimensions))

    def tell(self, problem: Problem, positions: FloatArray, values: FloatArray) -> Problem:
        return problem
