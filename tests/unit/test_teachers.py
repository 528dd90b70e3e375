import numpy as np
import pytest
import torch

from skinray.errors import UsageError
from skinray.networks.modules import build_network, load_network, weights_of
from skinray.networks.specs import JointSpec
from skinray.settings.training import TrainJointSettings
from skinray.training.examples import example_table
from skinray.training.lesions import LesionTask
from skinray.training.loop import train
from skinray.workflows.teachers import find_teachers, teaching_networks
from tests.support.files import mask, photo
from tests.support.models import ONE_WORKER, TINY, packed, schedule

SPEC = JointSpec(**TINY, atrous_rates=(2, 3, 4), classes=("a", "b"))


def settings(**options):
    return TrainJointSettings(input="photos", model="model", labels="folders", **options)


def always_saying(logits):
    teacher = build_network(SPEC)
    teacher.to_scores.weight.data.zero_()
    teacher.to_scores.bias.data = torch.tensor(logits)
    return SPEC, weights_of(teacher)


def test_photos_without_a_label_are_taught_the_teachers_mean_logits(tmp_path):
    files = {n: (photo(n), mask(n), {0: "a", 1: "b"}.get(n, "")) for n in range(40)}
    pack, examples = packed(tmp_path, files)
    table = example_table([examples], [1], SPEC.classes)
    teachers = always_saying([1.0, 0.0]), always_saying([0.0, 5.0])
    task = LesionTask(SPEC, False, pack, table, table.slice(0, 2), teachers=teachers)
    *_, state = train(task, schedule(1, 40), ONE_WORKER, None)
    pixels = task.sample(9, np.random.default_rng(0))[0][0]
    first, second = load_network(SPEC, state["best"])(torch.tensor(pixels)[None])[2][0]
    assert (second - first).item() == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"teachers": "joint, fuzzy-yolo"}, "fuzzy-yolo cannot teach"),
        ({"teachers": "deeplab-densenet"}, "deeplab-densenet cannot teach"),
        ({"teachers": ["joint"], "width": 320}, "joint has width 256"),
        ({"teachers": "joint", "remove_hair": True}, "joint has remove_hair False"),
    ],
)
def test_a_teacher_must_be_made_for_the_same_views(options, cause):
    with pytest.raises(UsageError, match=cause):
        find_teachers(settings(**options))


def test_a_teacher_must_know_the_same_classes():
    with pytest.raises(UsageError, match=r"joint knows akiec, .* the labels have a, b"):
        teaching_networks(find_teachers(settings(teachers="joint")), SPEC.classes)
