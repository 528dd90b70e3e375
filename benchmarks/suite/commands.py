"""Every command through the command line, its Python function and `ray job submit`."""

import os
import sys
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import yaml

from benchmarks.inputs import ham10000_rows, members
from benchmarks.measure import SKINRAY, measure
from benchmarks.suite.workspace import show
from skinray.environment import cache_folder
from tests.support.files import write
from tests.support.processes import BIN, ray_cluster

NEW = object()  # stands for a folder that does not exist yet


def truth_of(space, photos):
    """Masks, and labels that part melanoma from the rest."""
    ids, rows = sorted(file.stem for file in photos.iterdir()), ham10000_rows()
    masks = members("ham10000/HAM10000_segment*.zip")
    lines = [
        f"{i},{rows[i]['lesion_id']},{'mel' if rows[i]['dx'] == 'mel' else 'other'}" for i in ids
    ]
    files = {f"masks/{i}_segmentation.png": masks[f"{i}_segmentation"] for i in ids}
    folder = write(
        space.new(), files | {"labels.csv": "\n".join(["image_id,lesion_id,dx", *lines])}
    )
    return {"masks": folder / "masks", "labels": folder / "labels.csv"}


def reviews(run, truth):
    return {
        "evaluate": {"run": run, **truth},
        "audit": {"run": run, "labels": truth["labels"]},
        "report": {"run": run, **truth},
        "export": {"run": run, "dest": NEW},
    }


def all_commands(space):
    photos, truth = space.small(200), truth_of(space, space.small(200))
    features = space.skinray("extract-features", photos)[0]
    network = {"input": photos, "model": NEW, "epochs": 1, "samples_per_epoch": 64}
    some = enumerate(islice(space.photos.values(), 16))
    named = {
        f"complete_mednode_dataset/{('melanoma', 'naevus')[n % 2]}/{n}.jpg": c for n, c in some
    }
    return {
        "demo": {"run": NEW},
        "score": {"input": photos, "run": NEW},
        "extract_features": {"input": photos, "run": NEW},
        **reviews(space.skinray("score", photos)[0], truth),
        "train_segmenter": network | {"masks": truth["masks"]},
        "train_detector": network | truth,
        "train_joint": network | truth,
        "train_classifier": {"run": features, "model": NEW, "labels": truth["labels"]},
        "reproduce": {"data": write(space.new(), named), "out": NEW, "paper": 1},
    }


def run(space, interface, name, settings, cluster=None):
    values = {key: space.new() if value is NEW else value for key, value in settings.items()}
    values = {key: str(v) if isinstance(v, Path) else v for key, v in values.items()}
    config = write(space.new(), {"c.yaml": yaml.dump(values)}) / "c.yaml"
    words = name.replace("train_", "train ").replace("_", "-").split()
    command = [SKINRAY, *words, "--config", config]
    if interface == "Python":
        command = [sys.executable, "-c", f"import skinray; skinray.{name}(config='{config}')"]
    if cluster:
        command = [BIN / "ray", "job", "submit", "--address", cluster.jobs_address, "--", *command]
    return measure(command, cluster=cluster)


def through_each_interface(space):
    """200 photos, and one short epoch; `reproduce` has 16 photos and `demo` 12."""
    commands = all_commands(space)
    for interface in ("command line", "Python"):
        for name, settings in commands.items():
            show(f"{name}, {interface}", run(space, interface, name, settings))
    many = {"input": space.small(10_000), "run": space.new()}
    with patch.dict(os.environ, SKINRAY_CACHE=str(cache_folder())), ray_cluster(2, True) as cluster:
        for name, settings in commands.items():
            show(f"{name}, job", run(space, "job", name, settings, cluster))
        show("score, job, 10,000", run(space, "job", "score", many, cluster), 10_000)
    for name, settings in reviews(many["run"], truth_of(space, many["input"])).items():
        show(f"{name}, command line, 10,000", run(space, "command line", name, settings))
