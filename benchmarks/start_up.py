"""How long a newcomer waits: importing, asking for help, and compiling for the first time."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import Row, main, timed

FIT = """
import time, numpy as np, mhopt
X = np.random.default_rng(0).normal(size=(60, 4))
fitted = mhopt.TunedRegressor("{}", "gwo", 100, random_state=0)
began = time.perf_counter()
fitted.fit(X, np.sin(3 * X[:, 0])).predict(X)
print(time.perf_counter() - began)
"""


def seconds(*command):
    return timed(partial(subprocess.run, command, check=True, capture_output=True), 9)[0]


def commands():
    python, mhopt = (sys.executable, "-c"), Path(sys.executable).with_name("mhopt")
    first_search = "import mhopt; mhopt.minimize(sum, [(0, 1)], optimizer='gwo')"
    numpy = seconds(*python, "import numpy")
    for work, command, most in [
        ("`import mhopt`", (*python, "import mhopt"), 3),
        ("`mhopt --help`", (mhopt, "--help"), 5),
        ("`mhopt list`", (mhopt, "list"), 5),
        ("A script with one small search", (*python, first_search), None),
    ]:
        ratio = seconds(*command) / numpy
        target = (f"At most {most}×", ratio <= most) if most else ()
        yield Row(work, f"{ratio:.2g}× `import numpy`", *target)


def compiling():
    for model in ("elm", "mlp", "knn", "mars", "mep:generations=5"):
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, "-c", FIT.format(model)]
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            cold, warm = (float(subprocess.check_output(command, env=environment)) for _ in "12")
        measured = f"{cold:.1f} s, and {warm:.1f} s in later processes"
        yield Row(f"First `{model.partition(':')[0]}` fit", measured, "Under 10 s", cold < 10)


if __name__ == "__main__":
    main(commands, compiling)
