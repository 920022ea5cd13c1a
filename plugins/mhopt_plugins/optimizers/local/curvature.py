"""The limited-memory BFGS estimate of the inverse Hessian, in its compact form.

Byrd, Nocedal and Schnabel (1994), Mathematical Programming 63, 129-156.
"""

import attrs
import numpy as np

from mhopt import FloatArray

_MEMORY = 100


@attrs.frozen(eq=False)
class Curvature:
    steps: FloatArray  # The rows s.
    changes: FloatArray  # The rows y: how each step changed the gradient.
    inverse: FloatArray  # R⁻¹, where R is the upper triangle of S·Yᵀ.

    @classmethod
    def unknown(cls, dimensions: int) -> "Curvature":
        return cls(np.empty((0, dimensions)), np.empty((0, dimensions)), np.empty((0, 0)))

    @property
    def known(self) -> bool:
        return len(self.steps) > 0

    def times(self, vector: FloatArray) -> FloatArray:
        if not self.known:
            return vector
        s, y, sy = self.steps, self.changes, 1 / self.inverse.diagonal()
        # Unexplored directions are taken to be as flat as the flattest step, as BFGS corrects
        # steps that are too long much sooner than steps that are too short.
        scale = (np.vecdot(s, s) / sy).max()
        along = self.inverse @ (s @ vector)
        rest = scale * (vector - along @ y)
        return np.asarray(rest + (sy * along - y @ rest) @ self.inverse @ s)

    def updated(self, s: FloatArray, y: FloatArray) -> "Curvature":
        if not 0 < (sy := float(s @ y)) < np.inf:
            return self
        inverse = np.zeros((len(self.steps) + 1,) * 2)
        inverse[:-1, :-1] = self.inverse
        inverse[:-1, -1], inverse[-1, -1] = self.inverse @ (self.steps @ y) / -sy, 1 / sy
        kept = slice(-_MEMORY, None)
        steps = np.concatenate([self.steps, s[None]])
        changes = np.concatenate([self.changes, y[None]])
        return Curvature(steps[kept], changes[kept], inverse[kept, kept].copy())
