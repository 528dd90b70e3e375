import numpy as np
import pyarrow as pa
import pytest
from scipy.ndimage import binary_erosion
from scipy.spatial.distance import cdist
from sklearn import metrics as reference

from skinray.imaging.masks import main_region
from skinray.imaging.resize import resize_mask
from skinray.metrics import diagnosis
from skinray.metrics.class_names import shared_level
from skinray.metrics.detection import average_precision
from skinray.metrics.intervals import means_with_intervals
from skinray.metrics.masks import boundary_f1, count_pixels, per_image, pooled
from skinray.models.spec import ClassifierSpec
from skinray.workflows.judges import DiagnosisJudge

SHIPPED = ["akiec", "bcc", "bkl", "df", "mel", "nv", "vasc"]


def box(top, left, height, width, size=10):
    mask = np.zeros((size, size), bool)
    mask[top : top + height, left : left + width] = True
    return mask


def test_mask_figures_worked_out_by_hand():
    empty = box(0, 0, 0, 0)
    pairs = [(box(0, 0, 4, 5), box(0, 1, 4, 6)), (empty, empty), (empty, box(0, 0, 2, 5))]
    counts = np.array([count_pixels(*pair) for pair in pairs])
    assert counts[0].tolist() == [16, 4, 8, 72]
    assert {name: values.tolist() for name, values in per_image(counts).items()} == {
        "jaccard": [16 / 28, 1, 0],
        "dice": [32 / 44, 1, 0],
        "thresholded_jaccard": [0, 1, 0],
        "pixel_accuracy": [0.88, 1, 0.9],
        "pixel_sensitivity": [16 / 24, 1, 0],
        "pixel_specificity": [72 / 76, 1, 1],
    }
    assert pooled(counts) == pytest.approx(
        {
            "global_accuracy": 278 / 300,
            "mean_accuracy": (16 / 34 + 262 / 266) / 2,
            "mean_iou": (16 / 38 + 262 / 284) / 2,
            "weighted_iou": (34 * 16 / 38 + 266 * 262 / 284) / 300,
        }
    )


@pytest.mark.parametrize(("shift", "expected"), [(0, 1), (2, 1), (3, 0)])
def test_boundaries_match_within_the_tolerance(shift, expected):
    assert boundary_f1(box(0, 0, 200, 100 + shift, 200), box(0, 0, 200, 100, 200)) == expected


def test_one_lesion_is_kept_and_enlarged_in_place():
    lesion = box(10, 10, 20, 20, 40)
    assert np.array_equal(
        main_region(lesion & ~box(15, 15, 3, 3, 40) | box(0, 0, 3, 3, 40)), lesion
    )
    large = resize_mask(lesion, 400, 400)
    assert np.argwhere(large).mean(axis=0) == pytest.approx([199.5, 199.5], abs=0.1)
    assert large.mean() == pytest.approx(0.25, abs=0.005)


@pytest.mark.parametrize("seed", range(5))
def test_diagnosis_figures_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, chances = rng.integers(3, size=80), rng.dirichlet([1, 1, 1], 80).round(1)
    predicted = chances.argmax(axis=1)
    ours = diagnosis.Diagnoses("abc", truth, predicted, chances, np.arange(80)).figures()
    assert ours["balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(truth, predicted)
    )
    assert ours["confusion"] == reference.confusion_matrix(truth, predicted).tolist()
    theirs = np.array(reference.precision_recall_fscore_support(truth, predicted))[:3, 1]
    b = ours["per_class"]["b"]
    assert [b["precision"], b["recall"], b["f1"]] == pytest.approx(theirs)
    assert b["specificity"] == pytest.approx(reference.recall_score(truth != 1, predicted != 1))
    assert b["auc"] == pytest.approx(reference.roc_auc_score(truth == 1, chances[:, 1]))


def test_an_error_row_is_a_miss():
    chances = np.array([[0.9, 0.1], [np.nan, np.nan], [0.2, 0.8]])
    truth, predicted = np.array([0, 0, 1]), diagnosis.predictions(chances)
    figures = diagnosis.Diagnoses("ab", truth, predicted, chances, np.arange(3)).figures()
    assert figures["balanced_accuracy"] == 0.75
    assert figures["per_class"]["a"]["auc"] == 0.5


def test_calibration_is_judged_at_the_sets_prevalence():
    rng = np.random.default_rng(0)
    truth = (rng.random(20000) < 0.1).astype(int)
    evidence = 2 * rng.normal(2 * truth - 1)  # the log of the likelihood ratio

    def error(logits):
        return diagnosis.calibration_error(truth, 1 / (1 + np.exp(np.c_[logits, -logits])))

    assert error(evidence) < 0.01 and error(4 * evidence) > 0.05


def test_intervals_widen_when_photos_share_lesions():
    values = np.random.default_rng(0).random(50).repeat(9)
    alone, grouped = (
        means_with_intervals({"v": values}, np.arange(450) // n)["intervals"]["v"] for n in (1, 9)
    )
    assert np.ptp(grouped) / np.ptp(alone) == pytest.approx(3, rel=0.2)


@pytest.mark.parametrize(
    ("truth", "judged_as", "bcc"),
    [
        ("melanoma,naevus", "mel,nv", "bcc"),
        ("melanoma,atypical nevus,seborrheic keratosis", "mel,nv,bkl", "bcc"),
        ("melanoma,nevus,benign,cafe-au-lait macule", "mel,other,other,other", "other"),
        ("benign,malignant", "benign,malignant", "malignant"),
        ("mel,ak,scc,wart", "mel,akiec,akiec,wart", "bcc"),
    ],
)
def test_classes_meet_at_a_shared_level(truth, judged_as, bcc):
    ours, theirs = shared_level(SHIPPED, truth.split(","))
    assert (",".join(theirs.values()), ours["bcc"]) == (judged_as, bcc)


def test_merged_classes_judge_the_label_that_the_run_gave():
    chances = dict.fromkeys(SHIPPED, 0.01) | {"nv": 0.8, "mel": 0.15}
    rows = pa.table({f"prob_{name}": [chance] * 2 for name, chance in chances.items()})
    rows = rows.append_column("label", [["nv", None]])
    judge = DiagnosisJudge(
        rows, ClassifierSpec(preset="head", classes=SHIPPED), np.array(["melanoma", "benign"])
    )
    figures = judge.figures(judge.judged, np.arange(2))
    per_class = figures["per_class"]
    assert figures["coverage"] == 0.5  # the withheld label is judged all the same
    assert (per_class["mel"]["recall"], per_class["other"]["recall"]) == (0, 1)


def test_average_precision_worked_out_by_hand():
    ious, scores = np.array([0.9, 0.2, 0.6, 0.7, 0]), np.array([0.9, 0.8, 0.7, 0.6, np.nan])
    assert average_precision(ious, scores) == pytest.approx((1 + 3 / 4 + 3 / 4) / 5)


@pytest.mark.parametrize("seed", range(10))
def test_boundary_f1_is_that_of_all_pairs_of_outline_pixels(seed):
    rng = np.random.default_rng(seed)
    masks = np.zeros((2, 150, 200), bool)
    corners = np.sort(rng.integers(-20, 170, (2, 2)), axis=0)
    for own in masks:  # some touch the frame
        (top, left), (bottom, right) = (corners + rng.integers(-2, 3, (2, 2))).clip(0)
        own[top : bottom + 9, left : right + 9] = True

    def f1(pair):
        outlines = (np.argwhere(m & ~binary_erosion(m, border_value=1)) for m in pair)
        close = cdist(*outlines) <= 0.0075 * 250
        precision, recall = close.any(axis=1).mean(), close.any(axis=0).mean()
        return 2 * precision * recall / max(precision + recall, 1e-9)

    assert boundary_f1(*masks) == pytest.approx((f1(masks) + f1(~masks)) / 2)
