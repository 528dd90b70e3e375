import hashlib
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

import skinray
from skinray import SkinrayError, UsageError
from tests.support.files import encode, lesion, mask, photo, photos, rows_of, tarred, write, zipped
from tests.support.processes import command


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_an_untidy_archive_gives_one_row_a_photo(tmp_path, trained):
    turned = Image.Exif()
    turned[0x0112] = 6
    good = {
        "a/1.jpg": photo(1),
        "b/1.jpg": photo(2),
        "b/1.PNG": photo(3, "PNG"),
        "arm_lesion.jpg": photo(4),
        "=née [1] *?.jpg": photo(5, "WEBP"),
        "turned.jpg": encode(lesion(6)[0], exif=turned),
    }
    bad = {
        "empty.jpg": b"",
        "cut.jpg": photo()[:900],
        "phone.heic": b"\0\0\0\x18ftypheic" + bytes(99),
    }
    archives = {
        "one.zip": zipped({"x/7.jpg": photo(7), "../../../escape.jpg": photo(8)}),
        "two.tar.gz": tarred({"9.bmp": photo(9, "BMP")}, "gz"),
    }
    others = {"a/1_segmentation.png": mask(1), "Thumbs.db": b"x", "labels.csv": "a,b"}
    source = write(tmp_path / "in", good | bad | archives | others)
    before, run = snapshot(source), tmp_path / "run"

    done = command("score", source, run, "--model", trained["model"], "--save-masks")

    assert done.returncode == 0, done.stderr
    assert "12 images, 3 errors, 3 other files skipped" in done.stdout
    assert "on cpu" in done.stdout and "images/s" in done.stdout and "12 of 12" in done.stderr
    assert all(" of 12" in line for line in done.stderr.splitlines()[1:])  # and no noise from Ray
    rows = rows_of(run)
    members = {"one.zip/x/7.jpg", "one.zip/../../../escape.jpg", "two.tar.gz/9.bmp"}
    assert set(rows) == {*good, *bad, *members}
    assert {path for path, row in rows.items() if row["error"]} == set(bad)
    assert "HEIC" in rows["phone.heic"]["error"] and rows["cut.jpg"]["label"] is None
    for path, content in good.items():
        row = rows[path]
        chances = {name: row[f"prob_{name}"] for name in ("even", "mottled", "red")}
        assert row["label"] == max(chances, key=chances.get)
        assert sum(chances.values()) == pytest.approx(1, abs=1e-5)
        assert row["sha256"] == hashlib.sha256(content).hexdigest() and len(row["features"]) == 1000
        saved = Image.open(run / f"masks/{path}_segmentation.png")
        size = (96, 128) if path == "turned.jpg" else (128, 96)
        assert (saved.mode, saved.size, (row["width"], row["height"])) == ("L", size, size)
        assert set(np.unique(saved)) == {0, 255}
    assert len(list(tmp_path.rglob("*.*_segmentation.png"))) == 9
    assert len(list((run / "masks").rglob("*.png"))) == 9
    assert len((run / "skipped.csv").read_text().splitlines()) == 4
    assert len({pq.read_schema(part) for part in (run / "results").iterdir()}) == 1
    assert json.loads((run / "run.json").read_text())["counts"]["errors"] == 3
    assert snapshot(source) == before


def test_results_do_not_depend_on_placement_batch_or_neighbours(tmp_path, archive, trained):
    def scored(source, **options):
        run = tmp_path / str(len(os.listdir(tmp_path)))
        skinray.score(source, run, model=trained["model"], **options)
        return rows_of(run)

    fused = scored(archive / "photos")
    some = archive / "photos/00?.jpg"
    for rows, tolerance in [
        (scored(some, workers=1), 1e-6),
        (scored(some, placement="split", batch_size=3), 1e-3),
        (scored(some, placement="split", precision="float16"), 5e-2),
    ]:
        assert len(rows) == 10
        for path, row in rows.items():
            ours, theirs = np.array(row["features"]), np.array(fused[path]["features"])
            assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs)
            assert row["prob_red"] == pytest.approx(fused[path]["prob_red"], abs=tolerance)
            assert tolerance > 1e-6 or row["mask"] == fused[path]["mask"]


def test_a_living_archive_is_followed(tmp_path, tiny_model):
    source = write(tmp_path / "in", photos(6))
    run = source / "run"  # inside its own input, as after `skinray score . run`
    skinray.score(source, run, model=tiny_model)
    first = rows_of(run)

    masked = skinray.score(source, run, save_masks=True)
    assert (masked["scored"], len(os.listdir(run / "masks"))) == (0, 6)
    old_mask = (run / "masks/000.jpg_segmentation.png").read_bytes()

    write(source, {"000.jpg": photo(50), "001.jpg": b"spoilt", "new.jpg": photo(51)})
    (source / "002.jpg").rename(source / "renamed.jpg")
    (source / "003.jpg").unlink()
    summary = skinray.score(source, run)
    rows = rows_of(run)
    assert (summary["scored"], summary["vanished"], summary["errors"], len(rows)) == (4, 2, 1, 8)
    assert rows["004.jpg"] == first["004.jpg"]
    assert rows["000.jpg"]["sha256"] == hashlib.sha256(photo(50)).hexdigest()
    assert (run / "masks/000.jpg_segmentation.png").read_bytes() != old_mask

    write(source, {"broken.zip": b"PK"})
    assert skinray.score(source, run, prune=True)["pruned"] == 0  # the listing was not whole
    (source / "broken.zip").unlink()
    skinray.score(source, run, prune=True)
    kept = {"000.jpg", "004.jpg", "005.jpg", "new.jpg", "renamed.jpg"}
    assert set(rows_of(run)) == kept | {"001.jpg"}
    assert set(os.listdir(run / "masks")) == {f"{path}_segmentation.png" for path in kept}


def test_a_run_is_bound_to_its_input_model_and_precision(tmp_path, tiny_model, trained):
    source, model = write(tmp_path / "in", photos(2)), shutil.copytree(tiny_model, tmp_path / "m")
    run = tmp_path / "run"
    skinray.score(source, run, model=model)
    shutil.rmtree(model)
    before = snapshot(run / "results")
    for attempt, way_out in [
        (lambda: skinray.score(write(tmp_path / "other", photos(1)), run), "--moved"),
        (lambda: skinray.score(source, run, model=trained["model"]), "another model"),
        (lambda: skinray.score(source, run, precision="float16"), "Leave out --precision"),
        (lambda: skinray.extract_features(source, run), "made by `score`"),
        (lambda: skinray.score(run, tmp_path / "second", model=tiny_model), "is a run folder"),
        (lambda: skinray.score(source, source, model=tiny_model), "is no run"),
    ]:
        with pytest.raises(UsageError, match=way_out):
            attempt()

    moved = source.rename(tmp_path / "moved")
    assert skinray.score(moved, run, moved=True)["scored"] == 0
    check = "import skinray, sys; skinray.score(*sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check, moved, run], text=True).split()
    assert not {"ray", "torch", "openvino"} & set(loaded)

    shutil.rmtree(moved)
    moved.mkdir()
    with pytest.raises(UsageError, match="is empty"):
        skinray.score(moved, run, prune=True)
    assert snapshot(run / "results") == before


def test_a_read_that_failed_in_passing_is_tried_again(tmp_path, tiny_model):
    source = write(tmp_path / "in", {"bad.jpg": b"no photo"})
    (source / "link.jpg").symlink_to(tmp_path / "away.jpg")
    with pytest.raises(SkinrayError, match="no image could be read") as failure:
        skinray.score(source, tmp_path / "run", model=tiny_model)
    assert failure.value.exit_code == 1
    write(tmp_path, {"away.jpg": photo()})
    summary = skinray.score(source, tmp_path / "run")
    assert (summary["scored"], summary["errors"]) == (1, 1)
    (tmp_path / "away.jpg").unlink()
    assert skinray.score(source, tmp_path / "run", prune=True)["errors"] == 1
    assert rows_of(tmp_path / "run")["link.jpg"]["error"] is None


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"device": "gpu"}, "--device cpu"),
        ({"workers": 3}, "--workers 2"),
        ({"precision": "float16"}, "needs a GPU"),
    ],
)
def test_what_the_cluster_lacks_is_refused(tmp_path, archive, tiny_model, options, fix):
    with pytest.raises(UsageError, match=fix):
        skinray.score(archive / "photos", tmp_path / "run", model=tiny_model, **options)
    assert not (tmp_path / "run/run.json").exists()
