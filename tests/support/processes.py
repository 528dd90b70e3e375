"""Commands and Ray clusters as real processes, on loopback only."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

CHECKOUT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
TOKEN = secrets.token_hex(16)
FAULTY_DECODER = {
    "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent / "site"), str(CHECKOUT)])
}
SILENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "GLOO_SOCKET_IFNAME": "lo",
    "AWS_EC2_METADATA_DISABLED": "true",
}
# `ray start` refuses to add a node to a cluster that listens on loopback only.
_JOIN = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
ports = dict.fromkeys(["min_worker_port", "max_worker_port", "dashboard_agent_listen_port"], 0)
Node(RayParams(gcs_address=sys.argv[1], num_cpus=1, object_store_memory=10**8, **ports))
print("joined", flush=True)
signal.pause()
"""


def start(*arguments, env=None, prefix=(), **options):
    command = [*prefix, BIN / "skinray", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | (env or {}), **pipes, **options)


def finish(process, timeout=300):
    try:
        output, errors = process.communicate(timeout=timeout)
    finally:
        kill_tree(process)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


def command(*arguments, **options):
    return finish(start(*arguments, **options))


def wait_for(condition, seconds=120, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


def descendants(process, title=""):
    found = []
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if title in " ".join(child.cmdline()):
                    found.append(child)
    return found


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def kill_tree(process):
    if process.poll() is None:
        for victim in [process, *descendants(process)]:
            with suppress(psutil.Error):
                victim.kill()
        process.wait()


def with_own_mounts(script, folder):
    """A prefix for a command, which `script` runs as "$@". "$0" is `folder`."""
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("this system gives no mount namespaces")
    return ["unshare", "-rm", "sh", "-c", script, folder]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Cluster:
    def __init__(self, folder, cpus, jobs):
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks cloud metadata
        port, dashboard = free_port(), free_port()
        self.address, self.jobs_address = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}"
        self.client_env = {"RAY_ADDRESS": self.address, "RAY_AUTH_TOKEN": TOKEN}
        self.env = {k: v for k, v in os.environ.items() if k != "RAY_ADDRESS" and "AWS_" not in k}
        self.env |= (
            SILENT
            | FAULTY_DECODER
            | {
                "HOME": str(folder),
                "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface")),
                "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
                "RAY_AUTH_TOKEN": TOKEN,
                "RAY_TMPDIR": str(folder),
                "RAY_health_check_period_ms": "500",
            }
        )
        flags = {"port": port, "dashboard-port": dashboard, "include-dashboard": jobs}
        flags |= {"num-cpus": cpus, "dashboard-agent-listen-port": free_port()}
        flags |= {"ray-client-server-port": free_port(), "min-worker-port": 0, "max-worker-port": 0}
        head = [
            BIN / "ray",
            "start",
            "--head",
            "--block",
            *(f"--{k}={v}" for k, v in flags.items()),
        ]
        self.nodes = []
        self._head, self.folder = head, folder

    def start_head(self):
        self.head = self._start(self._head)
        wait_for(lambda: (self.folder / "ray/ray_current_cluster").exists() or self.head.poll())
        assert self.head.poll() is None, (self.folder / "node.log").read_text()

    def add_node(self, prefix=()):
        log = self.folder / "node.log"
        before = log.read_text().count("joined")
        node = self._start([*prefix, sys.executable, "-c", _JOIN, self.address])
        wait_for(lambda: log.read_text().count("joined") > before or node.poll())
        assert node.poll() is None, log.read_text()
        return node

    def _start(self, arguments):
        with open(self.folder / "node.log", "a") as log:
            node = subprocess.Popen(arguments, env=self.env, cwd=CHECKOUT, stdout=log, stderr=log)
        self.nodes.append(node)
        return node


@contextmanager
def ray_cluster(cpus, jobs=False):
    """As after `ray start --head` in the checkout."""
    folder = Path(tempfile.mkdtemp(prefix="r", dir="/tmp"))  # short, for Ray's socket paths
    cluster = Cluster(folder, cpus, jobs)
    try:
        cluster.start_head()
        yield cluster
    finally:
        for node in cluster.nodes:
            kill_tree(node)
        shutil.rmtree(folder, ignore_errors=True)
