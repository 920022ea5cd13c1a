"""Files that version 1 wrote, one for every built-in model, reducer and optimizer.

They name the plugins' record classes and fields, so renaming either needs a migration. Never write
these files again.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import mhopt
from mhopt.learn.storage import load_with_attachment

FOLDER = Path(__file__).with_name("version-1")
SPACES = {
    "box": [(0, 3)] * 3,
    "mixed": {"x": mhopt.Float(0, 3), "n": mhopt.Int(0, 9), "c": mhopt.Choice([1, 2, 3])},
}


def stem(path):
    return path.stem


def loss(x):
    return float(np.sum((np.array(list(x.values()) if isinstance(x, dict) else x) - 1) ** 2))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.mhopt")), ids=stem)
def test_a_model_predicts_as_it_did(path):
    estimator, (rows, expected) = load_with_attachment(path)
    assert estimator.predict(rows) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ckpt")), ids=stem)
def test_a_checkpoint_goes_on(path, tmp_path):
    optimizer, space, budget = path.stem.split("-")
    calls = []
    result = mhopt.minimize(
        lambda x: calls.append(x) or loss(x),
        SPACES[space],
        optimizer=optimizer,
        budget=int(budget) + 20,
        checkpoint=shutil.copy(path, tmp_path),
    )
    assert (result.nfev, len(calls)) == (int(budget) + 20, 20)
