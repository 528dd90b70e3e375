"""Join the user's Ray cluster, or start a private one that stays on this machine."""

import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants
from ray._private.utils import get_num_cpus, read_ray_address
from ray._raylet import AuthenticationTokenLoader

from skinray.environment import REAL_HOME, REUSE_MEMORY, inside_job, log
from skinray.errors import SkinrayError, UsageError

_PRIVATE = "SKINRAY_PRIVATE_CLUSTER"
_SILENT_HEAD = {
    _PRIVATE: "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",  # Ray reports even that it is disabled
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # listen on loopback only
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
# With no dashboard and one node, these reports have no reader, and would take from the workers.
_FRUGAL = {
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_raylet_report_resources_period_milliseconds": "500",
    **REUSE_MEMORY,
}


@contextmanager
def connected() -> Iterator[None]:
    """Ray is usable inside. A connection that the caller made is left as it is."""
    with _own_errors(), redirect_stdout(sys.stderr):  # Ray prints, and stdout is for results
        if ray.is_initialized():
            yield
            return
        address = _given_address()
        # Under `uv run`, workers would build another environment.
        with patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
            yield from _join(address) if address else _start_private()


def ray_is_wanted() -> bool:
    """Whether the user has given a cluster, or asked for a private one."""
    return bool(ray.is_initialized() or os.environ.get("RAY_ADDRESS") or _given_address())


def is_private() -> bool:
    return _PRIVATE in os.environ


def _given_address() -> str | None:
    if address := os.environ.get("RAY_ADDRESS") or ("auto" if inside_job() else None):
        return None if address == "local" else address
    address = read_ray_address()
    if address is None:
        return None
    host, _, port = address.rpartition(":")
    try:  # `ray start` leaves its address behind when it is killed
        socket.create_connection((host.strip("[]"), int(port)), timeout=2).close()
    except OSError:
        log.warning("The Ray cluster at %s is gone; carrying on without it", address)
        return None
    return address


def _join(address: str) -> Iterator[None]:
    try:
        _init(address)
    except (ConnectionError, ray.exceptions.AuthenticationError) as error:
        raise UsageError(
            f"cannot join the Ray cluster at {address}: {str(error).splitlines()[0]} "
            "Set RAY_ADDRESS=local for a private one"
        ) from None
    try:
        yield
    finally:
        ray.shutdown()


def _start_private() -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory(prefix="skinray-") as home,
        patch.dict(os.environ, _SILENT_HEAD | _FRUGAL, RAY_AUTH_TOKEN=secrets.token_hex(32)),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        # A head asks cloud metadata addresses where it runs, unless its HOME holds this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        stand_in = {"HOME": home, REAL_HOME: str(Path.home()), "PYTHONUSERBASE": site.getuserbase()}
        AuthenticationTokenLoader.instance().reset_cache()
        try:
            with patch.dict(os.environ, stand_in):
                _init("local", num_cpus=usable_cores(), include_dashboard=False)
            yield
        finally:
            _stop_private()
            AuthenticationTokenLoader.instance().reset_cache()


def _stop_private() -> None:
    workers = []
    if node := ray._private.worker._global_node:
        for raylet in node.all_processes.get(ray_constants.PROCESS_TYPE_RAYLET, ()):
            with suppress(psutil.NoSuchProcess):
                workers += psutil.Process(raylet.process.pid).children(recursive=True)
        for kill in (node.kill_dashboard, node.kill_monitor, node.kill_log_monitor):
            kill(check_alive=False)  # these would keep the end waiting
    ray.shutdown()
    for worker in workers:  # one that is leaving as the head goes can wait for it for ever
        with suppress(psutil.NoSuchProcess):
            worker.kill()


def _init(address: str, **options: Any) -> None:
    """Ray's core prints a harmless error for every actor pool, and a line if told not to."""
    level = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere, patch.dict(os.environ, RAY_BACKEND_LOG_LEVEL=level):
            os.dup2(nowhere.fileno(), 2)
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def usable_cores() -> int:
    """Ray minds a container's quota, but not `taskset` or a batch scheduler's CPU set."""
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return max(1, min(int(get_num_cpus(True)), allowed or 1))


@contextmanager
def _own_errors() -> Iterator[None]:
    """Raise a worker's SkinrayError as itself, without the layers that Ray wraps it in."""
    try:
        yield
    except Exception as error:
        own = _find_own(error, depth=8)
        if own is None or own is error:
            raise
        raise own from None


def _find_own(error: BaseException | None, depth: int) -> SkinrayError | None:
    if error is None or depth == 0:
        return None
    if isinstance(error, SkinrayError) and not isinstance(error, ray.exceptions.RayError):
        return error
    failures = getattr(error, "worker_failures", {}).values()
    inner = [getattr(error, "cause", None), error.__cause__, *failures]
    return next(filter(None, (_find_own(cause, depth - 1) for cause in inner)), None)
