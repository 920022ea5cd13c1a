"""The real regression tables that the benchmarks use."""

from importlib.resources import files

import pandas as pd

from harness import real_tables

IONS = ["ca", "mg", "na", "k", "cl", "so4", "ph"]
# Table, target, and its inputs: those listed, or the numeric columns other than those after "not".
BUNDLED = [
    ("streams", "ec", IONS),
    ("streams", "tds", IONS),
    ("wastewater", "cod", ["not", "bod5"]),
    ("wastewater", "bod5", ["not", "cod"]),
    ("london_air", "pm2_5", ["not"]),
]
FURTHER = [
    ("air", "pm2_5", ["so2", "no2", "rspm"]),
    ("river", "ec", ["not", "tds"]),
    ("river", "tds", ["not", "ec"]),
    ("residue", "tds", ["not", "well"]),
    ("landfill", "cod", ["not", "bod5"]),
    ("landfill", "bod5", ["not", "cod"]),
    ("enose", "concentration", ["not", "batch"]),
]


def regression_tables():
    """Yield a name, inputs and target for each table, with complete rows only."""
    sources = [(files("mhopt_recipes") / "data", BUNDLED), (real_tables(), FURTHER)]
    for folder, tasks in sources:
        for name, target, inputs in tasks if folder else []:
            table = pd.read_csv(folder / f"{name}.csv").select_dtypes("number")
            if inputs[0] == "not":
                inputs = list(table.columns.drop([target, *inputs[1:]]))
            table = table[[*inputs, target]].dropna()
            yield f"{name}, {target}", table[inputs].to_numpy(float), table[target].to_numpy(float)
