"""IntelELM, and mealpy driving networks written in NumPy."""

import time

import numpy as np
from mealpy import GA, GWO, PSO, FloatVar

from numpy_networks import FORWARD, genes

OPTIMIZERS = {"gwo": GWO.OriginalGWO, "pso": PSO.OriginalPSO, "ga": GA.BaseGA}


def intelelm(X, y, hidden, generations, seeds):
    """The shortest time, and the training RMSE of each seed."""
    from intelelm import MhaElmRegressor

    X, y, times, errors = np.array(X), np.array(y), [], []
    for seed in seeds:
        model = MhaElmRegressor(
            layer_sizes=(hidden,),
            act_name="sigmoid",
            obj_name="RMSE",
            optim="OriginalGWO",
            optim_params={"epoch": generations - 1, "pop_size": 100},  # The start is one too.
            verbose=False,
            seed=seed,
            lb=-1.0,
            ub=1.0,
        )
        began = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - began)
        errors.append(float(np.sqrt(np.mean((model.predict(X).ravel() - y) ** 2))))
    return min(times), errors


def mealpy_network(model, optimizer, X, y, hidden, generations):
    X, y = np.array(X), np.array(y)
    forward, count = FORWARD[model], genes(model, X.shape[1], hidden)
    problem = {
        "obj_func": lambda genome: np.mean((forward(genome, X, hidden) - y) ** 2),
        "bounds": FloatVar(lb=[-1.0] * count, ub=[1.0] * count),
        "minmax": "min",
        "log_to": None,
    }
    began = time.perf_counter()
    OPTIMIZERS[optimizer](epoch=generations - 1, pop_size=100).solve(problem, seed=0)
    return time.perf_counter() - began
