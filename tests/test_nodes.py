"""Clusters of two nodes, on loopback."""

import subprocess

import pytest

from tests.support.files import photos, rows_of, write
from tests.support.processes import (
    command,
    descendants,
    finish,
    kill_tree,
    ray_cluster,
    start,
    wait_for,
)


def test_a_node_that_joins_is_used_and_its_death_loses_nothing(tmp_path, tiny_model):
    files = photos(500, b"SLOW")
    source, run = write(tmp_path / "in", files), tmp_path / "run"
    with ray_cluster(cpus=1) as cluster:
        job = start("score", source, run, "--model", tiny_model, env=cluster.client_env)
        wait_for(lambda: (run / "run.json").exists())
        node = cluster.add_node()
        wait_for(lambda: descendants(node, "FusedStages).submit") or job.poll() is not None)
        assert job.poll() is None, "the job ended without the new node"
        kill_tree(node)
        done = finish(job)
    assert done.returncode == 0, done.stderr
    rows = rows_of(run)
    assert set(rows) == set(files) and not any(row["error"] for row in rows.values())


def test_paths_that_another_node_cannot_see_are_refused(tmp_path, tiny_model):
    if subprocess.run("unshare -rm true", shell=True, capture_output=True).returncode:
        pytest.skip("this system gives no mount namespaces")
    shared, hidden = write(tmp_path / "shared", photos(1)), write(tmp_path / "hidden", photos(1))
    hide = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
    with ray_cluster(cpus=1) as cluster:
        cluster.add_node(hide)
        for source, run in ((hidden, shared / "run"), (shared, hidden / "run")):
            arguments = (source, run, "--model", tiny_model, "--save-masks")
            refused = command("score", *arguments, env=cluster.client_env)
            assert refused.returncode == 2 and f"cannot see {hidden}" in refused.stderr
