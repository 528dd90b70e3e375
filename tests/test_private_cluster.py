"""Commands on a machine where no Ray is running."""

import ipaddress
import os
import signal
from contextlib import contextmanager, suppress

import psutil
import pytest
import yaml

from tests.support.files import mask, photos, rows_of, write
from tests.support.models import TINY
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


@contextmanager
def interrupted(arguments, until, home):
    """Run a command until then, watching its sockets; look at it; and press Ctrl-C."""
    home.mkdir()
    job = start(*arguments, env=FAULTY_DECODER | {"HOME": str(home)}, start_new_session=True)
    addresses, family = set(), set()

    def watch():
        family.update(descendants(job))
        for process in (psutil.Process(job.pid), *family):
            with suppress(psutil.Error):
                sockets = process.net_connections()
                addresses.update(a for s in sockets for a in (s.laddr, s.raddr) if a)
        assert job.poll() is None, job.stderr.read()
        return until()

    try:
        wait_for(watch, pause=0.5)
        yield job
    finally:
        with suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGINT)  # as a terminal does
        stopped = finish(job, timeout=30)
    assert len(addresses) > 5 and all(map(is_loopback, addresses)), addresses
    assert stopped.returncode == 130 and "Traceback" not in stopped.stderr, stopped.stderr
    wait_for(lambda: not any(map(alive, family)), 10)
    assert not list(home.iterdir())


def test_scoring_stays_on_loopback_and_ctrl_c_leaves_nothing(tmp_path, tiny_model):
    source, run = write(tmp_path / "in", photos(400, b"SLOW")), tmp_path / "run"
    arguments = ("score", source, run, "--model", tiny_model)
    with interrupted(arguments, lambda: list(run.glob("results/*.parquet")), tmp_path / "h") as job:
        (head,) = descendants(job, "dashboard/dashboard.py")
        assert os.path.exists(head.environ()["HOME"] + "/ray_bootstrap_config.yaml")
        assert head.environ()["RAY_USAGE_STATS_REPORT_URL"].startswith("http://127.0.0.1:")
    assert 0 < len(rows_of(run)) < 400


def test_training_stays_on_loopback_and_ctrl_c_leaves_nothing(tmp_path):
    source = write(tmp_path / "in", photos(10) | {f"{n:03d}_mask.png": mask(n) for n in range(10)})
    options = {"pretrained": False, "epochs": 1000, "samples_per_epoch": 64, **TINY}
    config = write(tmp_path, {"c.yaml": yaml.dump(options)}) / "c.yaml"
    model = tmp_path / "model"
    arguments = ("train", "segmenter", source, model, "--masks", source, "--config", config)
    with interrupted(arguments, lambda: list(model.rglob("state.pt")), tmp_path / "h") as job:
        assert job.poll() is None
    assert not (model / "model.json").exists()


def test_the_demo_runs_on_one_core_with_no_download(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    one_core = {min(os.sched_getaffinity(0))}
    done = command("demo", cwd=tmp_path, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert done.returncode == 0, done.stderr
    rows = rows_of(tmp_path / "skinray-demo")
    assert len(rows) == 12 and all(row["label"] for row in rows.values())
    assert (tmp_path / "skinray-demo/report.html").read_text().count("<article") == 12
