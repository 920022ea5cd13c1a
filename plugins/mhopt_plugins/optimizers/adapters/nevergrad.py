"""Nevergrad's optimizers."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from mhopt import INFEASIBLE, FloatArray, adapt, valid
from mhopt_plugins.libraries import library
from mhopt_plugins.optimizers.adapters import check_known


def _check(owner: Any, field: Any, name: Any) -> None:
    if name is None:
        raise ValueError("Name one of Nevergrad's optimizers, as in nevergrad:name=NGOpt.")
    if not callable(name):
        check_known("Nevergrad optimizer", name, library("nevergrad").optimizers.registry)


@adapt
def nevergrad(
    function: Callable[[Any], Any],
    bounds: list[tuple[float, float]],
    seed: int,
    budget: int,
    starts: FloatArray,
    name: Annotated[Any, _check] = None,
    num_workers: Annotated[int, valid.whole(1)] = 1,
) -> None:
    """An optimizer of the Nevergrad library (Rapin and Teytaud, 2018).

    `name` is its name, or an optimizer that you have configured.
    It is asked for `num_workers` candidates at a time, and may choose its method by that number.
    """
    ng, (low, high) = library("nevergrad"), np.transpose(bounds)
    # NGOpt's metamodel calls float() on arrays of one number, which NumPy 2.4 no longer allows.
    library("nevergrad.optimization.metamodel").float = lambda value: np.asarray(value).item()
    # NGOpt may call on the cma package, which by default reseeds NumPy from the time of day.
    library("cma.options_parameters").cma_default_options["seed"] = np.nan
    middle = {"init": starts[0].clip(low, high)} if len(starts) else {"shape": low.shape}
    space = ng.p.Array(**middle, lower=low, upper=high)
    space.random_state = np.random.RandomState(seed)
    make = name if callable(name) else ng.optimizers.registry[name]
    optimizer = make(space, budget=budget, num_workers=num_workers)
    try:
        for spent in range(0, budget, num_workers):
            candidates = [optimizer.ask() for _ in range(min(num_workers, budget - spent))]
            values = function([candidate.value for candidate in candidates])
            for candidate, value in zip(candidates, values.tolist(), strict=True):
                # Nevergrad clips at 5e20, which would make all violations tie.
                infeasible = value >= INFEASIBLE
                optimizer.tell(
                    candidate, 1e18 * np.log(10 * value / INFEASIBLE) if infeasible else value
                )
    finally:
        _stop_threads(optimizer, ng.optimizers.base.Optimizer, set())


def _stop_threads(part: Any, optimizer_class: type, seen: set[int]) -> None:
    """Its wrappers of SciPy have threads of their own, which it leaves to the garbage collector."""
    if isinstance(part, list):
        for each in part:
            _stop_threads(each, optimizer_class, seen)
    elif isinstance(part, optimizer_class) and id(part) not in seen:
        seen.add(id(part))
        if (messenger := vars(part).get("_messaging_thread")) is not None:
            messenger.stop()
            messenger._thread.join()
        _stop_threads(list(vars(part).values()), optimizer_class, seen)
