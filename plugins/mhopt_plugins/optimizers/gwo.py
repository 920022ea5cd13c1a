"""Grey wolf optimizer.

Mirjalili, Mirjalili and Lewis (2014), Advances in Engineering Software 69, 46-61.
"""

import attrs
import numpy as np

from mhopt import FloatArray, Problem, valid
from mhopt_plugins.optimizers.moves import scatter
from mhopt_plugins.optimizers.sizing import default_population


@attrs.frozen(eq=False)
class Leaders:
    """The α, β and δ wolves."""

    positions: FloatArray
    values: FloatArray

    @classmethod
    def unset(cls, dimensions: int) -> "Leaders":
        return cls(np.zeros((3, dimensions)), np.full(3, np.inf))

    def challenged_by(self, wolves: FloatArray, values: FloatArray) -> "Leaders":
        """As in the authors' code, a displaced leader is dropped and a tie changes nothing."""
        positions, best = self.positions.copy(), self.values.tolist()
        contenders = np.flatnonzero(values < best[2])
        for wolf, value in zip(contenders.tolist(), values[contenders].tolist(), strict=True):
            if value < best[2] and value not in best:
                rank = (value > best[0]) + (value > best[1])
                positions[rank], best[rank] = wolves[wolf], value
        positions[np.isinf(best)] = positions[0]
        return Leaders(positions, np.array(best))

    def lead(self, wolves: FloatArray, a: float, rng: np.random.Generator) -> FloatArray:
        """Each wolf moves to the mean of L - A·|C·L - x| over the leaders L (eqs. 3.5-3.7)."""
        steps = np.zeros_like(wolves)
        for leader in self.positions:
            # Drawing dominates the cost, so each 64-bit draw serves as two 32-bit ones.
            draws = rng.bit_generator.random_raw(wolves.size).view(np.uint32)
            r1, r2 = draws.reshape(2, *wolves.shape)
            distance = r2 * (leader / 2**31)  # C = r2 / 2³¹, in [0, 2)
            distance -= wolves
            np.abs(distance, out=distance)
            distance *= r1.view(np.int32)  # A = a·r1 / 2³¹, in [-a, a)
            steps += distance
        steps *= -a / 2**31 / 3
        steps += self.positions.sum(axis=0) / 3
        return steps


@attrs.frozen(eq=False)
class Pack:
    problem: Problem
    wolves: FloatArray
    leaders: Leaders
    spent: int = 0


@attrs.frozen
class GWO:
    population: int | None = attrs.field(default=None, validator=valid.whole(3))

    def start(self, problem: Problem, rng: np.random.Generator) -> Pack:
        wolves = np.zeros((self.population or default_population(problem, 30), problem.dimensions))
        return Pack(problem, wolves, Leaders.unset(problem.dimensions))

    def ask(self, pack: Pack, rng: np.random.Generator) -> FloatArray:
        if pack.leaders.values[0] == np.inf:
            return scatter(pack.problem, len(pack.wolves), pack.spent, rng)
        a = 2 - 2 * (pack.spent - len(pack.wolves)) / pack.problem.budget
        return pack.leaders.lead(pack.wolves, a, rng)

    def tell(self, pack: Pack, positions: FloatArray, values: FloatArray) -> Pack:
        leaders = pack.leaders.challenged_by(positions, values)
        return Pack(pack.problem, positions, leaders, pack.spent + len(values))
