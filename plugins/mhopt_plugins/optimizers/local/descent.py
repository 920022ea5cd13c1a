"""One bounded quasi-Newton descent, as batches: a finite-difference stencil, then a line."""

import math

import attrs
import numpy as np

from mhopt import FloatArray, IntArray, Kinds
from mhopt_plugins.optimizers.local.curvature import Curvature

_FINE, _COARSE = 1e-8, 1e-4  # Differences for double precision, and for values that are rounded.
_MAX_TIED = 0.15  # Single precision loses a fine difference in some coordinates, not in all.
_MAX_ROWS = 256  # A larger stencil is asked for in parts.
_FIRST_LENGTHS = np.array([0.01, 0.05, 0.2, 0.6, 2.0])  # Of the box's half-width.
_NEWTON_LENGTHS = np.array([0.35, 1.0, 3.0])  # Of the quasi-Newton step.
_MAX_TRIALS = 16
_NEAR_FAILURE = 3e-3


@attrs.define(eq=False)
class Stencil:
    """The centre, a step along each free coordinate, and if `central` a step back too."""

    centre: FloatArray
    free: IntArray
    spacing: float = _FINE
    central: bool = False
    values: FloatArray = attrs.Factory(lambda: np.empty(0))

    @property
    def size(self) -> int:
        return 1 + len(self.free) * (1 + self.central)

    def at(self, centre: FloatArray) -> "Stencil":
        return Stencil(centre, self.free, self.spacing, self.central)

    def ask(self) -> FloatArray:
        start, stop = len(self.values), min(self.size, len(self.values) + _MAX_ROWS)
        positions = self.centre[None].repeat(stop - start, 0)
        probes = np.arange(max(start - 1, 0), stop - 1)  # The centre comes before them.
        columns = self.free.take(probes, mode="wrap")
        positions[probes + (1 - start), columns] = self._probes().take(probes)
        return positions

    def gradient(self) -> FloatArray:
        """A probe that failed is left out, and with none left the slope counts as 0."""
        values = self.values[1:].reshape(-1, len(self.free))
        rises, runs = values - self.values[0], self._probes() - self.centre[self.free]
        failed = np.isinf(values)
        rises[failed] = runs[failed] = 0
        sides, gradient = np.sign(runs), np.zeros(len(self.centre))
        run = np.maximum(np.add.reduce(runs * sides), 1e-300)
        gradient[self.free] = np.add.reduce(rises * sides) / run
        return gradient

    def _probes(self) -> FloatArray:
        here = self.centre[self.free]
        inward = np.copysign(self.spacing, -here)
        if not self.central:
            return (here + inward)[None]
        return np.array([here + inward, (here - inward).clip(-1, 1)])


@attrs.frozen(eq=False)
class LineSearch:
    """Step lengths along a direction, tried until the lowest value lies between two others."""

    direction: FloatArray
    asked: FloatArray
    lengths: FloatArray  # Ascending from 0.
    values: FloatArray

    def told(self, values: FloatArray) -> "LineSearch":
        lengths = np.concatenate([self.lengths, self.asked])
        order = lengths.argsort()
        lengths, values = lengths[order], np.concatenate([self.values, values])[order]
        best, asked = values.argmin(), np.empty(0)
        if len(lengths) < _MAX_TRIALS and best == 0:
            asked = lengths[1] * np.array([0.008, 0.04, 0.2])
        elif len(lengths) < _MAX_TRIALS and best == len(lengths) - 1:
            asked = lengths[-1] * np.array([3.0, 10.0, 40.0])
        return LineSearch(self.direction, asked, lengths, values)

    @property
    def best_length(self) -> float:
        return self.lengths.item(self.values.argmin())

    def confirmed_by(self, value: float) -> bool:
        """Whether the interpolated point's `value` gains about as much as the best one tried."""
        return bool(value <= 0.7 * self.values.min() + 0.3 * self.values[0])

    def interpolated(self) -> float:
        best = int(self.values.argmin())
        if best == len(self.values) - 1:
            return float(self.lengths[best])
        return float(vertex(self.lengths[best - 1 : best + 2], self.values[best - 1 : best + 2]))


@attrs.define(eq=False)
class Descent:
    """Moves the active continuous coordinates, and leaves the others as they are."""

    name = "quasi-Newton descent"

    stencil: Stencil
    curvature: Curvature
    point: FloatArray  # The last place whose gradient is known.
    gradient: FloatArray
    line: LineSearch | None = None
    trail: tuple[float, ...] = ()  # The values at the last few points.
    best: float = math.inf
    stuck: bool = False

    @classmethod
    def starting(cls, point: FloatArray, kinds: Kinds) -> "Descent":
        free = np.flatnonzero((kinds.levels == 0) & (kinds.cells(point[None])[0] == 0))
        curvature = Curvature.unknown(len(point))
        return cls(Stencil(point, free), curvature, point, 0 * point, stuck=not len(free))

    def ask(self, rng: np.random.Generator) -> FloatArray:
        if self.line and len(self.line.asked):
            return self.point + self.line.asked[:, None] * self.line.direction
        return self.stencil.ask()

    def tell(self, positions: FloatArray, values: FloatArray) -> "Descent":
        self.best = min(self.best, values.item(values.argmin()))
        if self.line and len(self.line.asked):
            self._follow(self.line.told(values))
        else:
            self.stencil.values = np.concatenate([self.stencil.values, values])
            if len(self.stencil.values) == self.stencil.size:
                with np.errstate(all="ignore"):  # Values near the largest float overflow.
                    self._measure(self.stencil)
        return self

    def finished(self, record: float) -> bool:
        """Is it stuck, converged, or creeping along well short of the search's `record`?"""
        if self.stuck or len(self.trail) < 4:
            return self.stuck
        gain = self.trail[0] - self.trail[-1]
        return gain <= max(1e-14 * abs(self.best), 0.03 * (self.best - record))

    def _follow(self, line: LineSearch) -> None:
        self.line, stencil = line, self.stencil
        if len(line.asked):
            return
        # The gradient knows nothing of a failing region, and would only creep up to its edge.
        if np.count_nonzero(line.lengths[np.isinf(line.values)] < _NEAR_FAILURE):
            self.stuck = True
        elif line.best_length > stencil.spacing * (0.01 if stencil.central else 1):
            # The interpolated point is not tried alone: it is the centre of the next stencil.
            self.stencil = self._stencil(line, line.interpolated())
        # Nothing downhill: the gradient was too rough, unless it is already the finest.
        elif stencil.central and not _FINE / 20 < stencil.spacing <= _FINE:
            self.stuck = True
        else:
            self.line = None
            self.stencil = Stencil(self.point, stencil.free, stencil.spacing / 10, True)

    def _stencil(self, line: LineSearch, length: float) -> Stencil:
        return self.stencil.at((self.point + length * line.direction).clip(-1, 1))

    def _measure(self, stencil: Stencil) -> None:
        value, line, self.line = stencil.values.item(0), self.line, None
        first = not self.trail and stencil.spacing == _FINE
        if line and not line.confirmed_by(value):
            self.stencil = self._stencil(line, line.best_length)
        elif value == math.inf:
            self.stuck = True
        elif first and (stencil.values[1:] == value).mean() > _MAX_TIED:
            self.stencil = Stencil(stencil.centre, stencil.free, _COARSE)
        else:
            step, gradient = stencil.centre - self.point, stencil.gradient()
            change = np.where(step, gradient - self.gradient, 0)
            self.curvature = self.curvature.updated(step, change)
            self.point, self.gradient = stencil.centre, gradient
            self.trail = (*self.trail[-3:], value)
            self._aim()

    def _aim(self) -> None:
        blocked = (abs(self.point) == 1) & (self.point * self.gradient < 0)
        direction = np.where(blocked, 0, self.curvature.times(np.where(blocked, 0, -self.gradient)))
        reach = float(abs(direction).max())
        self.stuck = not 0 < reach < math.inf
        if not self.stuck:
            lengths = _NEWTON_LENGTHS * min(1, reach) if self.curvature.known else _FIRST_LENGTHS
            self.line = LineSearch(
                direction / reach, lengths, np.zeros(1), np.array(self.trail[-1:])
            )


def vertex(t: FloatArray, f: FloatArray) -> FloatArray:
    """Where the parabola through three points (the first axis) is lowest; else the middle one."""
    with np.errstate(all="ignore"):
        left, right = (f[1] - f[0]) / (t[1] - t[0]), (f[2] - f[1]) / (t[2] - t[1])
        lowest = (t[0] + t[1]) / 2 - left * (t[2] - t[0]) / (2 * (right - left))
    return np.asarray(np.where((right > left) & np.isfinite(lowest), lowest, t[1]))
