"""Sequential quadratic programming in a trust region, on finite differences.

Nocedal and Wright (2006), Numerical Optimization, 2nd edition, chapter 18: damped BFGS, the ℓ1
merit function and second-order corrections. Derivatives cost an evaluation per coordinate, so
between them Broyden's update (chapter 11) keeps the old ones in use for as long as steps succeed.
"""

import math
from typing import Self

import attrs
import numpy as np

from mhopt import INFEASIBLE, Constraints, FloatArray, IntArray, Kinds

SPACING = 1e-7
_MAX_CORRECTIONS = 3


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class SQP:
    """Moves the active continuous coordinates. A row of outputs is f, and then limits c ≤ 0."""

    name = "sequential quadratic programming"
    constrained = True

    point: FloatArray
    free: IntArray
    hessian: FloatArray
    outputs: FloatArray | None = None
    jacobian: FloatArray | None = None  # None while it is being measured.
    fresh: bool = False  # Whether it was measured at `point`.
    measured: tuple[FloatArray, FloatArray] | None = None  # The last such point, and its Jacobian.
    multipliers: FloatArray = attrs.Factory(lambda: np.zeros(0))
    weights: FloatArray = attrs.Factory(
        lambda: np.zeros(0)
    )  # Of the limits, in the merit function.
    step: FloatArray = attrs.Factory(lambda: np.zeros(0))
    promised: float = 0.0  # The fall in merit that the model predicts for the step.
    spacing: float = SPACING  # Of the finite differences.
    radius: float = 0.5
    corrections: int = 0
    gradients: int = 0
    trail: tuple[float, ...] = ()  # The fall in merit between the last few gradients.
    gained: float = 0.0
    last_gain: float = 0.0
    best: float = math.inf
    stuck: bool = False
    converged: bool = False

    @classmethod
    def starting(cls, point: FloatArray, kinds: Kinds, spacing: float = SPACING) -> Self:
        free = np.flatnonzero((kinds.levels == 0) & (kinds.cells(point[None])[0] == 0))
        return cls(point, free, np.zeros((0, 0)), spacing=spacing, stuck=not len(free))

    def ask(self, rng: np.random.Generator) -> FloatArray:
        if self.jacobian is not None:
            trial = self.point.copy()
            trial[self.free] += self.step
            return trial[None]
        probes = np.tile(self.point, (len(self.free), 1))
        probes[np.arange(len(self.free)), self.free] += self._spacings
        return probes if self.outputs is not None else np.vstack([probes, self.point])

    def tell(self, positions: FloatArray, values: FloatArray, constraints: Constraints) -> Self:
        limits = constraints.as_inequalities(0.01 * constraints.tolerance)
        outputs = np.hstack([constraints.objectives, limits])
        self.best = min(self.best, float(values.min()))
        with np.errstate(all="ignore"):
            if self.jacobian is None:
                self._differentiate(outputs)
            else:
                self._judge(positions[0], outputs[0])
        return self

    def finished(self, record: float) -> bool:
        """Has it converged, got stuck, or settled well short of the search's `record`?"""
        if self.stuck or self.converged or len(self.trail) < 3 or self.outputs is None:
            return self.stuck or self.converged
        merit, violation = self._merit(self.outputs), self._merit(self.outputs) - self.outputs[0]
        shortfall = merit - record if record < INFEASIBLE else violation
        settled = sum(self.trail) <= max(1e-11 * abs(merit), 0.01 * shortfall)
        return settled or self.gradients > 40 + 2 * len(self.free)

    @property
    def _spacings(self) -> FloatArray:
        return np.copysign(self.spacing, -self.point[self.free])

    def _merit(self, outputs: FloatArray) -> float:
        return float(outputs[0] + self.weights @ outputs[1:].clip(0))

    def _differentiate(self, outputs: FloatArray) -> None:
        if self.outputs is None:
            outputs, self.outputs = outputs[:-1], outputs[-1]
            self.multipliers = self.weights = np.zeros(len(self.outputs) - 1)
        jacobian = (outputs - self.outputs).T / self._spacings
        if not np.isfinite(jacobian).all() or abs(jacobian).max() > 1e100:
            self.stuck = True
            return
        if self.measured is None:
            size = np.linalg.norm(jacobian[0]) or 1.0
            self.hessian = np.eye(len(self.free)) * size * 0.6
        else:
            s = (self.point - self.measured[0])[self.free]
            self._update_hessian(s, np.append(1, self.multipliers) @ (jacobian - self.measured[1]))
            self.trail = (*self.trail[-2:], self.gained)
        self.jacobian, self.measured, self.fresh = jacobian, (self.point, jacobian), True
        self.gradients, self.gained = self.gradients + 1, 0.0
        self._plan()

    def _update_hessian(self, s: FloatArray, y: FloatArray) -> None:
        """Powell's damped BFGS, eqs. 18.15 and 18.16."""
        if self.gradients == 1 and s @ y > 0:
            self.hessian = np.eye(len(s)) * (s @ y) / (s @ s)
        if not (sBs := s @ self.hessian @ s) > 0:
            return
        # Curvature from far away, or from large early multipliers, must be forgotten quickly.
        self.hessian = self.hessian * np.clip(s @ y / sBs, 0.7, 1)
        Bs = self.hessian @ s
        sBs = s @ Bs
        theta = 1.0 if s @ y >= 0.2 * sBs else 0.8 * sBs / (sBs - s @ y)
        r = theta * y + (1 - theta) * Bs
        self.hessian = self.hessian - np.outer(Bs, Bs) / sBs + np.outer(r, r) / (s @ r)

    def _plan(self) -> None:
        """The next step from `point`, or new derivatives if the old ones promise nothing."""
        assert self.outputs is not None and self.jacobian is not None
        self.step, multipliers = self._solve(self.outputs[1:])
        wanted = 1.2 * multipliers
        # Where the linear limits cannot all be met, the multipliers only measure that conflict.
        limits = self.outputs[1:]
        if (limits + self.jacobian[1:] @ self.step <= 1e-6 * abs(limits).max(initial=0)).all():
            self.multipliers = multipliers
        self.weights, self.corrections = np.maximum(wanted, (self.weights + wanted) / 2), 0
        model = self.outputs + self.jacobian @ self.step
        model[0] += self.step @ self.hessian @ self.step / 2
        self.promised = self._merit(self.outputs) - self._merit(model)
        feasible = bool((limits <= 0).all())
        negligible = (
            self.promised <= feasible * 1e-13 * abs(self.outputs[0]) or abs(self.step).max() < 1e-14
        )
        if negligible or not math.isfinite(self.promised):
            # Kinks and noise end a descent too, but by shrinking its trust region.
            self.converged = self.fresh and feasible and self.radius > 10 * self.spacing
            self.stuck = self.fresh and not self.converged
            self.jacobian = None

    def _solve(self, limits: FloatArray) -> tuple[FloatArray, FloatArray]:
        from mhopt_plugins.optimizers.local.quadratic_program import solve

        assert self.jacobian is not None
        x, A = self.point[self.free], self.jacobian[1:]
        low, high = np.maximum(-1 - x, -self.radius), np.minimum(1 - x, self.radius)
        norms = np.linalg.norm(A, axis=1)
        # Aiming a little inside makes the points feasible, which they would only be in the limit.
        b = -limits - np.minimum(1e-11 * norms, 1e-7)
        rows = np.flatnonzero((norms > 0) & (np.maximum(A * low, A * high).sum(axis=1) > b))
        scale = np.trace(self.hessian) / len(x)
        try:
            factor = np.linalg.cholesky(self.hessian / scale + 1e-10 * np.eye(len(x)))
            A, b = A[rows] / norms[rows, None], b[rows] / norms[rows]
            step, active = solve(factor, self.jacobian[0] / scale, A, b, low, high)
        except (np.linalg.LinAlgError, ValueError):
            return 0 * x, 0 * limits
        multipliers = np.zeros(len(limits))
        multipliers[rows] = active * scale / norms[rows]
        return step, multipliers

    def _judge(self, trial: FloatArray, outputs: FloatArray) -> None:
        assert self.outputs is not None and self.jacobian is not None
        s, known = (trial - self.point)[self.free], np.isfinite(outputs).all()
        gain = self._merit(self.outputs) - self._merit(outputs) if known else -math.inf
        error = outputs - self.outputs - self.jacobian @ s
        if gain > 0.05 * self.promised:
            if gain > 0.6 * self.promised:
                self.radius = min(2.0, max(self.radius, 2.5 * abs(s).max()))
            if gain > 1.5 * self.promised:  # The function curves less than the model.
                self.hessian = self.hessian * 0.4
            # Broyden's update, for the slope at the end of the step and not halfway along it.
            self.jacobian = self.jacobian + 2 * np.outer(error, s) / (s @ s)
            self.point, self.outputs, self.fresh = trial, outputs, False
            self.gained += gain
            repairing = (outputs[1:] > 0).any() and self.promised > 1e-4 * self.gained
            if repairing or gain > 0.1 * self.gained:
                self._plan()
            else:
                self.jacobian = None
        elif known and error[1:].any() and self._correctable(outputs[0], gain):
            # The limits' curvature spoilt the step: solve again with it included.
            self.step = self._solve(self.outputs[1:] + error[1:])[0]
            self.corrections, self.last_gain = self.corrections + 1, gain
        elif self.fresh:
            self.radius = 0.3 * abs(s).max()
            self.stuck = self.radius < 1e-4 * self.spacing
            self._plan()
        else:
            self.jacobian = None

    def _correctable(self, objective: float, gain: float) -> bool:
        """Whether the step would be taken if it met the limits, and corrections still help."""
        assert self.outputs is not None
        good = objective < self._merit(self.outputs) - 0.05 * self.promised
        helping = not self.corrections or gain > 0.5 * self.last_gain
        return good and helping and self.corrections < _MAX_CORRECTIONS
