"""`train joint` and `train detector`, and what scoring can be asked of their models."""

import csv
import json

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

import skinray
from skinray import UsageError
from skinray.imaging.boxes import box_iou, box_of
from skinray.imaging.synthetic import KINDS
from tests.support.files import encode, lesion, mask, photo, rows_of, write
from tests.support.processes import command

NAMES = dict(zip(KINDS, ("nevus", "melanoma", "vascular"), strict=True))
QUICK = {"encoder": "test_efficientnet", "pretrained": False, "width": 64, "height": 64}
QUICK |= {"epochs": 1, "samples_per_epoch": 2400, "learning_rate": 0.01, "workers": 1}
NEW = range(600, 630)


@pytest.fixture(scope="module")
def new_photos(tmp_path_factory):
    files = {f"{NAMES[KINDS[n % 3]]}/{n}.jpg": photo(n) for n in NEW}
    files |= {f"masks/{n}_segmentation.png": mask(n) for n in NEW}
    return write(tmp_path_factory.mktemp("new"), files)


@pytest.fixture(scope="module")
def joint(archive, tmp_path_factory):
    """A third of its photos have only a mask, and a third only a label."""
    folder = tmp_path_factory.mktemp("joint")
    header, *lines = (archive / "labels.csv").read_text().splitlines()
    write(folder, {"labels.csv": "\n".join([header, *lines[20:]])})
    truth = {"masks": archive / "masks/0[0-3]*", "labels": folder / "labels.csv"}
    options = {"class_map": NAMES, "decoder_channels": 16, **QUICK}
    return skinray.train_joint(archive / "photos", folder / "model", **truth, **options)


def test_a_joint_network_learns_from_masks_and_labels(tmp_path, joint, new_photos):
    assert sum(joint["photos"].values()) == 60
    skinray.score(new_photos, tmp_path / "run", model=joint["model"])
    figures = skinray.evaluate(tmp_path / "run", labels="folders", masks=new_photos)
    assert figures["jaccard"] > 0.6 and figures["balanced_accuracy"] > 0.8
    assert "threshold_sensitivity" in figures["intervals"]

    options = {"views": True, "prevalence": "mel=1,nv=1e9,vasc=1"}
    skinray.score(new_photos, tmp_path / "views", model=joint["model"], **options)
    plain, shifted = (rows_of(tmp_path / run).values() for run in ("run", "views"))
    assert np.mean([r["prob_nevus"] for r in shifted]) > 0.8
    labelled = [[row for row in rows if row["label"]] for rows in (plain, shifted)]
    assert len(labelled[0]) == len(labelled[1]) >= 29  # 60 photos give a rough strangeness limit
    passed = [[row["passes_melanoma_threshold"] for row in rows] for rows in labelled]
    assert 0 < sum(passed[0]) < 20 and sum(passed[1]) == pytest.approx(sum(passed[0]), abs=4)
    assert skinray.evaluate(tmp_path / "views", masks=new_photos)["jaccard"] > 0.6


@pytest.mark.slow
def test_a_clinic_fine_tunes_on_its_own_classes(tmp_path, joint, archive, new_photos):
    tuning = ["--from", joint["model"], "--labels", "folders", "--class-map", "vascular=nevus"]
    tuning += ["--epochs", 1, "--samples-per-epoch", 160, "--workers", 1, "--blend", 0.99]
    tuning += ["--consistency", 0.5, "--freeze-stride", 4]
    tuning += ["--mixup", 0.5, "--learning-rate", 0.01]
    done = command("train", "joint", new_photos, tmp_path / "model", *tuning)
    assert done.returncode == 0 and "balanced accuracy" in done.stdout, done.stderr
    assert "Training on 27 photos" in done.stderr
    record = json.loads((tmp_path / "model/model.json").read_text())["training"]["network"]
    assert record["blend"] == 0.99 and record["mean_auc"] > 0.5 and "blended" in done.stdout
    old, new = (
        load_file(f"{folder}/network.safetensors")["to_mask.weight"]
        for folder in (joint["model"], tmp_path / "model")
    )
    assert 0 < np.abs(new - old).max() < 0.001  # unblended, a single step moves them by 0.01
    plots = {file.stem for file in (tmp_path / "model/training").glob("*.png")}
    assert plots == {"roc", "confusion", "calibration", "convergence", "learning_curve"}

    skinray.score(archive / "photos", tmp_path / "run", model=tmp_path / "model")
    assert {row["label"] for row in rows_of(tmp_path / "run").values()} >= {"nevus", "melanoma"}
    figures = skinray.evaluate(tmp_path / "run", masks=archive / "masks")
    assert figures["jaccard"] > 0.6 and figures["seen_in_training"]["segmenter"]["photos"] == 60
    with pytest.raises(UsageError, match="new to the encoder"):
        skinray.train_classifier(tmp_path / "run", tmp_path / "c", labels=archive / "labels.csv")


@pytest.mark.slow
def test_a_student_has_seen_what_its_teacher_has(tmp_path, joint, archive, new_photos):
    truth = {"masks": new_photos, "labels": "folders", "teachers": [joint["model"]]}
    skinray.train_joint(new_photos, tmp_path / "model", **truth, **QUICK, decoder_channels=16)
    record = json.loads((tmp_path / "model/model.json").read_text())["training"]["network"]
    assert record["teachers"][0]["training"]["network"]["photos"] == joint["photos"]
    skinray.score(archive / "photos", tmp_path / "run", model=tmp_path / "model")
    figures = skinray.evaluate(tmp_path / "run", labels=archive / "labels.csv", class_map=NAMES)
    assert figures["seen_in_training"]["classifier"]["photos"] == 60
    assert figures["balanced_accuracy"] > 0.8


def test_a_detector_places_its_box_in_the_photos_own_frame(tmp_path, archive, new_photos):
    truth = {"masks": archive, "labels": archive / "labels.csv", "class_map": NAMES}
    model, run = tmp_path / "model", tmp_path / "run"
    skinray.train_detector(archive, model, **truth, **QUICK, neck_channels=64, remove_hair=True)
    turned = Image.Exif()
    turned[0x0112] = 6
    files = {f.relative_to(new_photos): f.read_bytes() for f in new_photos.glob("*/*")}
    source = write(tmp_path / "in", files | {"turned.jpg": encode(lesion(3)[0], exif=turned)})

    skinray.score(source, run, model=model)

    figures = skinray.evaluate(run, labels="folders", masks=source)
    assert figures["box_iou"] > 0.6 and figures["average_precision"] > 0.8
    assert figures["melanoma_auc"] > 0.9 and figures["jaccard"] > 0.7
    row = rows_of(run)["turned.jpg"]
    box = np.array([row[f"box_{edge}"] for edge in ("x0", "y0", "x1", "y1")]) / [96, 128, 96, 128]
    assert box_iou(box, box_of(np.rot90(lesion(3)[1], -1).copy())) > 0.6
    assert row["box_class"] in NAMES.values() and row["features"]
    assert json.loads((run / "model/model.json").read_text())["preprocessing"]["remove_hair"]
    with pytest.raises(UsageError, match="another model or preprocessing"):
        skinray.score(source, run, mask_background=True)

    skinray.export(run, tmp_path / "isic", format="isic")
    with open(tmp_path / "isic/diagnoses.csv") as file:
        assert len(list(csv.DictReader(file))) == 31
    assert Image.open(tmp_path / "isic/masks/turned_segmentation.png").size == (96, 128)
