"""A few photos where no cluster is given, a loaded model, and the wheel."""

import os
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import skinray
from skinray import UsageError
from tests.support.files import photo, photos, rows_of, write
from tests.support.processes import (
    CHECKOUT,
    FAULTY_DECODER,
    alive,
    command,
    descendants,
    finish,
    start,
    wait_for,
)

pytestmark = pytest.mark.usefixtures("no_cluster")


def ray_was_started():
    return bool(os.listdir(os.environ["RAY_TMPDIR"]))


def test_children_and_ray_give_the_same_rows_and_a_crash_costs_one(tmp_path, monkeypatch):
    source = write(tmp_path / "in", photos(50) | {"cut.jpg": photo()[:900]})
    summary = skinray.score(source, tmp_path / "few", save_masks=True)
    assert (summary["scored"], summary["errors"], ray_was_started()) == (51, 1, False)
    assert len(os.listdir(tmp_path / "few/masks")) == 50

    write(source, {"020-deadly.jpg": photo() + b"CRASH"})
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # for Ray's socket paths
        monkeypatch.setenv("RAY_TMPDIR", short)
        done = command("score", source, tmp_path / "crash", env=FAULTY_DECODER)
        assert done.returncode == 0 and ray_was_started(), done.stderr
    few, crash = rows_of(tmp_path / "few"), rows_of(tmp_path / "crash")
    assert "crashes its worker" in crash.pop("020-deadly.jpg")["error"] and set(crash) == set(few)
    for path in photos(50):
        assert crash[path]["mask"] == few[path]["mask"]
        assert crash[path]["features"] == pytest.approx(few[path]["features"], rel=1e-6)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_its_command_and_the_next_finishes(tmp_path, how):
    source, run = write(tmp_path / "in", photos(200, b"SLOW")), tmp_path / "run"
    job = start("score", source, run, "--model", "fuzzy", env=FAULTY_DECODER)
    wait_for(lambda: list(run.glob("results/*.parquet")))
    children = descendants(job, "children")
    job.send_signal(how)
    assert "Traceback" not in finish(job).stderr and children
    wait_for(lambda: not any(map(alive, children)), 10)
    assert 0 < skinray.score(source, run)["scored"] < 200 == len(rows_of(run))


def test_a_childs_error_is_the_commands(tmp_path):
    source = write(tmp_path / "in", photos(1))
    done = command("score", source, tmp_path / "run", env={"SKINRAY_CACHE": f"{source}/000.jpg"})
    assert done.returncode == 2 and "Set SKINRAY_CACHE" in done.stderr and not ray_was_started()


def test_a_loaded_model_gives_a_runs_columns(tmp_path):
    source = write(tmp_path / "in", {f"{n}.png": photo(n, "PNG") for n in range(4)})
    options = {"prevalence": "mel=5,nv=80,bcc=3,akiec=3,bkl=9,df=1,vasc=1", "mm_per_pixel": 0.1}
    skinray.score(source, tmp_path / "run", save_masks=True, **options)
    scorer = skinray.load(**options)
    for path, row in rows_of(tmp_path / "run").items():
        file = source / path
        with ThreadPoolExecutor(3) as pool:
            results = pool.map(scorer.score, [file, file.read_bytes(), np.array(Image.open(file))])
        for result in results:
            saved = Image.open(tmp_path / f"run/masks/{path}_segmentation.png")
            assert np.array_equal(result.pop("mask"), np.array(saved) > 0)
            assert result.pop("features") == pytest.approx(row["features"], rel=1e-6)
            for name, value in result.items():
                assert value == row[name] or value == pytest.approx(row[name], rel=1e-5), name
            assert {"label", "prob_mel", "area_mm2", "flags"} < set(result)
    for wrong, said in [
        (np.zeros((9, 9, 3)), "Give uint8 RGB"),
        (np.zeros((9, 9), np.uint8), "Give uint8 RGB"),
        (tmp_path / "none.jpg", "No such file"),
        (photo()[:900], "cut off"),
        ([1], "Give a path"),
        ("s3://bucket/a.jpg", "not a local file"),
    ]:
        with pytest.raises(UsageError, match=said):
            scorer.score(wrong)
    with pytest.raises(UsageError, match="Leave out save_masks"):
        skinray.load(save_masks=True)


def test_int8_features_are_close_and_never_mix_with_others(tmp_path):
    source = write(tmp_path / "in", photos(12))
    options = {"segmenter": "fuzzy", "backbone": "resnet18.a1_in1k", "backbone_size": 64}
    features = {}
    for precision in ("float32", "int8"):
        skinray.extract_features(source, tmp_path / precision, precision=precision, **options)
        rows = rows_of(tmp_path / precision)
        features[precision] = np.array([rows[path]["features"] for path in sorted(rows)])
    exact, rough = features.values()
    assert 0.01 < np.linalg.norm(rough - exact) / np.linalg.norm(exact - exact.mean(0)) < 0.5

    skinray.score(source / "003.jpg", tmp_path / "later", model=tmp_path / "int8/model")
    assert rows_of(tmp_path / "later")["003.jpg"]["features"] == rough[3].tolist()
    new, quantised = tmp_path / "new", tmp_path / "int8/model"
    for attempt, said in [
        (
            lambda: skinray.extract_features(source, tmp_path / "int8", precision="float32"),
            "in int8",
        ),
        (
            lambda: skinray.extract_features(source, tmp_path / "float32", precision="int8"),
            "in float",
        ),
        (lambda: skinray.score(source, new, model=quantised, precision="float32"), "on int8"),
        (lambda: skinray.score(source, new, model="deeplab-densenet", precision="int8"), "is for"),
    ]:
        with pytest.raises(UsageError, match=said):
            attempt()


def test_the_wheel_scores_outside_the_checkout_with_no_download(tmp_path):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "build", "--wheel", "--out-dir", tmp_path, CHECKOUT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    install = ["pip", "install", "--python", sys.executable, "--no-deps", "--target", site, wheel]
    subprocess.run([*uv, *install], check=True)
    own = {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}

    def output(*words):
        return subprocess.check_output(words, cwd=tmp_path, env=os.environ | own, text=True)

    assert output(sys.executable, "-c", "import skinray; print(skinray)").count(str(site)) == 1
    assert "12 images, 0 errors" in output(site / "bin/skinray", "demo")
    assert all(row["label"] for row in rows_of(tmp_path / "skinray-demo").values())
    shipped = "skinray/models/shipped/*/*"
    assert {f.relative_to(site) for f in site.glob(shipped)} == {
        f.relative_to(CHECKOUT) for f in CHECKOUT.glob(shipped)
    }
