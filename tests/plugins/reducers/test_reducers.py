from importlib.util import find_spec

import numpy as np
import pytest
from sklearn import decomposition, manifold
from sklearn.datasets import load_wine, make_swiss_roll
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mhopt import TunedClassifier, get_reducer
from mhopt.learn.storage import load_estimator, save_estimator

X, NEW, y, TRUTH = train_test_split(*load_wine(return_X_y=True), random_state=0)


@pytest.mark.parametrize(
    ("name", "peer"),
    [("pca", decomposition.PCA(3)), ("isomap", manifold.Isomap(n_neighbors=10, n_components=3))],
)
def test_new_rows_land_where_scikit_learn_puts_them(name, peer):
    ours = get_reducer(name).fit(X, 0).transform(NEW)
    theirs = make_pipeline(StandardScaler(), peer).fit(X).transform(NEW)
    np.testing.assert_allclose(ours * np.sign(ours[0] * theirs[0]), theirs, atol=1e-7)


def test_contributions_are_the_correlation_matrixs_eigenvalues():
    eigenvalues = np.linalg.eigvalsh(np.corrcoef(X.T))[::-1]
    np.testing.assert_allclose(get_reducer("pca").fit(X, 0).contribution, eigenvalues[:3] / 13)


def test_isomap_unrolls_a_large_table_from_landmarks():
    rows, along = make_swiss_roll(5_000, random_state=0)
    reduction = get_reducer("isomap").fit(rows, 0)
    assert reduction.paths.shape == (1_000, 1_000)
    assert abs(np.corrcoef(reduction.transform(rows)[:, 0], along)[0, 1]) > 0.95


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["pca", "isomap"])
@pytest.mark.parametrize(
    "rows",
    [X[:2], X[:, :1], np.r_[X, X], np.r_[X, X + 1e4], np.c_[X[:, :1], X[:, :1], np.ones(len(X))]],
    ids=["two rows", "one column", "duplicates", "islands", "one direction"],
)
def test_awkward_tables(name, rows):
    reduction = get_reducer(name).fit(rows, 0)
    assert reduction.transform(rows)[:, 0].std() > 0.5
    assert np.abs(reduction.transform(rows * 1.01)).max() < 100


@pytest.mark.parametrize("name", ["pca", "isomap"])
def test_identical_rows_are_refused(name):
    with pytest.raises(ValueError, match=r"constant|distinct"):
        get_reducer(name).fit(np.ones((5, 3)), 0)


# `importorskip` would import it without the plugin's care, and compile for a minute.
NEEDS_UMAP = pytest.mark.skipif(not find_spec("umap"), reason="umap-learn is not installed.")


@pytest.mark.parametrize("name", ["pca", "isomap", pytest.param("umap", marks=NEEDS_UMAP)])
def test_in_front_of_a_model_and_saved(name, tmp_path):
    fitted, again = (
        TunedClassifier("linear", None, reducer=name, random_state=0).fit(X, y) for _ in range(2)
    )
    expected = fitted.predict_proba(NEW)
    assert fitted.score(NEW, TRUTH) > 0.9
    np.testing.assert_allclose(fitted.predict_proba(NEW[3:4]), expected[3:4])
    save_estimator(again, tmp_path / "model", X)
    np.testing.assert_array_equal(load_estimator(tmp_path / "model").predict_proba(NEW), expected)
