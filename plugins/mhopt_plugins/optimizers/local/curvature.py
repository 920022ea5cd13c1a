"""The BFGS estimate of the inverse Hessian, kept as its updates so that it is never d × d."""

import attrs
import numpy as np

from mhopt import FloatArray

_MOST_UPDATES = 200


@attrs.frozen(eq=False)
class Curvature:
    """H = scale·(I + Σ s·vᵀ + v·sᵀ), over the rows s of `steps` and v of `partners`."""

    steps: FloatArray
    partners: FloatArray
    scale: float = 1.0

    @classmethod
    def unknown(cls, dimensions: int) -> "Curvature":
        return cls(np.empty((0, dimensions)), np.empty((0, dimensions)))

    @property
    def known(self) -> bool:
        return len(self.steps) > 0

    def times(self, vector: FloatArray) -> FloatArray:
        s, v = self.steps, self.partners
        return np.asarray(self.scale * (vector + (v @ vector) @ s + (s @ vector) @ v))

    def updated(self, s: FloatArray, y: FloatArray) -> "Curvature":
        """After a step `s` changed the gradient by `y` (Nocedal and Wright, eq. 6.17)."""
        old = self if len(self.steps) < _MOST_UPDATES else self.unknown(len(s))
        hy = old.times(y)
        sy, yhy = float(s @ y), float(y @ hy)
        if not (0 < sy < np.inf and 0 < yhy < np.inf):
            return old
        # BFGS soon corrects an H that is too large, but not one too small, so that is scaled up.
        factor = max(1, sy / yhy) if old.known else sy / yhy
        scale = old.scale * factor
        v = ((1 + factor * yhy / sy) / 2 * s - factor * hy) / sy / scale
        return Curvature(np.vstack([old.steps, s]), np.vstack([old.partners, v]), scale)
