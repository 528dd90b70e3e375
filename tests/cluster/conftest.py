import os
from unittest.mock import patch

import pytest

import skinray
from skinray.imaging.synthetic import KINDS
from tests.support.files import mask, photos, write
from tests.support.models import SMALL_BACKBONE
from tests.support.processes import ray_cluster

QUICK_SEARCH = {"folds": 2, "agents": 4, "iterations": 5, "max_features": 40}


@pytest.fixture(scope="package", autouse=True)
def cluster(request):
    jobs = any("test_jobs" in test.nodeid for test in request.session.items)  # slow to start
    with ray_cluster(cpus=2, jobs=jobs) as started, patch.dict(os.environ, started.client_env):
        yield started


@pytest.fixture(scope="package")
def archive(tmp_path_factory):
    """60 photos of 30 lesions in three classes, with masks and a table."""
    lines = [f"{n:03d},L{n % 30},{KINDS[n % 3]}" for n in range(60)]
    files = {f"photos/{name}": content for name, content in photos(60).items()}
    files |= {f"masks/{n:03d}_segmentation.png": mask(n) for n in range(60)}
    files["labels.csv"] = "\n".join(["image_id,lesion_id,dx", *lines])
    return write(tmp_path_factory.mktemp("archive"), files)


@pytest.fixture(scope="package")
def feature_run(cluster, archive, tiny_model, tmp_path_factory):
    run = tmp_path_factory.mktemp("features")
    skinray.extract_features(archive / "photos", run, segmenter=tiny_model, **SMALL_BACKBONE)
    return run


@pytest.fixture(scope="package")
def trained(feature_run, archive, tmp_path_factory):
    """What `train classifier` returns, for a whole small model."""
    folder, labels = tmp_path_factory.mktemp("classifier"), archive / "labels.csv"
    return skinray.train_classifier(feature_run, folder, labels=labels, **QUICK_SEARCH)
