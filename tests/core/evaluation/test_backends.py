"""The promises of parallel runs, on real processes and a real Ray cluster of three nodes."""

import inspect
import json
import os
import signal
import subprocess
import sys
import threading
import time
import types
from collections import Counter
from importlib import metadata
from pathlib import Path

import numpy as np
import psutil
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import faults
import mhopt
from mhopt import Evaluation
from mhopt.core.evaluation.fitness import Fitness
from mhopt.core.evaluation.scheduler import Scheduler
from mhopt.core.evaluation.trials import Trials
from mhopt.core.search.runner import Runner
from mhopt.core.space.spaces import Box

BOX = [(-5, 5)] * 4
needs_signals = pytest.mark.skipif(os.name != "posix", reason="It needs POSIX signals.")


@pytest.fixture(scope="module")
def cluster():
    with faults.ray_cluster() as cluster:
        yield cluster


@pytest.fixture(scope="module", params=["processes", "ray"])
def backend(request):
    if request.param == "ray":
        request.getfixturevalue("cluster")
    return mhopt.get_backend(request.param, workers=2)


def meeting(folder, count):
    """A task that returns only once `count` processes are in it."""

    def meet(_):
        (folder / str(os.getpid())).touch()
        faults.wait_until(lambda: len(list(folder.iterdir())) >= count)
        return os.getpid()

    return meet


def complete(search, fitness, scheduler, **options):
    runner = Runner(**options)
    runner.scheduler = scheduler
    return runner.run(search, fitness)


def evaluate(evaluator, positions):
    """The chunks that come back."""
    evaluator.submit(Trials(np.arange(len(positions)), positions))
    while evaluator.unfinished:
        yield from (trials for trials, _ in evaluator.collect())


class TestOneSetOfWorkers:
    """Starting workers takes most of the time, so these tests share them."""

    @pytest.fixture(scope="class")
    @classmethod
    def scheduler(cls, backend, tmp_path_factory):
        with Scheduler(backend) as scheduler:
            list(scheduler.map(meeting(tmp_path_factory.mktemp("meeting"), 2), [0, 1]))
            yield scheduler

    @pytest.mark.parametrize("optimizer", ["gwo", "lshade", "cmaes", "hho"])
    @pytest.mark.parametrize("batched", [False, True])
    def test_the_result_is_the_serial_one(self, scheduler, optimizer, batched):
        def function(x):
            return np.where(x[..., 0] > 4, np.nan, (x**2).sum(axis=-1))

        settings = {"optimizer": optimizer, "budget": 437, "seed": 3}
        fitness = Fitness(function, batched=batched)
        result = complete(mhopt.Search(BOX, **settings), fitness, scheduler)
        assert faults.same(result, mhopt.minimize(function, BOX, batched=batched, **settings))

    def test_a_choice_arrives_as_the_object_that_the_function_knows(self, scheduler):
        good, bad = object(), object()
        space = {"pick": mhopt.Choice([bad, good]), "n": mhopt.Int(1, 5)}
        fitness = Fitness(lambda x: x["n"] + 10 * (x["pick"] is not good))
        result = complete(mhopt.Search(space, "random", 500, seed=0), fitness, scheduler)
        assert (result.x, result.fun, result.nfev) == ({"pick": good, "n": 1}, 1, 10)

    def test_cheap_work_goes_in_chunks(self, scheduler):
        with scheduler.evaluator(Fitness(lambda x: 0.0), Box(BOX)) as evaluator:
            messages = [len(list(evaluate(evaluator, np.zeros((100, 4))))) for _ in range(30)]
        assert min(messages) == 2

    def test_a_free_worker_takes_the_rest(self, scheduler, tmp_path):
        def function(x):
            if x[0] == 0:  # Lasts until the other worker has done all the rest.
                faults.wait_until(lambda: len(list(tmp_path.iterdir())) == 11)
            time.sleep(0.025)
            (tmp_path / str(x[0])).touch()
            return os.getpid()

        with scheduler.evaluator(Fitness(function), Box([(-1, 1)])) as evaluator:
            chunks = list(evaluate(evaluator, np.linspace(0, 1, 12)[:, None]))
        pids = {trials.numbers[0]: trials.values[0] for trials in chunks}
        assert list(pids.values()).count(pids[0]) == 1

    def test_a_table_arrives_once_and_writable(self, scheduler, tmp_path):
        class Table:
            def __init__(self):
                self.rows = np.arange(1e6)

            def __setstate__(self, state):
                vars(self).update(state)
                with (tmp_path / "calls").open("a") as arrivals:
                    print(os.getpid(), file=arrivals)

        def function(x, table):
            return table.rows[-1] if table.rows.flags.writeable else np.nan

        search = mhopt.Search(BOX, "gwo", 200, seed=0)
        result = complete(search, Fitness(function, (Table(),)), scheduler)
        assert (result.fun, result.nfailed) == (999_999, 0)
        assert set(Counter(faults.callers(tmp_path)).values()) == {1}

    def test_details_come_back_in_order(self, scheduler):
        search = mhopt.Search([(-1, 1)] * 2, "gwo", 60, seed=0)
        fitness = Fitness(lambda x: Evaluation(x[0], metrics={"second": x[1]}))
        trials = complete(search, fitness, scheduler).trials
        assert trials["number"].tolist() == list(range(60))
        assert trials["second"].equals(trials["x1"]) and trials["value"].equals(trials["x0"])

    def test_an_inner_search_runs_in_its_worker(self, scheduler):
        def inner(seed):
            result = mhopt.minimize(
                lambda x: os.getpid(), BOX, optimizer="gwo", budget=9, backend="processes"
            )
            return seed, result.fun == os.getpid()

        assert sorted(scheduler.map(inner, [7, 8, 9])) == [(i, (7 + i, True)) for i in range(3)]

    @pytest.mark.parametrize("kind", ["plain", "own constructor", "unpicklable"])
    def test_an_exception_reaches_the_caller(self, scheduler, kind):
        class Diverged(ArithmeticError):
            def __init__(self, step, reason):
                super().__init__(f"{reason} at step {step}")
                self.lock = threading.Lock() if kind == "unpicklable" else None

        def simulate(x):
            raise ArithmeticError("hot at step 3") if kind == "plain" else Diverged(3, "hot")

        search = mhopt.Search(BOX, "gwo", 1, x0=[0, 0, 0, 0])
        with pytest.raises(ArithmeticError if kind == "plain" else Diverged) as caught:
            complete(search, Fitness(simulate), scheduler)
        assert str(caught.value) == "hot at step 3"
        candidate, trace = caught.value.__notes__
        assert "candidate array([0., 0., 0., 0.])" in candidate and "in simulate" in trace
        with pytest.raises(ArithmeticError, match="hot at step 3"):
            list(scheduler.map(simulate, [0]))

    def test_skipped_exceptions_count_as_in_serial(self, scheduler):
        fitness = Fitness(lambda x: 1 / int(x[0] > 0), on_error="skip")
        results = [
            complete(mhopt.Search(BOX, "gwo", 99, seed=0), fitness, where)
            for where in (scheduler, Scheduler())
        ]
        assert faults.same(*results) and results[0].nfailed > 0

    def test_a_missing_package_is_named(self, scheduler, monkeypatch):
        module = types.ModuleType("only_on_the_driver")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        with pytest.raises(mhopt.BackendError, match=r"lacks the package .*only_on_the_driver"):
            list(scheduler.map(lambda _: module.answer, [0]))

    def test_each_map_sends_the_task_as_it_is_then(self, scheduler):
        def task(_):
            return len(seen)

        seen = []
        for count in range(2):
            assert dict(scheduler.map(task, [0, 1])) == {0: count, 1: count}
            seen.append(count)

    def test_what_cannot_be_sent_is_named(self, scheduler):
        lock = threading.Lock()
        with pytest.raises(TypeError, match=r"cannot be sent to workers.*lock"):
            list(scheduler.map(lambda _: lock.locked(), [0]))

    def test_outer_work_is_retried_when_its_worker_dies(self, scheduler, tmp_path):
        def task(item):
            if item == 1 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                psutil.Process().kill()
            return -item

        assert dict(scheduler.map(task, range(4))) == {0: 0, 1: -1, 2: -2, 3: -3}


def test_a_candidate_that_crashes_or_hangs_fails_alone(backend, tmp_path):
    def function(x):
        if x["n"] == 5:
            os._exit(7)
        if x["n"] == 9:
            time.sleep(faults.PATIENCE)
        return x["n"]

    result = mhopt.maximize(
        function,
        {"n": mhopt.Int(1, 12)},
        optimizer="random",
        seed=0,
        backend=mhopt.get_backend(backend, evaluation_timeout=3),
        log=tmp_path / "log",
    )
    assert (result.fun, result.nfev, result.nfailed) == (12, 12, 2)
    entries = map(json.loads, (tmp_path / "log").read_text().splitlines())
    errors = {entry["x"]["n"]: entry["error"] for entry in entries}
    assert "crashed 3 workers" in errors[5] and "evaluation_timeout of 3 s" in errors[9]


def test_threads_are_capped(backend, monkeypatch):
    def threads(_):
        import numba
        import threadpoolctl

        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        return max(*pools, numba.config.NUMBA_NUM_THREADS)

    for name in ("NUMBA", "OMP", "OPENBLAS"):
        monkeypatch.setenv(f"{name}_NUM_THREADS", "64")
    with Scheduler(mhopt.get_backend(backend, workers=os.cpu_count())) as scheduler:
        assert list(scheduler.map(threads, [0])) == [(0, 1)]


@needs_signals
def test_ctrl_c_carries_the_result_and_leaves_no_worker(backend, tmp_path):
    driver = os.getpid()

    def function(x):
        with (tmp_path / "calls").open("a") as calls:
            print(os.getpid(), file=calls)
        if x["n"] == 0:
            faults.wait_until((tmp_path / "log").read_text)
            os.kill(driver, signal.SIGINT)
            time.sleep(10 * faults.PATIENCE)
        return x["n"]

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            space, x0 = {"n": mhopt.Int(0, 1)}, [{"n": 1}, {"n": 0}]
            mhopt.minimize(
                function, space, optimizer="gwo", x0=x0, backend=backend, log=tmp_path / "log"
            )
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (caught.value.result.fun, caught.value.result.success) == (1, False)
    faults.wait_until(lambda: not any(map(faults.alive, set(faults.callers(tmp_path)))))


def test_an_estimator_fits_as_in_serial(backend):
    X = np.random.default_rng(0).normal(size=(60, 3))
    predictions = [
        mhopt.TunedRegressor("svr", "gwo", 12, backend=where, random_state=0)
        .fit(X, np.sin(X[:, 0]))
        .predict(X)
        for where in ("serial", mhopt.get_backend(backend, workers=1))
    ]
    np.testing.assert_array_equal(*predictions)


def test_a_timeout_keeps_the_running_evaluations_and_starts_no_more(backend, tmp_path):
    def function(x):
        with (tmp_path / "calls").open("a") as calls:
            print(os.getpid(), file=calls)
        time.sleep(0.5 * x.any())
        return 0.0

    options = {"optimizer": "gwo", "x0": [0, 0, 0, 0], "backend": backend}
    result = mhopt.minimize(function, BOX, timeout=0.1, **options)
    assert result.nfev == len(faults.callers(tmp_path)) < 5 and "timeout" in result.message


def sleeper(folder):
    """Starts a program, as a function that calls a simulator does."""
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(999)"])
    with (folder / "calls").open("a") as calls:
        print(child.pid, os.getpid(), file=calls)


def test_a_crashed_worker_takes_its_programs_with_it(backend, tmp_path):
    start = types.FunctionType(sleeper.__code__, globals())
    start.__qualname__ = "sent_by_value"  # Workers cannot import this module.

    def function(x):
        if not (tmp_path / "calls").exists():
            start(tmp_path)
            os._exit(3)
        return 0.0

    mhopt.minimize(function, BOX, optimizer="random", budget=1, backend=backend)
    faults.wait_until(lambda: not any(map(faults.alive, faults.callers(tmp_path))))


def test_a_killed_driver_takes_a_stuck_worker_and_its_programs_with_it(tmp_path):
    script = (
        f"import mhopt, os, pathlib, subprocess, sys\n{inspect.getsource(sleeper)}\n"
        f"def f(x): sleeper(pathlib.Path({str(tmp_path)!r})); return sum(range(10**14))\n"
        "mhopt.minimize(f, [(0, 1)], budget=1, backend='processes:workers=1')"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as driver:
        faults.wait_until(lambda: len(faults.callers(tmp_path)) == 2)
        driver.kill()
    faults.wait_until(lambda: not any(map(faults.alive, faults.callers(tmp_path))))


def required_packages(name, found):
    """Those that a plain `pip install` brings."""
    found.add(canonicalize_name(name))
    for requirement in map(Requirement, metadata.requires(name) or ()):
        wanted = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if wanted and canonicalize_name(requirement.name) not in found:
            required_packages(requirement.name, found)
    return found


def test_a_slim_machine_needs_no_extras_no_programs_and_no_output(tmp_path):
    required = required_packages("mhopt", set())
    absent = [
        module
        for module, packages in metadata.packages_distributions().items()
        if required.isdisjoint(map(canonicalize_name, packages))
        and module not in sys.stdlib_module_names
    ]
    # Python imports this as it starts, in the workers too.
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys\nfor name in {absent}: sys.modules.setdefault(name, None)"
    )
    script = (
        "import mhopt, sys; sys.stdout = None; "
        "f = lambda x: setattr(sys, 'stdout', None) or float(sys.modules['pytest'] is None); "
        "r = mhopt.minimize(f, [(0, 1)], budget=4, backend='processes:workers=1', "
        "checkpoint='run.ckpt', log='run.jsonl'); "
        "sys.exit(10 + int(r.trials['value'].sum()))"
    )
    slim = os.environ | {"PATH": "", "PYTHONPATH": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", script], env=slim, cwd=tmp_path).returncode == 14


def test_a_failure_to_clean_up_keeps_the_result(monkeypatch):
    from mhopt_plugins.backends.processes import ProcessPool

    close = ProcessPool.close
    monkeypatch.setattr(ProcessPool, "close", lambda pool: close(pool) or 1 / 0)
    with pytest.warns(UserWarning, match="Cleaning up.*ZeroDivisionError"):
        assert mhopt.minimize(max, BOX, budget=2, backend="processes:workers=1").nfev == 2


def test_a_running_ray_reads_the_drivers_folder(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "offset").write_text("72")
    options = {"budget": 1, "backend": "ray:workers=1"}
    assert mhopt.minimize(lambda x: float(Path("offset").read_text()), BOX, **options).fun == 72


def test_a_variable_that_a_running_ray_lacks_is_named_and_never_sent(cluster, monkeypatch):
    def run(function, **settings):
        backend = mhopt.get_backend("ray", workers=1, **settings)
        return mhopt.minimize(function, BOX, budget=1, backend=backend, on_error="skip").fun

    def offset(x):
        return float(os.getenv("OFFSET", 1))

    monkeypatch.setenv("OFFSET", "72")
    with pytest.raises(mhopt.BackendError, match="OFFSET, which is not set on the Ray workers"):
        run(offset)
    assert run(lambda x: float("72" in dict(os.environ).values())) == 0
    assert run(offset, node_variables="OFFSET") == 1


def test_local_folders_in_a_runtime_env_reach_the_workers(cluster, tmp_path, monkeypatch):
    for name in ("work/offset", "simulator/__init__.py"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("SCALE = 3" if "init" in name else "24")
    monkeypatch.setenv("UNIT", "1")
    folders = {"working_dir": str(tmp_path / "work"), "py_modules": [str(tmp_path / "simulator")]}
    backend = mhopt.get_backend("ray", workers=1, runtime_env=folders | {"env_vars": {"UNIT": "1"}})

    def function(x):
        import simulator

        return simulator.SCALE * float(Path("offset").read_text()) * int(os.environ["UNIT"])

    assert mhopt.minimize(function, BOX, budget=1, backend=backend).fun == 72


def test_shares_of_gpus_do_not_span_devices():
    from mhopt_plugins.backends.ray import _fits

    assert [_fits("GPU", share, 3) for share in (0.6, 0.5, 2)] == [3, 6, 1]
    with pytest.raises(ValueError, match="share of one device or a whole number"):
        mhopt.get_backend("ray:gpus=1.5")


def test_small_batches_name_the_setting_that_would_use_the_workers():
    options = {"optimizer": "random:population=1", "budget": 3, "backend": "processes:workers=8"}
    with pytest.warns(
        UserWarning, match=r"most of the 8 workers idle. Set concurrency=8"
    ) as caught:
        mhopt.minimize(lambda x: 0.0, BOX, seed=0, **options)
    assert [warning.filename for warning in caught] == [__file__]


def test_workers_that_cannot_start_are_an_error():
    class Fatal:
        def __reduce__(self):
            return os._exit, (5,)

    with pytest.raises(mhopt.BackendError, match=r"keep dying.*exit code 5"):
        mhopt.minimize(max, BOX, args=Fatal(), optimizer="gwo", backend="processes:workers=1")


def test_a_script_needs_no_main_guard_and_its_workers_print(tmp_path):
    (tmp_path / "script.py").write_text(
        "import mhopt\n"
        "print('top', flush=True)\n"
        "def f(x):\n"
        "    print('call')\n"
        "    return x[0]\n"
        "mhopt.minimize(f, [(0, 1)], optimizer='gwo', budget=2, backend='processes:workers=1')\n"
    )
    run = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (run.stdout.split(), run.stderr) == (["top", "call", "call"], "")


def test_a_killed_driver_leaves_no_process_and_resumes_elsewhere(tmp_path):
    with faults.Driver("processes:workers=2", tmp_path) as driver:
        driver.reach(20)
        driver.kill_a_worker()
        driver.reach(60)
        (tmp_path / "hold").touch()
    faults.wait_until(lambda: not any(map(faults.alive, set(faults.callers(tmp_path)))))
    (tmp_path / "hold").unlink()
    assert faults.same(faults.search("serial", tmp_path, seed=None), faults.search())


@needs_signals
def test_ctrl_c_from_a_terminal_shows_one_traceback(tmp_path):
    with faults.Driver("processes:workers=2", tmp_path) as driver:
        driver.reach(15)
        (tmp_path / "hold").touch()
        os.killpg(driver.process.pid, signal.SIGINT)
        printed = driver.process.communicate(timeout=faults.PATIENCE)[1]
    assert printed.count("KeyboardInterrupt") == 1 and "The best so far" in printed
    assert not any(map(faults.alive, set(faults.callers(tmp_path))))


@pytest.mark.parametrize(
    ("setting", "wording"),
    [("cpus=2", "2 CPUs"), ("gpus=1", "1 GPUs"), ("memory=1e15", "000 bytes of memory")],
)
def test_a_request_that_no_node_meets_is_refused(cluster, setting, wording):
    with pytest.raises(mhopt.BackendError, match=f"No node .*{wording} per evaluation"):
        mhopt.minimize(faults.value, BOX, optimizer="gwo", backend=f"ray:{setting}")


def test_requests_and_runtime_env_reach_the_workers_and_ray_stays(cluster):
    import ray

    def surroundings(_):
        return ray.get_runtime_context().get_assigned_resources(), os.environ["COLOUR"]

    settings = {"cpus": 0.5, "memory": 2**20, "runtime_env": {"env_vars": {"COLOUR": "red"}}}
    with Scheduler(mhopt.get_backend("ray", **settings)) as scheduler:
        assert scheduler.workers == 4
        assert dict(scheduler.map(surroundings, [0]))[0] == ({"CPU": 0.5, "memory": 2**20}, "red")
    assert ray.is_initialized()


def test_a_runtime_env_caps_the_threads_only_where_libraries_are_preloaded(cluster, monkeypatch):
    import ray

    def surroundings(_):
        import numba

        return numba.config.NUMBA_NUM_THREADS, "env_vars" in ray.get_runtime_context().runtime_env

    def on_a_worker(backend):
        with Scheduler(backend) as scheduler:
            return dict(scheduler.map(surroundings, [0]))[0]

    assert on_a_worker("ray") == (1, False)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    monkeypatch.setenv("RAY_preload_python_modules", "numba")
    node = cluster.add_node(num_gpus=1)
    try:
        assert on_a_worker("ray:gpus=1") == (1, True)
    finally:
        cluster.kill_node(node)


def test_a_node_joins_and_a_node_dies_mid_run(cluster):
    import ray

    def function(x):
        time.sleep(0.02)
        return Evaluation(
            faults.value(x), metrics={"node": ray.get_runtime_context().get_node_id()}
        )

    def nodes_used():
        return set(search.result.trials["node"])

    def callback(result):
        if not joined and len(nodes_used()) == 2:
            joined.append(cluster.add_node().node_id)
        elif len(nodes_used()) == 3 and not killed:
            killed.append(result.nit)
            cluster.kill_node(cluster.nodes[0])
        return bool(killed) and result.nit > killed[0] + 5

    joined, killed = [], []
    search = mhopt.Search(BOX, "pso", 20_000, seed=0)
    with Scheduler("ray") as scheduler:
        result = complete(search, Fitness(function), scheduler, callback=callback)
    assert killed and joined[0] in nodes_used()
    options = {"optimizer": "pso", "budget": 20_000, "seed": 0}
    serial = mhopt.minimize(faults.value, BOX, callback=lambda r: r.nit == result.nit, **options)
    assert faults.same(result, serial)


def test_a_run_that_loses_a_worker_a_node_and_its_driver_ends_as_if_unbroken(cluster, tmp_path):
    broken, _ = faults.broken_run(tmp_path, "lshade", 1, cluster, drivers=1, workers=1)
    assert faults.same(broken, faults.search(optimizer="lshade", seed=1))


def test_workers_leave_no_semaphore_behind():
    """Also if the script ends while they are still tidying up after the run."""
    script = """
import importlib, mhopt, multiprocessing, time

def function(x):
    multiprocessing.kept_lock = multiprocessing.get_context("spawn").Lock()
    importlib.invalidate_caches = lambda: time.sleep(1.2)
    return 0.0

mhopt.minimize(function, [(0, 1)], optimizer="random", budget=1, backend="processes:workers=1")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stderr == b""


def test_warm_workers_keep_no_code_data_or_programs(tmp_path, monkeypatch):
    def run():
        def function(x):
            import simulator

            simulator.calls.append(subprocess.Popen([sys.executable, "-c", "input()"], stdin=-1))
            metrics = {"worker": os.getpid(), "child": simulator.calls[-1].pid}
            return Evaluation(simulator.VALUE + len(simulator.calls), metrics=metrics)

        return mhopt.minimize(function, BOX, budget=1, backend="processes:workers=1").trials.iloc[0]

    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "simulator.py").write_text("VALUE, calls = 10, []")
    first = run()
    faults.wait_until(lambda: not faults.alive(first["child"]))
    (tmp_path / "simulator.py").write_text("VALUE, calls = 200, []")
    second = run()
    assert (first["value"], second["value"], second["worker"]) == (11, 201, first["worker"])
    monkeypatch.setenv("OFFSET", "1")
    assert run()["worker"] != first["worker"] and not faults.alive(first["worker"])
