"""A Ray cluster on this machine, and runs to break. The benchmarks use them too.

As a script it is a driver to be killed: `faults.py BACKEND FOLDER OPTIMIZER SEED`.
"""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

import mhopt

BUDGET = 150
KILLED = 1 if os.name == "nt" else -signal.SIGKILL  # A process's return code.
PATIENCE = 300  # Seconds. Only a test that is failing waits this long.


def guards(home):
    """The environment in which Ray stays on loopback and calls nothing outside."""
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "RAY_ADDRESS": "",
        "RAY_raylet_start_wait_time_s": str(PATIENCE),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    }


class Cluster:
    """A head that runs no work, and nodes that can be added and killed."""

    def __init__(self, cluster):
        self._cluster, self.address, self.nodes = cluster, cluster.address, []

    def add_node(self, cpus=1, **resources):
        self.nodes.append(self._cluster.add_node(num_cpus=cpus, **resources))
        return self.nodes[-1]

    def kill_node(self, node):
        self.nodes.remove(node)
        self._cluster.remove_node(node, allow_graceful=False)


@contextlib.contextmanager
def ray_cluster(nodes=2, cpus=1):
    """A cluster to which this process is connected."""
    # Ray holds on to a token for the life of the process, so this one stays.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray
    from ray import cluster_utils
    from ray._private import ray_constants

    with (
        tempfile.TemporaryDirectory() as home,
        patch.dict(os.environ, guards(home) | {"RAY_TMPDIR": home}),
        patch.multiple(
            ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False
        ),
    ):
        settings = {
            "enable_metrics_collection": False,
            "health_check_initial_delay_ms": 0,  # A dead node is noticed sooner.
            "health_check_period_ms": 300,
        }
        head = {"num_cpus": 0, "include_dashboard": False, "_system_config": settings}
        started = cluster_utils.Cluster(initialize_head=True, head_node_args=head)
        try:
            ray.init(started.address, logging_level="error", log_to_driver=False)
            cluster = Cluster(started)
            for _ in range(nodes):
                cluster.add_node(cpus)
            yield cluster
        finally:
            ray.shutdown()
            started.shutdown()


def value(x):
    return float(np.sum(x**2 - np.cos(3 * x)))


def search(backend="serial", folder=None, optimizer="gwo", seed=0):
    """With a folder, evaluations are slow, saved and listed there, and wait for `hold` to go."""

    def watched(x):
        with Path(folder, "calls").open("a") as calls:
            print(os.getpid(), file=calls)
        time.sleep(0.012)
        wait_until(lambda: not Path(folder, "hold").exists())
        return value(x)

    return mhopt.minimize(
        watched if folder else value,
        [(-5, 5)] * 4,
        optimizer=optimizer,
        budget=BUDGET,
        seed=seed,
        backend=backend,
        checkpoint=folder and Path(folder, "run.ckpt"),
    )


def callers(folder):
    """The process behind each evaluation so far."""
    calls = Path(folder, "calls")
    return [int(pid) for pid in calls.read_text().split()] if calls.exists() else []


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


def alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def same(a, b):
    fields = ("nfev", "nfailed", "nit", "message", "method", "seed", "history")
    same_x = a.x == b.x if isinstance(a.x, dict) else np.array_equal(a.x, b.x)
    same_x = same_x and np.array_equal(a.fun, b.fun)
    return same_x and all(getattr(a, name) == getattr(b, name) for name in fields)


class Driver(contextlib.AbstractContextManager):
    """`search` in a process of its own. Leaving the block is a `kill -9`."""

    def __init__(self, backend, folder, optimizer="gwo", seed=0):
        self._folder = folder
        command = [sys.executable, __file__, backend, folder, optimizer, str(seed)]
        self.process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, start_new_session=True
        )

    def reach(self, calls):
        """Wait until so many evaluations have begun."""
        wait_until(lambda: len(callers(self._folder)) >= calls or self.process.poll() is not None)
        assert self.process.poll() is None, f"the run ended early: {self.process.stderr.read()}"

    def kill_a_worker(self):
        """The next one to begin an evaluation."""
        self.reach(len(callers(self._folder)) + 1)
        psutil.Process(callers(self._folder)[-1]).kill()

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self.process.stderr.close()


def broken_run(folder, optimizer, seed, cluster=None, drivers=3, workers=5):
    """Drivers die in turn, each after losing workers. Returns the result and the faults."""
    rng, faults = np.random.default_rng(seed), Counter()
    backend = f"ray:address={cluster.address}" if cluster else "processes:workers=2"
    for life in range(drivers):
        with Driver(backend, folder, optimizer, seed) as driver:

            def go_on():  # Far enough that no candidate is blamed for three crashes.
                driver.reach(len(callers(folder)) + rng.integers(3, 6))

            for _ in range(workers):
                go_on()
                driver.kill_a_worker()
                faults["killed workers"] += 1
            go_on()
            if cluster and life == drivers // 2:
                (hold := Path(folder, "hold")).touch()  # Else the run ends before the node is up.
                cluster.kill_node(cluster.nodes[rng.integers(len(cluster.nodes))])
                cluster.add_node()
                hold.unlink()
                faults.update(["killed nodes", "added nodes"])
                go_on()
            time.sleep(rng.uniform(0, 0.03) * (life == drivers - 1))  # Also between evaluations.
        assert driver.process.returncode == KILLED, "the run was over before it was killed"
        faults["killed drivers"] += 1
        if not cluster and life < drivers - 1:
            with Path(folder, "run.ckpt").open("ab") as file:
                file.write(b'{"numbers": [4'[: rng.integers(1, 14)])
            faults["torn checkpoint lines"] += 1
    return search("ray" if cluster else backend, folder, optimizer, seed=None), faults


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts without.
    search(*sys.argv[1:4], seed=int(sys.argv[4]))
