"""The shipped models, on real photos."""

import csv
import io
import zipfile

import numpy as np
import pytest
import timm
import torch
from PIL import Image

import skinray
from skinray.classifiers.splits import link_groups, standard_split
from skinray.imaging.resize import resize_photo
from skinray.models.folder import SEEN_FILE, find_model
from skinray.models.seen import was_seen
from skinray.networks.pretrained import pretrained_options
from tests.support.files import rows_of, write
from tests.support.pictures import not_skin
from tests.support.processes import CHECKOUT

SHIPPED = ("joint", "deeplab-densenet", "fuzzy-yolo")
ISIC_2018 = "isic2018/ISIC2018_Task3_Validation_Input.zip"
ISIC_2018_LABELS = "isic2018/ISIC2018_Task3_Validation_GroundTruth.csv"


def test_the_default_model_on_the_isic_2018_validation_photos(data, tmp_path, no_cluster):
    assert skinray.score(data / ISIC_2018, tmp_path, save_masks=True)["withheld"] <= 1
    rows = rows_of(tmp_path)
    assert [Image.open(file).size for file in tmp_path.rglob("*.png")] == [(600, 450)] * 193
    assert [row["error"] for row in rows.values()] == [None] * 193
    figures = skinray.evaluate(tmp_path, labels=data / ISIC_2018_LABELS)
    assert figures["diagnoses"] == 193 and figures["balanced_accuracy"] > 0.7


def test_the_default_model_gives_no_label_to_what_is_not_skin(tmp_path, no_cluster):
    summary = skinray.score(write(tmp_path / "in", not_skin()), tmp_path / "run")
    assert summary["withheld"] >= 0.95 * summary["images"] > 40


def test_the_detector_on_the_isic_2018_validation_photos(data, tmp_path, no_cluster):
    skinray.score(data / ISIC_2018, tmp_path, model="fuzzy-yolo")
    assert np.mean([row["box_count"] > 0 for row in rows_of(tmp_path).values()]) > 0.95
    assert skinray.evaluate(tmp_path, labels=data / ISIC_2018_LABELS)["melanoma_auc"] > 0.85


def test_the_first_papers_model_on_the_isic_2018_validation_photos(data, tmp_path, no_cluster):
    source = data / ISIC_2018
    skinray.score(source, tmp_path, model="deeplab-densenet")
    rows = rows_of(tmp_path)
    assert skinray.evaluate(tmp_path, labels=data / ISIC_2018_LABELS)["balanced_accuracy"] > 0.5

    name = "densenet201.tv_in1k"
    eager = timm.create_model(name, num_classes=0, **pretrained_options(name)).eval()
    for path in sorted(rows)[:4]:
        file = io.BytesIO(zipfile.ZipFile(source).read(path))
        pixels = resize_photo(np.asarray(Image.open(file)), 224, 224)
        normalised = (pixels / 255 - eager.pretrained_cfg["mean"]) / eager.pretrained_cfg["std"]
        with torch.inference_mode():
            expected = eager(torch.tensor(normalised).float().permute(2, 0, 1)[None])[0].numpy()
        assert np.linalg.norm(rows[path]["features"] - expected) < 1e-3 * np.linalg.norm(expected)


def test_the_default_model_on_the_isic_2017_test_photos(data, tmp_path):
    summary = skinray.score(data / "isic2017/ISIC-2017_Test_v2_Data.zip", tmp_path)
    assert summary["withheld"] < 0.01 * summary["images"]
    figures = skinray.evaluate(
        tmp_path, masks=data / "isic2017/ISIC-2017_Test_v2_Part1_GroundTruth.zip"
    )
    repeats = figures["seen_in_training"]["segmenter"]["masks"]  # the official sets share these
    assert (figures["masks"], repeats) == (597, 3) and figures["jaccard"] >= 0.75


@pytest.mark.parametrize(
    ("model", "part"),
    [*zip(SHIPPED, ("encoder", "classifier", "encoder"), strict=True), (SHIPPED[1], "segmenter")],
)
def test_each_saw_all_of_ham10000_but_the_test_part(data, store, model, part):
    with open(data / "ham10000/HAM10000_metadata.csv") as file:
        rows = list(csv.DictReader(file))
    is_test = np.array(standard_split(link_groups([row["lesion_id"] for row in rows]))) == "test"
    record = find_model(store, model).files[SEEN_FILE]
    seen = was_seen(record, part, [row["image_id"] for row in rows], [""] * len(rows))
    assert np.array_equal(seen, ~is_test)


@pytest.mark.parametrize("model", SHIPPED)
def test_each_is_small_and_has_a_card(model):
    files = list((CHECKOUT / "skinray/models/shipped" / model).iterdir())
    assert sum(file.stat().st_size for file in files) < 15e6
    assert "README.md" in {file.name for file in files}
