"""Clusters of two nodes, on loopback."""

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
    with_own_mounts,
)

ACTOR = "FusedStages)).submit"


def test_a_node_that_joins_is_used_and_its_death_loses_nothing(tmp_path, tiny_model):
    files = photos(400, b"HOLD")
    source, run = write(tmp_path / "in", files), tmp_path / "run"
    with ray_cluster(cpus=1) as cluster:
        (cluster.folder / "hold").touch()  # Ray Data looks for new nodes every 20 s
        job = start("score", source, run, "--model", tiny_model, env=cluster.client_env)
        wait_for(lambda: descendants(cluster.head, ACTOR), pause=0.5)
        node = cluster.add_node()
        wait_for(lambda: descendants(node, ACTOR) or job.poll() is not None, pause=0.5)
        assert job.poll() is None, "the job ended without the new node"
        kill_tree(node)
        (cluster.folder / "hold").unlink()
        done = finish(job)
    assert done.returncode == 0, done.stderr
    rows = rows_of(run)
    assert set(rows) == set(files) and not any(row["error"] for row in rows.values())


@pytest.mark.slow
def test_paths_that_another_node_cannot_see_are_refused(tmp_path, tiny_model):
    shared, hidden = write(tmp_path / "shared", photos(1)), write(tmp_path / "hidden", photos(1))
    hide = with_own_mounts('mount -t tmpfs none "$0" && exec "$@"', hidden)
    with ray_cluster(cpus=1) as cluster:
        cluster.add_node(hide)
        for source, run in ((hidden, shared / "run"), (shared, hidden / "run")):
            arguments = (source, run, "--model", tiny_model, "--save-masks")
            refused = command("score", *arguments, env=cluster.client_env)
            assert refused.returncode == 2 and f"cannot see {hidden}" in refused.stderr
