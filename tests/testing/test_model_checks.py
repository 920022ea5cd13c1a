"""Every built-in model passes each check, and each check catches the fault that it is for."""

import random

import attrs
import numpy as np
import pytest
from typer.testing import CliRunner

import mhopt
from mhopt.cli.main import app
from mhopt.core.registry import names
from mhopt.testing import CheckFailed, check_model, model_checks


@pytest.mark.parametrize("check", model_checks(*names("model")), ids=str)
def test_built_ins_conform(check):
    check()


@attrs.frozen(eq=False)
class Plane:
    weights: np.ndarray

    def predict(self, X):
        return X @ self.weights[1:] + self.weights[0]


class Sound:
    predictor = Plane

    def fit(self, X, y, search):
        return self.predictor(np.linalg.lstsq(np.c_[np.ones(len(X)), X], y)[0])


class GlobalRandomness(Sound):
    def fit(self, X, y, search):
        return super().fit(X, y * random.uniform(0.99, 1.01), search)


@attrs.frozen(eq=False)
class SqueezedPlane(Plane):
    def predict(self, X):
        return super().predict(X).squeeze() if X.shape[1] == 1 else super().predict(X)


class Squeezes(Sound):
    predictor = SqueezedPlane


@attrs.frozen(eq=False)
class LeakyPlane(Plane):
    def predict(self, X):
        return super().predict(0.9 * X + 0.1 * X.mean(axis=0))


class Leaks(Sound):
    predictor = LeakyPlane


class SortsInPlace(Sound):
    def fit(self, X, y, search):
        order = y.argsort()
        X[:], y[:] = X[order], y[order]
        return super().fit(X, y, search)


class NeedsAnOptimizer(Sound):
    def fit(self, X, y, search):
        assert search.tuning
        return super().fit(X, y, search)


class DividesBySpread(Sound):
    def fit(self, X, y, search):
        return super().fit(X / X.std(axis=0) * X.std(axis=0), y, search)


class KeepsTheLastCandidate(Sound):
    def fit(self, X, y, search):
        tried = [1.0]
        search({"gain": mhopt.Float(0.9, 1.1)}, lambda x: tried.append(x["gain"]) or 0.0, 0.1)
        return super().fit(X, tried[-1] * y, search)


@attrs.frozen(eq=False)
class Closure:
    predict: object


class HoldsAFunction(Sound):
    def fit(self, X, y, search):
        return Closure(super().fit(X, y, search).predict)


class Rounds(Sound):
    def fit(self, X, y, search):
        return Plane(super().fit(X, y, search).weights.round(6))


class GivesScores(Sound):
    classifies = True


@attrs.frozen
class Even:
    classes: int

    def predict(self, X):
        return np.full((len(X), self.classes), 1 / self.classes)


class GuessesClasses(GivesScores):
    def fit(self, X, y, search):
        return Even(search.classes) if search.classes else super().fit(X, y, search)


FAULTS = {
    GlobalRandomness: ["seeding", "portable_fitness"],
    Squeezes: ["shapes"],
    Leaks: ["independent_rows"],
    SortsInPlace: ["untouched_table"],
    NeedsAnOptimizer: ["untuned"],
    DividesBySpread: ["awkward_tables"],
    KeepsTheLastCandidate: ["portable_fitness"],
    HoldsAFunction: ["saved_model"],
    Rounds: ["learns"],
    GivesScores: ["classifies"],
    GuessesClasses: ["classifies"],
}


@pytest.mark.parametrize("broken", FAULTS)
def test_a_fault_fails_its_own_check_and_no_other(broken):
    cases = model_checks(broken())
    assert [case.name for case in cases if case.verdict().status == "failed"] == FAULTS[broken]


def test_every_check_has_a_fault():
    caught = {name for failing in FAULTS.values() for name in failing}
    assert caught == {case.name for case in model_checks(Sound)}


def test_check_model_raises_only_for_a_fault():
    check_model(Sound())
    with pytest.raises(CheckFailed, match="Leaks-independent_rows"):
        check_model(Leaks())


def test_the_command_checks_models():
    outcome = CliRunner().invoke(app, ["check", "linear:ridge=0.1"])
    assert (outcome.exit_code, outcome.output.count("passed")) == (0, 10)
