"""Reads fitted equations as a user would."""

import numpy as np
from matplotlib.mathtext import MathTextParser

AWKWARD_NAMES = ["NO3-N (mg/L)", "50% & $5_a #1", r"\input{x}^2~", "µS/cm"]


def compute(predictor, X):
    names = [f"x{index}" for index in range(X.shape[1])]
    functions = {"max": np.maximum, "log": np.log, "sqrt": np.sqrt}
    with np.errstate(all="ignore"):
        return eval(predictor.equation(names), functions | dict(zip(names, X.T, strict=True)))


def draw(latex):
    """Raises if it is not valid."""
    MathTextParser("path").parse(f"${latex}$")
