import hashlib
import shutil
import signal

import pytest

import skinray
from skinray import UsageError
from tests.support.files import photo, photos, rows_of, write
from tests.support.processes import command, descendants, finish, start, wait_for, with_own_mounts

MANY = photos(240, b"SLOW")


def first_rows(run):
    return wait_for(lambda: list(run.glob("results/*.parquet")))


def assert_whole(run, files):
    hashes = {path: row["sha256"] for path, row in rows_of(run).items() if not row["error"]}
    assert hashes == {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}


def test_a_killed_actor_is_replaced_and_a_second_job_is_refused(tmp_path, tiny_model, cluster):
    source, run = write(tmp_path / "in", MANY), tmp_path / "run"
    job = start("score", source, run, "--model", tiny_model)
    first_rows(run)
    descendants(cluster.head, "FusedStages")[0].kill()
    with pytest.raises(UsageError, match="another job"):
        skinray.score(source, run)
    assert finish(job).returncode == 0
    assert_whole(run, MANY)


def test_a_killed_driver_is_finished_by_the_same_command(tmp_path, tiny_model):
    source, run = write(tmp_path / "in", MANY), tmp_path / "run"
    job = start("score", source, run, "--model", tiny_model, "--save-masks")
    first_rows(run)
    changed, deleted, *_ = done = sorted(rows_of(run))
    write(source, {changed: photo(500)})
    (source / deleted).unlink()
    job.send_signal(signal.SIGKILL)
    finish(job)
    assert len(rows_of(run)) < len(MANY)

    summary = skinray.score(source, run, prune=True)

    files = {path: content for path, content in MANY.items() if path != deleted}
    assert_whole(run, files | {changed: photo(500)})
    assert summary["scored"] <= len(MANY) - len(done) + 1
    assert {p.name for p in (run / "masks").iterdir()} == {f"{p}_segmentation.png" for p in files}


@pytest.mark.parametrize("placement", ["fused", pytest.param("split", marks=pytest.mark.slow)])
def test_a_file_that_crashes_its_worker_is_one_error_row(tmp_path, tiny_model, placement):
    source = write(tmp_path / "in", photos(40) | {"001x.jpg": photo() + b"CRASH"})
    summary = skinray.score(source, tmp_path / "run", model=tiny_model, placement=placement)
    assert summary["errors"] == 1
    assert "crashes its worker" in rows_of(tmp_path / "run")["001x.jpg"]["error"]
    assert_whole(tmp_path / "run", photos(40))


@pytest.mark.slow
def test_a_full_disk_stops_the_job_and_leaves_no_half_file(tmp_path, tiny_model):
    source, run = write(tmp_path / "in", photos(1)), tmp_path / "run"
    skinray.score(source, run, model=tiny_model)
    write(source, photos(60))
    on_a_full_disk = with_own_mounts(
        'cp -a "$0" "$0.old" && mount -t tmpfs -o size=8m none "$0" && cp -a "$0.old/." "$0"; '
        'head -c 8192 /dev/zero > "$0/room"; cat /dev/zero > "$0/ballast" 2> /dev/null; '
        'rm "$0/room"; "$@"; code=$?; rm "$0/ballast"; cp -a "$0" "$0.after"; exit $code',
        run,
    )

    full = command("score", source, run, prefix=on_a_full_disk)

    shutil.rmtree(run)
    (tmp_path / "run.after").rename(run)
    assert full.returncode == 1
    assert "No space left" in full.stderr and "Traceback" not in full.stderr
    assert all(file.suffix == ".parquet" for file in (run / "results").iterdir())
    assert len(rows_of(run)) < 60
    skinray.score(source, run)
    assert_whole(run, photos(60))


@pytest.mark.slow
def test_a_share_that_goes_away_blames_no_image(tmp_path, tiny_model):
    source, run = write(tmp_path / "in", MANY), tmp_path / "run"
    job = start("score", source, run, "--model", tiny_model)
    first_rows(run)
    source.rename(tmp_path / "away")
    source.mkdir()  # as an unmounted share looks
    stopped = finish(job)
    assert stopped.returncode == 1
    assert "out of reach" in stopped.stderr and "Traceback" not in stopped.stderr
    assert not any(row["error"] for row in rows_of(run).values())
    shutil.rmtree(source)
    (tmp_path / "away").rename(source)
    skinray.score(source, run)
    assert_whole(run, MANY)
