"""Finds the user's Ray, or starts a private one that stays on this machine."""

import contextlib
import os
import secrets
import site
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import attrs
import ray
from ray._private import ray_constants, services

from mhopt import BackendError

_GUARDS = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Listen on loopback only.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Do not rebuild the environment for workers.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
}


@attrs.define
class _Connection:
    """A process has one connection to Ray, which runs in several threads may share."""

    lock: threading.Lock = attrs.Factory(threading.Lock)
    users: int = 0
    own: contextlib.ExitStack = attrs.Factory(contextlib.ExitStack)
    worker_environment: dict[str, str] = attrs.Factory(dict)


_connection = _Connection()


@contextlib.contextmanager
def connected(address: str | None, private_cpus: int | None) -> Iterator[dict[str, str]]:
    """Leaves Ray as it was found. Yields variables that workers need in their environment."""
    try:
        with _connection.lock:
            _connection.users += 1
            if not ray.is_initialized():
                _connect(address or os.environ.get("RAY_ADDRESS") or _started_here(), private_cpus)
        yield _connection.worker_environment
    finally:
        with _connection.lock:
            _connection.users -= 1
            if not _connection.users:
                _connection.own.close()


def _started_here() -> str | None:
    """The address from `ray start` on this machine, unless that cluster has ended."""
    address = services.find_bootstrap_address(None)
    return address if address and address in services.find_gcs_addresses() else None


def _connect(address: str | None, private_cpus: int | None) -> None:
    if address in (None, "local"):
        _start_private(private_cpus)
        return
    _connection.own.callback(ray.shutdown)
    try:
        ray.init(address, logging_level="warning")
    except (ConnectionError, ValueError, ray.exceptions.AuthenticationError) as error:
        raise BackendError(f"Cannot use the Ray cluster at {address!r}: {error}") from error


def _start_private(cpus: int | None) -> None:
    home = _connection.own.enter_context(tempfile.TemporaryDirectory(prefix="mhopt-"))
    # Without this file in its home, Ray asks the cloud providers' metadata services where it is.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    homes = dict.fromkeys(("HOME", "USERPROFILE"), str(Path.home()))
    _connection.worker_environment = homes  # The user's function may read from the real one.
    _connection.own.callback(setattr, _connection, "worker_environment", {})
    _connection.own.callback(ray.shutdown, wait_for_processes=True)
    environment = _GUARDS | _token_source() | dict.fromkeys(homes, home)
    environment["PYTHONUSERBASE"] = site.getuserbase()  # Ray may be installed under the real one.
    with (
        patch.dict(os.environ, environment),
        # Ray read these two from the environment when it was imported.
        patch.multiple(
            ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False
        ),
    ):
        ray.init("local", num_cpus=cpus, include_dashboard=False, logging_level="warning")


def _token_source() -> dict[str, str]:
    """Ray keeps a process's first token, so it has to be the one that a later Ray would find."""
    if os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH"):
        return {}
    if (file := Path.home() / ".ray" / "auth_token").is_file():
        return {"RAY_AUTH_TOKEN_PATH": str(file)}
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    return {}
