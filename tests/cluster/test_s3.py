import time

import pytest

import skinray
from skinray import UsageError
from tests.cluster.conftest import QUICK_SEARCH
from tests.support.files import mask, photo, photos, rows_of, zipped
from tests.support.models import SMALL_BACKBONE, TINY
from tests.support.processes import finish, start, wait_for


def test_every_command_works_in_a_bucket(bucket, archive, tiny_model, monkeypatch):
    # The cluster has neither the endpoint nor the keys: both must travel from the driver.
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    s3 = {"s3_endpoint": bucket.relay.endpoint}
    source = bucket.write("in", {"all.zip": zipped(photos(60)), "odd +%20?.jpg": photo(70)})
    masks = bucket.write("masks", {f"{n:03d}.png": mask(n) for n in range(60)})
    labels = (
        bucket.write("t", {"labels.csv": (archive / "labels.csv").read_bytes()}) + "/labels.csv"
    )
    url = bucket.url

    quick = {"pretrained": False, "epochs": 1, "samples_per_epoch": 16, "workers": 1, **TINY}
    skinray.train_segmenter(source, f"{url}/trained", masks=masks, **quick, **s3)
    written = {path.split("/")[2] for path in bucket.fs.find(f"{bucket.name}/trained")}
    assert written == {"model.json", "seen.safetensors", "segmenter.safetensors", "training"}

    segmenter = bucket.write("tiny", {f.name: f.read_bytes() for f in tiny_model.iterdir()})
    skinray.extract_features(source, f"{url}/features", segmenter=segmenter, **SMALL_BACKBONE, **s3)
    skinray.train_classifier(f"{url}/features", f"{url}/model", labels=labels, **QUICK_SEARCH, **s3)
    skinray.score(source, f"{url}/run", model=f"{url}/model", save_masks=True, **s3)
    figures = skinray.evaluate(f"{url}/run", labels=labels, masks=masks, **s3)

    assert figures["accuracy"] > 0.8 and figures["jaccard"] > 0.6
    assert not any(row["error"] for row in rows_of(f"{bucket.name}/run", bucket.fs).values())
    assert len(bucket.fs.find(f"{bucket.name}/run/masks")) == 61
    assert skinray.score(source, f"{url}/run", **s3)["scored"] == 0
    assert skinray.audit(f"{url}/run", **s3)["duplicates"] == []
    assert skinray.report(f"{url}/run", **s3)["shown"] == 61
    assert b"out of reach" not in bucket.fs.cat_file(f"{bucket.name}/run/report.html")
    assert b"secret" not in bucket.fs.cat_file(f"{bucket.name}/run/run.json")


@pytest.mark.slow
def test_an_outage_is_waited_out_or_stops_the_job_and_blames_no_image(bucket, tiny_model):
    files = photos(300, b"SLOW")
    arguments = ("score", bucket.write("in", files), f"{bucket.url}/run", "--model", tiny_model)

    def parts():
        return len(bucket.fs.find(f"{bucket.name}/run/results"))

    impatient = start(*arguments, "--s3-patience", "1")
    wait_for(parts)
    bucket.relay.down = True
    stopped = finish(impatient)
    assert stopped.returncode == 1
    assert "Run the same command again" in stopped.stderr and "Traceback" not in stopped.stderr

    bucket.relay.down, before = False, parts()
    patient = start(*arguments)
    wait_for(lambda: parts() > before)
    bucket.relay.down = True
    time.sleep(3)
    assert patient.poll() is None
    bucket.relay.down = False
    assert finish(patient).returncode == 0
    rows = rows_of(f"{bucket.name}/run", bucket.fs)
    assert set(rows) == set(files) and not any(row["error"] for row in rows.values())


@pytest.mark.slow
def test_two_jobs_on_one_run_double_no_row(bucket, tiny_model):
    source, run = bucket.write("in", photos(1)), f"{bucket.url}/run"
    skinray.score(source, run, model=tiny_model)
    bucket.write("in", photos(60, b"SLOW"))
    ends = [finish(job) for job in [start("score", source, run, "--workers", 1) for _ in "ab"]]
    assert sorted(end.returncode for end in ends) == [0, 2]
    assert any("another job" in end.stderr for end in ends)
    assert len(rows_of(f"{bucket.name}/run", bucket.fs)) == 60


def test_a_wrong_bucket_is_the_users_mistake(bucket, tmp_path, tiny_model):
    with pytest.raises(UsageError, match="no bucket"):
        skinray.score("s3://no-such-bucket/photos", tmp_path / "run", model=tiny_model)
