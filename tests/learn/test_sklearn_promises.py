"""What scikit-learn users may count on, for every registered model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mhopt import TunedClassifier, TunedRegressor, get_model
from small_models import CLASSIFYING, MODELS, every_estimator, label, outputs, small

each_estimator = pytest.mark.parametrize("estimator", every_estimator(), ids=label)
each_model = pytest.mark.parametrize("name", MODELS)


def table(estimator=None, rows=80, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (rows, columns))
    y = 3 * X[:, 0] + rng.normal(0, 0.1, rows)
    return X, np.where(y > 6, "high", "low") if estimator and is_classifier(estimator) else y


@parametrize_with_checks(every_estimator())
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@each_estimator
def test_cross_validates_in_a_pipeline(estimator):
    scores = cross_val_score(make_pipeline(StandardScaler(), estimator), *table(estimator), cv=2)
    assert scores.mean() > 0.7


@each_estimator
def test_a_second_fit_a_clone_and_a_pickle_agree(estimator):
    X, y = table(estimator)
    fresh = clone(estimator).fit(X, y)
    used = clone(estimator).fit(*table(estimator, 30, 5, seed=1)).fit(X, y)
    for other in (used, pickle.loads(pickle.dumps(used))):
        np.testing.assert_array_equal(outputs(other, X), outputs(fresh, X))
        assert (other.best_params_, other.nfev_) == (fresh.best_params_, fresh.nfev_)
    assert fresh.nfev_ <= estimator.budget


@each_model
def test_nested_settings_survive_a_round_trip(name):
    pipeline = make_pipeline(TunedRegressor(get_model(name)))
    nested = {k: v for k, v in pipeline.get_params().items() if "__model__" in k}
    assert nested
    assert clone(pipeline).set_params(**nested)[0].model == get_model(name)


def test_nested_settings_reach_the_fit():
    pipeline = make_pipeline(small("forest"))
    pipeline.set_params(tunedregressor__model__depth=1, tunedregressor__optimizer__population=1)
    fitted = pipeline.fit(*table())[0]
    assert fitted.best_params_["depth"] == 1
    assert "population=1" in fitted.results_[0].method


@each_estimator
def test_column_names_are_kept_and_checked(estimator):
    X, y = table(estimator)
    frame = pd.DataFrame(X, columns=list("abc"))
    fitted = clone(estimator).fit(frame, y)
    assert list(fitted.feature_names_in_) == list("abc")
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(frame[list("cba")])


AWKWARD = {
    "constant column": lambda X, y: (np.c_[X, np.full(len(X), 0.1)], y),
    "duplicate rows": lambda X, y: (np.r_[X, X], np.r_[y, y]),
    "huge target": lambda X, y: (X, 1e9 * y),
    "target offset": lambda X, y: (X, 1e9 + y),
    "tiny target": lambda X, y: (X, 1e-9 * y),
}


@each_model
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_give_good_predictions(name, case):
    fitted = small(name).fit(*AWKWARD[case](*table()))
    assert fitted.score(*AWKWARD[case](*table(seed=1))) > 0.7


@each_model
def test_more_inputs_than_rows(name):
    (X, y), (new, truth) = table(rows=12, columns=30), table(columns=30, seed=1)
    error = np.sqrt(np.mean((small(name).fit(X, y).predict(new) - truth) ** 2))
    assert error < 1.5 * truth.std()


@pytest.mark.parametrize("name", CLASSIFYING)
def test_a_class_of_one_row(name):
    X, y = table(TunedClassifier())
    y[0] = "odd"
    fitted = small(name, TunedClassifier).fit(X, y)
    probabilities = fitted.predict_proba(X)
    assert probabilities.shape == (len(X), 3) and probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert fitted.score(X, y) > 0.8
