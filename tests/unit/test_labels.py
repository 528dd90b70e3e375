import zipfile
from collections import Counter

import openpyxl
import pytest

from skinray.errors import UsageError
from skinray.settings.base import AnnotatedSettings
from skinray.storage.entries import Entry
from skinray.storage.labels import labels_from_folders
from skinray.storage.matching import PhotoIndex, pair_masks
from skinray.workflows.cohort import Cohort
from tests.support.files import write

PATHS = ["x/007.jpg", "x/008.png", "y/010.jpg"]


def labels(file, paths=PATHS, column=None, class_map=None):
    cohort = Cohort(AnnotatedSettings(), paths, str(file))
    return cohort.labels(column, class_map or {}).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "image_id,dx\n007,mel\n008,nv\n010,nv\n",
        "\ufeffImage ID ; DX\r\n007.JPG; Mel \r\n\r\n;\r\n008.png;NV\r\n010;nv",
        "Study 3, second export\n\nimage\tage\tlabel\n7\t1,5\tmel\n8.0\t\tnv\n10\t3\tnv\n",
        "sep=;\nfile;class\nC:\\data\\x\\007.jpg;mel\n./x/008.png;nv\ny/010;nv\n010;NV\n",
        "image,MEL,NV\n007,1.0,0.0\n008,0,1\n010,FALSE,TRUE\n",
        "image,dx\n007\0,mel.\n008,\uff4e\uff56\n010,nv\n",
        "007,mel\n008,nv\n010,nv\n",
        "picture,verdict\n007,mel\n008,nv\n010,nv\n099,mel\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert labels(write(tmp_path, {"t.csv": text}) / "t.csv") == ["mel", "nv", "nv"]


def test_an_excel_sheet(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Clinic list"], [], ["Image", "Diagnosis"], [7, "MEL"], [8, "nv"], ["010", "nv"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert labels(tmp_path / "t.xlsx", class_map={"NV": "other"}) == ["mel", "other", "other"]


def test_the_table_of_ph2(tmp_path):
    text = (
        "||   Name || Histological Diagnosis || Clinical Diagnosis || Asymmetry | Streaks ||\n"
        "|| IMD002 ||                        ||                  1 ||         1 |       A ||\n"
        "|| IMD003 ||        Intradermal     ||                  0 ||         0 |       A ||\n"
        "\nLegends:\n Clinical Diagnosis: 0 - Common Nevus; 1 - Atypical Nevus\n"
    )
    found = labels(write(tmp_path, {"t.txt": text}) / "t.txt", ["a/IMD002.bmp", "b/IMD003.bmp"])
    assert found == ["atypical nevus", "common nevus"]


def test_the_workbook_of_ph2(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Legend:"],
        ["Asymmetry", "0", "Fully Symmetric"],
        [None, None, "Clinical Diagnosis", None, None, None, "Colors"],
        [
            "Image Name",
            "Histological Diagnosis",
            "Common Nevus",
            "Atypical Nevus",
            "Melanoma",
            "Asymmetry\n(0/1/2)",
            "White",
        ],
        ["IMD003", None, "X", None, None, 0, None],
        ["IMD002", "Dysplastic Nevus", None, "X", None, 1, "X"],
        ["IMD058", "Lentigo Maligna", None, None, "X", 2, "X"],
    ):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    found = labels(tmp_path / "t.xlsx", ["IMD002.bmp", "IMD003.bmp", "IMD058.bmp"])
    assert found == ["atypical nevus", "common nevus", "melanoma"]


def test_rows_of_zeros_are_the_nevi_of_isic_2017(tmp_path):
    text = "image_id,melanoma,seborrheic_keratosis\n007,1.0,0.0\n008,0.0,0.0\n010,0.0,1.0\n"
    found = labels(write(tmp_path, {"t.csv": text}) / "t.csv")
    assert found == ["melanoma", "nevus", "seborrheic keratosis"]


def test_folders_give_split_and_class_at_once():
    paths = ["Train/melanoma/x.jpg", "Test/Naevus/x.jpg", "Validation/melanoma/y.jpg"]
    cohort = Cohort(AnnotatedSettings(split="folders"), paths, "folders")
    assert cohort.labels(None, {}).tolist() == ["melanoma", "naevus", "melanoma"]
    assert cohort.parts(cohort.groups("abc")).tolist() == ["train", "test", "val"]


def test_a_column_of_many_numbers_is_cut_into_bands(tmp_path):
    rows = [f"{n};{n},5;{'FfM'[n % 3]}" for n in range(1, 13)]
    write(tmp_path, {"t.csv": "\n".join(["image;age;sex", *rows])})
    paths = [f"{n}.jpg" for n in range(1, 14)]
    cohort = Cohort(AnnotatedSettings(metadata=str(tmp_path / "t.csv")), paths)
    sizes = {c: {v: m.sum() for v, m in cohort.strata(c).items()} for c in ("Age", "sex")}
    assert sizes["sex"] == {"f": 8, "m": 4, "(blank)": 1}
    assert list(sizes["Age"].items())[::3] == [("1.5 to 3.5", 3), ("10.5 to 12.5", 3)]


def test_conflicts_and_namesakes_are_not_guessed_at(tmp_path, caplog):
    write(tmp_path, {"t.csv": "image,dx\n1,mel\n2,mel\n2,nv\n3,nv\n"})
    assert labels(tmp_path / "t.csv", ["a/1.jpg", "b/1.jpg", "2.jpg", "3.jpg"]) == [
        "",
        "",
        "",
        "nv",
    ]
    assert "fit several photos" in caplog.text and "disagree" in caplog.text


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("image,dx,label\n007,a,b\n", "--label-column: dx, label"),
        ("image,mel,nv\n007,1,1\n", "marks mel and nv"),
        ("image,dx\n007,carcinoma, NOS\n", "more cells than its header"),
        ('image,dx\n007,"mel\n008,nv\n', "quote"),
        ("image,dx\nzzz,mel\n", "--image-column"),
        ("image,dx\n007,né\n".encode("cp1252"), "not UTF-8"),
        ("", "empty"),
    ],
)
def test_an_unclear_table_names_the_cause(tmp_path, content, said):
    with pytest.raises(UsageError, match=said):
        labels(write(tmp_path, {"t.csv": content}) / "t.csv")


def test_class_folders():
    assert labels_from_folders(["set/Train/Mel/x.jpg", "set/test/nv/y.jpg"]) == ["mel", "nv"]
    with pytest.raises(UsageError, match="more than one folder"):
        labels_from_folders(["melanoma/phone/x.jpg", "nevus/camera/y.jpg"])


def test_masks_pair_with_their_photos():
    photos = ["a/1.jpg", "b/1.jpg", "2.jpg", "arm_lesion.jpg", "3.jpg", "3.png"]
    masks = ["gt/b/1.png", "gt/a/1_mask.png", "2_Segmentation.PNG", "arm_lesion.png", "3_mask.png"]
    pairs = pair_masks(PhotoIndex(photos), [Entry(path, path, 0, "") for path in masks])
    assert {i: masks.index(entry.path) for i, entry in pairs.items()} == {0: 1, 1: 0, 2: 2, 3: 3}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("isic2016/ISBI2016_ISIC_Part3_Test_GroundTruth.csv", {"benign": 304, "melanoma": 75}),
        ("isic2016/ISBI2016_ISIC_Part3_Training_GroundTruth.csv", {"benign": 727, "melanoma": 173}),
        ("isic2018/ISIC2018_Task3_Training_GroundTruth.csv", {"mel": 1113, "df": 115}),
        ("isic2019/ISIC_2019_Training_GroundTruth.csv", {"mel": 4522, "scc": 628}),
        ("isic2020/train.csv", {"benign": 27124, "melanoma": 584}),
        ("isic_archive/metadata.csv", {"benign soft tissue proliferations - vascular": 142}),
    ],
)
def test_real_label_files(data, tmp_path, name, expected):
    file = zipfile.ZipFile(data / "label_files.zip").extract(name, tmp_path)
    with open(file) as lines:
        paths = [line.split(",")[0] + ".jpg" for line in lines if line.startswith("ISIC_")]
    counts = Counter(labels(file, paths))
    assert {name: counts[name] for name in expected} == expected and "" not in counts
