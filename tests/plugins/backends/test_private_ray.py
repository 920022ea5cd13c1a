"""The Ray that mhopt starts when the user has none."""

import ipaddress
import json
import os
import subprocess
import sys

import pytest

import faults
import mhopt

SCRIPT = """
import json, os, pathlib, signal, threading, time, mhopt, psutil, ray

def function(x):
    return x @ x if os.environ["HOME"] == seen["home"] else float("nan")

def look(result):
    processes = psutil.Process().children(recursive=True)
    seen["pids"] = [process.pid for process in processes]
    seen["hosts"] = []
    for process in processes:
        try:
            ends = [end for c in process.net_connections() for end in (c.laddr, c.raddr) if end]
            seen["hosts"] += [end.ip for end in ends]
            if "gcs_server" in " ".join(process.cmdline()[:1]):
                seen["environment"] = process.environ()
        except psutil.Error:
            pass
    seen["files"] = os.listdir(seen["environment"]["HOME"])
    seen["authenticated"] = ray._private.authentication.authentication_utils.is_token_auth_enabled()

def watch_home():
    while os.environ["HOME"] == seen["home"]:
        time.sleep(0.01)
    seen["home"] = "changed"

seen = {"home": os.environ["HOME"]}
threading.Thread(target=watch_home, daemon=True).start()
signal.signal(signal.SIGTERM, look)
options = {"optimizer": "gwo", "budget": 10, "seed": 0}
private = "ray:workers=1,address=local"
on_ray = mhopt.minimize(function, [(-1, 1)], backend=private, callback=look, **options)
seen["same"] = on_ray.history == mhopt.minimize(function, [(-1, 1)], **options).history
seen["left as found"] = not ray.is_initialized() and os.environ["HOME"] == seen["home"]
seen["left as found"] &= signal.getsignal(signal.SIGTERM) is look
pathlib.Path("seen.json").write_text(json.dumps(seen))
"""


def test_it_keeps_to_itself_and_ends_with_the_run(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    environment = {name: text for name, text in os.environ.items() if "RAY_" not in name}
    environment |= faults.guards(home)
    subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=environment,
        cwd=tmp_path,
        check=True,
        timeout=faults.PATIENCE,
    )
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen["same"] and seen["left as found"] and seen["authenticated"]
    hosts = [ipaddress.ip_address(host.removeprefix("::ffff:")) for host in seen["hosts"]]
    assert hosts and all(host.is_loopback for host in hosts)
    # mhopt's own guards took the place of this test's.
    assert seen["environment"]["HOME"] != str(home) and "ray_bootstrap_config.yaml" in seen["files"]
    assert seen["environment"]["RAY_USAGE_STATS_REPORT_URL"] == "http://127.0.0.1:9"
    assert [file.name for file in home.iterdir()] == ["ray_bootstrap_config.yaml"]
    faults.wait_until(lambda: not any(map(faults.alive, seen["pids"])))


def test_a_renamed_guard_stops_it_before_anything_starts(monkeypatch):
    import ray
    from ray._private import ray_constants

    monkeypatch.delattr(ray_constants, "ENABLE_RAY_CLUSTER")
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("Ray was started"))
    with pytest.raises(mhopt.BackendError, match="has no ENABLE_RAY_CLUSTER"):
        mhopt.minimize(sum, [(0, 1)], backend="ray:address=local")
