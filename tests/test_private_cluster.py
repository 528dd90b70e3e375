"""Commands on a machine where no Ray is running."""

import ipaddress
import os
import signal
from contextlib import suppress

import psutil
import pytest

from tests.support.files import photos, rows_of, write
from tests.support.processes import (
    FAULTY_DECODER,
    SILENT,
    alive,
    command,
    descendants,
    finish,
    start,
    wait_for,
)


@pytest.fixture(autouse=True)
def as_a_user_has_it(monkeypatch):
    """The product must keep Ray quiet by itself."""
    for name in (*SILENT, "RAY_AUTH_TOKEN"):
        monkeypatch.delenv(name)


def is_loopback(address):
    ip = ipaddress.ip_address(address.ip)
    return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback


def test_a_run_stays_on_loopback_and_ctrl_c_leaves_nothing(tmp_path, tiny_model):
    source, run, home = (
        write(tmp_path / "in", photos(400, b"SLOW")),
        tmp_path / "run",
        tmp_path / "home",
    )
    home.mkdir()
    env = FAULTY_DECODER | {"HOME": str(home)}
    job = start("score", source, run, "--model", tiny_model, env=env, start_new_session=True)
    addresses, family = set(), set()

    def watch():
        family.update(descendants(job))
        for process in (psutil.Process(job.pid), *family):
            with suppress(psutil.Error):
                addresses.update(
                    a for c in process.net_connections() for a in (c.laddr, c.raddr) if a
                )
        return list(run.glob("results/*.parquet"))

    wait_for(watch)
    (head,) = descendants(job, "dashboard/dashboard.py")
    assert os.path.exists(head.environ()["HOME"] + "/ray_bootstrap_config.yaml")
    assert head.environ()["RAY_USAGE_STATS_REPORT_URL"].startswith("http://127.0.0.1:")
    os.killpg(job.pid, signal.SIGINT)  # as a terminal does
    stopped = finish(job, timeout=30)

    assert len(addresses) > 5 and all(map(is_loopback, addresses)), addresses
    assert stopped.returncode == 130 and "Traceback" not in stopped.stderr
    wait_for(lambda: not any(map(alive, family)), 10)
    assert 0 < len(rows_of(run)) < 400
    assert not list(home.iterdir())


def test_the_demo_runs_on_one_core(tmp_path):
    one_core = {min(os.sched_getaffinity(0))}
    done = command("demo", cwd=tmp_path, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert done.returncode == 0, done.stderr
    rows = rows_of(tmp_path / "skinray-demo")
    assert len(rows) == 12 and all(row["label"] for row in rows.values())
