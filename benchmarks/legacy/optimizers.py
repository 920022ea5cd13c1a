"""mealpy's optimizers on the sphere."""

from mealpy import BBO, GA, GWO, HHO, PSO, SHADE, FloatVar

from harness import timed

OPTIMIZERS = {
    "gwo": GWO.OriginalGWO,
    "igwo": GWO.IGWO,  # Kaveh and Zakian's, which has the name but not the neighbourhoods.
    "pso": PSO.OriginalPSO,
    "ga": GA.BaseGA,
    "hho": HHO.OriginalHHO,
    "bbo": BBO.OriginalBBO,
    "lshade": SHADE.L_SHADE,
}


def sphere(x):
    return (x * x).sum()


def run(name, dimensions, agents, generations):
    """Seconds, and how many evaluations were made."""
    bounds = FloatVar(lb=[-100.0] * dimensions, ub=[100.0] * dimensions)
    problem = {"obj_func": sphere, "bounds": bounds, "minmax": "min", "log_to": None}

    def solve():
        optimizer = OPTIMIZERS[name](epoch=generations, pop_size=agents)
        optimizer.solve(problem, seed=0)
        return optimizer.nfe_counter

    return timed(solve, repeats=2)
