import json
import re
import shutil
import subprocess

import jsonschema
import pytest
import ray
import yaml

from tests.support.files import photos, rows_of, write
from tests.support.processes import BIN, CHECKOUT


def submit(cluster, *arguments):
    done = subprocess.run(
        [BIN / "ray", "job", "submit", "--address", cluster.jobs_address, *arguments],
        cwd=CHECKOUT,
        env=cluster.env,
        capture_output=True,
        text=True,
        timeout=400,
    )
    return done.returncode, done.stdout + done.stderr


def test_a_job_extracts_features_from_an_uploaded_checkout(cluster, tmp_path):
    source, run = write(tmp_path / "in", photos(3)), tmp_path / "run"
    job = ("--working-dir", ".", "--", "python", "jobs/extract_features.py")
    code, output = submit(cluster, *job, source, run)
    assert code == 0, output
    assert [len(row["features"]) for row in rows_of(run).values()] == [1000] * 3

    code, output = submit(cluster, *job, source, "relative")
    assert code != 0 and "Give an absolute path" in output


def test_the_bare_job_takes_the_samples_and_says_where_it_wrote(cluster):
    code, output = submit(cluster, "jobs/extract_features.py")
    assert code == 0, output
    run = re.search(r"^Wrote (.+)$", output, re.MULTILINE)[1]
    assert [row["error"] for row in rows_of(run).values()] == [None] * 12
    shutil.rmtree(run)


@pytest.mark.parametrize("job", sorted(CHECKOUT.glob("jobs/*.py")), ids=lambda job: job.name)
def test_each_job_is_its_command(cluster, job):
    usage = subprocess.check_output([job, "--help"], env=cluster.env, text=True)
    assert re.match("usage: skinray " + job.stem.replace("_", "[ -]"), usage)


def test_the_cloud_cluster_is_valid_and_takes_no_default_command():
    config = yaml.safe_load((CHECKOUT / "cluster.yaml").read_text())
    with open(f"{ray.__path__[0]}/autoscaler/ray-schema.json") as file:
        schema = json.load(file)
    jsonschema.validate(config, schema)
    assert {key for key in schema["properties"] if key.endswith("_commands")} <= set(config)
    assert "--dashboard-host=127.0.0.1" in " ".join(config["head_start_ray_commands"])
    assert "0.0.0.0" not in json.dumps(config)
    nodes = config["available_node_types"]
    assert "GPU" not in nodes.pop(config["head_node_type"])["resources"]
    assert all(
        n["resources"]["GPU"] and n["max_workers"] > n["min_workers"] for n in nodes.values()
    )
