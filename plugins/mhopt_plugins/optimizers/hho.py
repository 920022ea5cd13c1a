"""Harris hawks optimization.

Heidari, Mirjalili, Faris, Aljarah, Mafarja and Chen (2019), Future Generation Computer Systems 97,
849-872.
"""

import math

import attrs
import numpy as np

from mhopt import BoolArray, FloatArray, IntArray, Problem, valid
from mhopt_plugins.optimizers.moves import scatter
from mhopt_plugins.optimizers.sizing import default_population


@attrs.define(eq=False)
class Hunt:
    """An iteration is two batches: every hawk's move, then a second try for each missed dive."""

    problem: Problem
    hawks: FloatArray
    values: FloatArray
    rabbit: FloatArray  # The best position so far.
    rabbit_value: float
    diving: BoolArray  # Noted by `ask`: these hawks move only to a better place.
    missed: IntArray  # The hawks that are due a second try,
    missed_at: FloatArray  # and where their first one ended.
    spent: int = 0


@attrs.frozen
class HHO:
    population: int | None = attrs.field(default=None, validator=valid.whole(2))
    levy_index: float = attrs.field(default=1.5, validator=valid.number(0.3, 1.99))

    def start(self, problem: Problem, rng: np.random.Generator) -> Hunt:
        size = self.population or default_population(problem, 30)
        hawks, values = np.zeros((size, problem.dimensions)), np.full(size, np.inf)
        diving, missed = np.zeros(size, bool), np.empty(0, np.int64)
        return Hunt(problem, hawks, values, hawks[0], math.inf, diving, missed, hawks[missed])

    def ask(self, hunt: Hunt, rng: np.random.Generator) -> FloatArray:
        x, rabbit = hunt.hawks, hunt.rabbit
        if hunt.rabbit_value == math.inf:
            return scatter(hunt.problem, len(x), hunt.spent, rng)
        if len(hunt.missed):
            return hunt.missed_at + self.levy_flight(hunt.missed_at.shape, rng)  # Eqs. 8, 13

        r, r_energy, r_jump = rng.random((3, len(x)))
        energy = (r_energy - 0.5) * (4 * (1 - hunt.spent / hunt.problem.budget))  # Eq. 3
        soft, exploring = np.abs(energy) >= 0.5, np.abs(energy) >= 1
        hunt.diving = diving = (r < 0.5) & ~exploring
        mean = np.add.reduce(x) / len(x)

        # The four besieges (eqs. 4, 6, 7 and 12) are variations on rabbit - E·|J·rabbit - x|.
        origin = x.copy()
        origin[diving & ~soft] = mean
        moved: FloatArray = np.where(soft | diving, 2 * r_jump, 1.0)[:, None] * rabbit
        moved -= origin
        np.abs(moved, out=moved)
        moved *= -energy[:, None]
        moved += rabbit
        rows = (soft & ~diving).nonzero()[0]
        moved[rows] -= x[rows]

        if len(rows := exploring.nonzero()[0]):  # Eq. 1
            q, r1, r2, pick = rng.random((4, len(rows), 1))
            other = x[(pick[:, 0] * len(x)).astype(np.intp)]
            by_family = other - r1 * np.abs(other - 2 * r2 * x[rows])
            moved[rows] = np.where(q >= 0.5, by_family, rabbit - mean - r1 * (2 * r2 - 1))
        return moved

    def tell(self, hunt: Hunt, positions: FloatArray, values: FloatArray) -> Hunt:
        rabbit, best, winner = hunt.rabbit, hunt.rabbit_value, values.argmin()
        if values[winner] < best:
            rabbit, best = positions[winner], float(values[winner])
        if len(hunt.missed):
            hits = (values < hunt.values[hunt.missed]).nonzero()[0]
            hawks, scores, missed = hunt.hawks.copy(), hunt.values.copy(), hunt.missed[:0]
            hawks[hunt.missed[hits]], scores[hunt.missed[hits]] = positions[hits], values[hits]
        else:
            missed = (hunt.diving & (values >= hunt.values)).nonzero()[0]
            hawks, scores = positions.copy(), values.copy()
            hawks[missed], scores[missed] = hunt.hawks[missed], hunt.values[missed]
        spent, missed_at = hunt.spent + len(values), positions[missed]
        return Hunt(
            hunt.problem, hawks, scores, rabbit, best, hunt.diving, missed, missed_at, spent
        )

    def levy_flight(self, shape: tuple[int, ...], rng: np.random.Generator) -> FloatArray:
        """S·LF, with S uniform and LF by Mantegna's method (eq. 9)."""
        beta = self.levy_index
        above = math.gamma(1 + beta) * math.sin(math.pi * beta / 2)
        below = math.gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2)
        u, v = rng.standard_normal((2, *shape))
        flight = rng.uniform(0, 0.01 * (above / below) ** (1 / beta), shape)
        flight *= u
        flight *= np.abs(v) ** (-1 / beta)
        return flight
