import json
import signal
from functools import partial

import numpy as np
import pytest

import skinray
from skinray import SkinrayError, UsageError
from skinray.distributed.cluster import connected
from skinray.distributed.tuning import run_trials
from skinray.imaging.synthetic import KINDS
from skinray.storage.location import LocalPath
from tests.cluster.conftest import QUICK_SEARCH
from tests.support.files import mask, photo, write
from tests.support.models import TINY
from tests.support.processes import command, finish, start, wait_for


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def test_two_workers_train_a_segmenter_and_resume_after_a_kill(tmp_path, archive):
    model = tmp_path / "model"
    options = {"workers": 2, "epochs": 4, "samples_per_epoch": 320, "learning_rate": 0.01, **TINY}
    arguments = ["train", "segmenter", archive, model, "--masks", archive, "--no-pretrained"]
    arguments += ["--metadata", archive / "labels.csv", *flags(options)]
    job = start(*arguments)
    assert any("Epoch 1 of 4" in line for line in job.stderr)
    wait_for(lambda: list(model.glob("skinray-checkpoints/*/checkpoint_manager_snapshot.json")))
    job.send_signal(signal.SIGKILL)
    finish(job)
    assert not (model / "model.json").exists()

    resumed = command(*arguments, "--json")

    assert resumed.returncode == 0, resumed.stderr
    assert "Epoch 1 of" not in resumed.stderr and "Epoch 4 of 4" in resumed.stderr
    result = json.loads(resumed.stdout)
    assert result["photos"] == {"training": 54, "validation": 6} and result["jaccard"] > 0.6
    assert not (model / "skinray-checkpoints").exists()
    skinray.score(archive / "photos", tmp_path / "run", model=model)
    figures = skinray.evaluate(tmp_path / "run", masks=archive / "masks")
    assert figures["jaccard"] > 0.6 and figures["seen_in_training"]["segmenter"]["leads"]
    with pytest.raises(UsageError, match="already holds a model"):
        skinray.train_segmenter(archive, model, masks=archive)


def test_more_training_workers_than_fit_are_refused(tmp_path, archive):
    with pytest.raises(UsageError, match="--workers 2"):
        skinray.train_segmenter(
            archive, tmp_path, masks=archive, workers=3, pretrained=False, **TINY
        )


def test_a_classifier_holds_on_new_photos_and_evaluate_keeps_old_ones_apart(tmp_path, trained):
    folds = trained["cross_validation"]
    assert set(folds["comparison"]) == {"cubic-svm", "weighted-knn", "fine-knn"}
    assert set(folds["comparison"]["fine-knn"]) == {"selected", "all", "random"}
    assert folds["balanced_accuracy"] > 0.8 and trained["grouped_by"] == ["lesion_id", "duplicates"]
    seeds = [0, 1, 2, *range(600, 630)]
    source = write(tmp_path / "in", {f"{KINDS[n % 3].title()}/{n}.jpg": photo(n) for n in seeds})
    masks = write(tmp_path / "masks", {f"{n}_mask.png": mask(n) for n in seeds})
    skinray.score(source, tmp_path / "run", model=trained["model"])

    arguments = ("evaluate", tmp_path / "run", "--labels", "folders", "--masks", masks)
    figures = json.loads(command(*arguments, "--json").stdout)

    assert (
        figures["diagnoses"] == 30 and figures["seen_in_training"]["classifier"]["diagnoses"] == 3
    )
    assert min(figures["accuracy"], figures["balanced_accuracy"]) > 0.8
    assert figures["dice"] > figures["jaccard"] > 0.6
    assert f"{figures['balanced_accuracy']:.3f}" in command(*arguments).stdout


@pytest.mark.slow
def test_selection_resumes_after_a_kill_to_the_same_model(tmp_path, feature_run, archive, trained):
    model = tmp_path / "model"
    arguments = ["train", "classifier", feature_run, model, "--labels", archive / "labels.csv"]
    job = start(*arguments, *flags(QUICK_SEARCH), "--workers", 1)
    wait_for(lambda: list(model.glob("skinray-checkpoints/*/fold-*")))
    job.send_signal(signal.SIGKILL)
    finish(job)

    resumed = command(*arguments, *flags(QUICK_SEARCH))

    assert resumed.returncode == 0, resumed.stderr
    assert "3 searches" in resumed.stderr and "3 to do" not in resumed.stderr
    assert "cubic-svm" in resumed.stdout
    name = "classifier.safetensors"
    assert (model / name).read_bytes() == (LocalPath(trained["model"]) / name).read()


def test_a_failed_trial_fails_the_command(tmp_path):
    with connected(), pytest.raises(SkinrayError, match="1 of 1 searches failed"):
        run_trials(
            [partial(np.reshape, shape=7)], np.zeros(3), LocalPath(str(tmp_path / "c")), None
        )
