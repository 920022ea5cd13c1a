"""A thousand seeded faults. Every run must end exactly as an unbroken serial one does."""

import sys
import tempfile
from collections import Counter

from harness import HERE, Row, main

sys.path.append(str(HERE.parent / "tests"))
from faults import broken_run, ray_cluster, same, search

OPTIMIZERS = ["auto", "gwo", "pso", "lshade", "cmaes", "ga", "woa", "abc"]


def _row(backend, seeds, cluster=None):
    faults, differing = Counter(), 0
    for seed in seeds:
        optimizer = OPTIMIZERS[seed % len(OPTIMIZERS)]
        with tempfile.TemporaryDirectory() as folder:
            result, met = broken_run(folder, optimizer, seed, cluster)
        faults += met
        differing += not same(result, search(optimizer=optimizer, seed=seed))
    listed = ", ".join(f"{count} {name}" for name, count in faults.items())
    work = f"{faults.total()} faults in {len(seeds)} runs on {backend}: {listed}"
    return Row(work, f"{differing} runs differ", "none", not differing)


def processes():
    yield _row("`processes`", range(40))


def ray():
    with ray_cluster() as cluster:
        yield _row("Ray", range(40, 50), cluster)


if __name__ == "__main__":
    main(processes, ray)
