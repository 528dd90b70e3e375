"""Flags, `audit`, `report` and `export`, on one small run with faults planted in it."""

import base64
import csv
import io
import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

import skinray
from skinray import UsageError
from skinray.imaging.synthetic import KINDS
from tests.cluster.conftest import QUICK_SEARCH
from tests.support.browser import opened
from tests.support.files import encode, lesion, mask, photo, rows_of, write, zipped
from tests.support.pictures import not_skin
from tests.support.processes import command

SEEDS = range(600, 630)
HOSTILE = "=1+1 <img src=x onerror=alert(1)>\"'{{7*7}}.jpg"
DUPLICATES = [["600.jpg", "same.jpg"], ["601.jpg", "more.zip/flipped.jpg"]]


@pytest.fixture(scope="module")
def run(trained, tmp_path_factory):
    folder, exif = tmp_path_factory.mktemp("review"), Image.Exif()
    exif[0x013B] = "a secret"
    files = {f"{n}.jpg": photo(n) for n in SEEDS} | {"same.jpg": photo(600), "empty.jpg": b""}
    files["more.zip"] = zipped({"flipped.jpg": encode(np.flipud(lesion(601)[0]))})
    files |= {HOSTILE: encode(lesion(700)[0], exif=exif), "text.jpg": not_skin()["text/0.jpg"]}
    lines = [f"{n},{KINDS[n % 3]},train,{'fm'[n % 2]}" for n in SEEDS if n != 605]
    lines += ["605,even,train,m", "same,even,test,f", "flipped,</script><b>,train,m"]
    write(folder, {"labels.csv": "\n".join(["image_id,dx,part,sex", *lines])})
    write(folder / "masks", {f"{n}_mask.png": mask(n) for n in SEEDS})
    skinray.score(
        write(folder / "in", files), folder / "run", model=trained["model"], mm_per_pixel=0.1
    )
    return folder / "run"


def test_a_page_of_text_gets_probabilities_and_no_label(run, tmp_path):
    rows = rows_of(run)
    text, skin = rows["text.jpg"], rows["600.jpg"]
    assert text["label"] is None and "unlike_training" in text["flags"]
    assert sum(text[f"prob_{kind}"] for kind in KINDS) == pytest.approx(1)
    assert np.mean([bool(rows[f"{n}.jpg"]["label"]) for n in SEEDS]) > 0.9
    assert skin["area"] == pytest.approx(lesion(600)[1].sum(), rel=0.3)
    assert skin["area_mm2"] == pytest.approx(skin["area"] / 100)
    assert skin["diameter_mm"] == pytest.approx(skin["diameter"] / 10)
    with pytest.raises(UsageError, match="another scale"):
        skinray.score(run.parent / "in", run, mm_per_pixel=0.2)
    assert skinray.score(run.parent / "in", run)["withheld"] >= 1

    write(tmp_path, {"labels.csv": f"image_id,dx\ntext,even\n600,{skin['label']}"})
    assert skinray.evaluate(run, labels=tmp_path / "labels.csv")["coverage"] == 0.5
    skinray.score(run.parent / "in/text.jpg", tmp_path / "run", model=run / "model", withhold=False)
    (forced,) = rows_of(tmp_path / "run").values()
    assert forced["label"] and forced["flags"] == text["flags"] and forced["area_mm2"] is None


def test_the_audit_names_what_was_planted(run):
    arguments = ["audit", run, "--labels", run.parent / "labels.csv", "--split", "part"]
    found = json.loads(command(*arguments, "--json").stdout)
    assert found["duplicates"] == DUPLICATES and found["exact"] == DUPLICATES[:1]
    assert found["conflicts"] == [{"601.jpg": "mottled", "more.zip/flipped.jpg": "</script><b>"}]
    assert found["straddling"] == [{"600.jpg": "train", "same.jpg": "test"}]
    assert "600.jpg (train), same.jpg (test)" in command(*arguments).stdout


def test_a_classifier_keeps_near_duplicates_in_one_fold(run, tmp_path):
    options = {"class_map": {"</script><b>": "mottled"}, "by": "sex", "classifiers": "logistic"}
    options |= QUICK_SEARCH | {"labels": run.parent / "labels.csv"}
    result = skinray.train_classifier(run, tmp_path, **options)
    with open(tmp_path / "training/predictions.csv") as file:
        places = {row["path"]: (row["group"], row["fold"]) for row in csv.DictReader(file)}
    assert all(places[first] == places[copy] for first, copy in DUPLICATES)
    assert len(set(places.values())) == 30
    assert [own["diagnoses"] for own in result["cross_validation"]["by"]["sex"].values()] == [
        16
    ] * 2


def test_the_report_in_a_browser(run):
    truth = {"labels": run.parent / "labels.csv"}
    skinray.audit(run, **truth)
    assert skinray.report(run, **truth, masks=run.parent / "masks", by="sex")["shown"] == 34
    html, rows = (run / "report.html").read_text(), rows_of(run)
    pictures = list(map(base64.b64decode, re.findall(r'image/jpeg;base64,([^"]+)', html)))
    assert len(pictures) == 34 and not any(Image.open(io.BytesIO(p)).getexif() for p in pictures)

    with opened(run / "report.html", width=375) as page:
        names = page.locator("#gallery h3:visible")
        assert HOSTILE in names.all_text_contents() and "out of reach" not in html
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.select_option("[name=label]", "red")
        assert set(names.all_text_contents()) == {p for p in rows if rows[p]["label"] == "red"}
        page.select_option("[name=label]", "")
        page.select_option("[name=flag]", "unlike_training")
        assert "text.jpg" in names.all_text_contents() and names.count() < 5
        page.select_option("[name=flag]", "")
        page.fill("[name=text]", "SAME")
        names.click()
        assert "Diameter" in page.inner_text("dialog") and " mm" in page.inner_text("dialog")
        page.locator("dialog figure").first.click()
        assert page.inner_text("dialog h3") == "600.jpg"
        text = page.text_content("body")
        for said in ("the file is empty", "balanced accuracy", "By sex", "even, taken for red"):
            assert said in text
        assert (
            page.locator("details .group img").count() >= 4 and page.locator(".plot").count() == 3
        )


def test_a_report_says_what_it_leaves_out_and_needs_no_photos(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    record = json.loads((copy / "run.json").read_text()) | {"input_root": str(tmp_path / "gone")}
    (copy / "run.json").write_text(json.dumps(record))
    done = command("report", copy, "--photos", 12)
    assert done.returncode == 0 and "out of reach" in done.stderr, done.stderr
    html = (copy / "report.html").read_text()
    assert "shows 12 of 34 photos" in html and "<h3>text.jpg</h3>" in html


def test_a_spreadsheet_has_every_row_and_no_formula(run, tmp_path):
    skinray.export(run, tmp_path / "rows.csv")
    with open(tmp_path / "rows.csv") as file:
        rows = {row["path"]: row for row in csv.DictReader(file)}
    assert len(rows) == 35 and "'" + HOSTILE in rows and "features" not in rows["600.jpg"]
    assert "unlike_training" in rows["text.jpg"]["flags"].split()
    assert float(rows["600.jpg"]["area"]) == pytest.approx(rows_of(run)["600.jpg"]["area"])
    with pytest.raises(UsageError, match="exists already"):
        skinray.export(run, tmp_path / "rows.csv")
