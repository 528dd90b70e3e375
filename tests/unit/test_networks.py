import copy
import json
import shutil
from collections import Counter

import cv2
import numpy as np
import pytest
import safetensors.numpy
import torch

from skinray.errors import UsageError
from skinray.imaging.masks import mask_png
from skinray.models.folder import SEGMENTER_FILE, check_free, find_model
from skinray.models.seen import NOTHING_SEEN, remember, was_seen
from skinray.networks.cpu_layers import speed_up_layers
from skinray.networks.cpu_runtime import CpuRuntime
from skinray.networks.modules import build_network, inherit, load_network
from skinray.networks.pretrained import pretrained_options
from skinray.networks.specs import JointSpec
from skinray.networks.torch_runtime import TorchRuntime
from skinray.settings.base import CommandSettings
from skinray.storage.store import Store
from skinray.training.augment import augment
from skinray.training.examples import example_table
from skinray.training.feed import Batches, feed
from skinray.training.lesions import LesionTask
from skinray.training.loop import Schedule, train
from skinray.training.losses import disagreement, teacher_loss
from skinray.training.pack import Pack, PackWriter
from skinray.workflows.fine_tuning import blended, inheritance
from tests.support.files import lesion, mask, photo, write
from tests.support.models import ONE_WORKER, TINY, packed, schedule, tiny_task


@pytest.mark.parametrize(("stride", "dilation"), [(2, 1), (1, 2), (1, 3)])
@pytest.mark.parametrize("size", [(9, 12), (8, 7)])
def test_fast_depthwise_layers_give_the_same_values_and_gradients(stride, dilation, size):
    plain = torch.nn.Conv2d(4, 4, 3, stride, dilation, dilation, groups=4, bias=False).double()
    fast = speed_up_layers(copy.deepcopy(plain))
    assert type(fast) is not type(plain)
    x = torch.randn(2, 4, *size, dtype=torch.double, requires_grad=True)
    ours, theirs = (
        (layer(x), *torch.autograd.grad(layer(x).sin().sum(), [x, layer.weight]))
        for layer in (fast, plain)
    )
    torch.testing.assert_close(ours, theirs)


def test_the_fast_relu6_gives_the_same_values_and_gradients():
    x = torch.linspace(-300, 300, 6001).bfloat16().requires_grad_()
    fast = speed_up_layers(torch.nn.ReLU6(inplace=True))
    ours, theirs = (
        (layer(x * 1), *torch.autograd.grad(layer(x * 1).sum(), x))
        for layer in (fast, torch.nn.ReLU6())
    )
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_batch_in_parts_has_the_gradients_of_the_whole():
    class Line:
        sampling_weights, validation_size = np.ones(50), 1

        def build(self):
            return torch.nn.Linear(3, 1)

        def settle(self, device):
            pass

        def sample(self, index, rng):
            return [(rng.random(3, np.float32), np.float32([index]))]

        def loss(self, outputs, pixels, targets):
            return ((outputs.float() - targets) ** 2).mean()

        def score(self, indices, predict):
            return {"figure": np.ones(1)}

        def figures(self, scored):
            return {"figure": 1.0}

    plans = (Schedule(1, 3, 14, "sgd", 0.01, 0, 0, subdivisions=parts) for parts in (1, 4))
    whole, parted = (next(train(Line(), plan, ONE_WORKER, None))["network"] for plan in plans)
    torch.testing.assert_close(whole, parted, rtol=0.02, atol=0)


def test_batches_are_the_same_for_any_number_of_cores(tmp_path):
    task = tiny_task(tmp_path)
    batches = Batches(task.sample, np.cumsum(task.sampling_weights), 0, range(4))
    alone, helped = (list(feed(batches, range(3, 9), ONE_WORKER.device, n)) for n in (1, 2))
    assert len(alone) == 6 and not torch.equal(alone[0][0], alone[1][0])
    torch.testing.assert_close(alone, helped, rtol=0, atol=0)


def test_resumed_training_ends_as_unbroken_training_does(tmp_path):
    task, plan = tiny_task(tmp_path), schedule(2, 3)
    first, last = (copy.deepcopy(state) for state in train(task, plan, ONE_WORKER, None))
    (resumed,) = train(task, plan, ONE_WORKER, first)
    assert resumed["history"] == last["history"]
    torch.testing.assert_close(resumed["network"], last["network"], rtol=0, atol=0)


def test_a_frozen_front_keeps_its_weights_and_statistics(tmp_path):
    spec = JointSpec(**TINY, atrous_rates=(2, 3, 4), classes=("a", "b"))
    pack, examples = packed(tmp_path, {n: (photo(n), mask(n), "ab"[n % 2]) for n in range(6)})
    table = example_table([examples], [1], spec.classes)
    task = LesionTask(spec, False, pack, table, table, freeze_stride=4, consistency=1)
    torch.manual_seed(0)
    before = task.build().state_dict()
    after = next(train(task, schedule(1, 2), ONE_WORKER, None))["network"]
    kept = [name for name in before if torch.equal(before[name], after[name])]
    front = ("normalise", "model.conv_stem", "model.bn1", "model.blocks.0", "model.blocks.1")
    assert kept == [name for name in before if name.removeprefix("encoder.").startswith(front)]


def test_a_mixed_sample_holds_both_photos_truths_in_the_same_shares(tmp_path):
    """The first photo is all lesion and the second has none, so the mask shows the shares."""
    spec = JointSpec(**TINY, atrous_rates=(2, 3, 4), classes=("a", "b"))
    full, empty = (mask_png(np.full((96, 128), value)) for value in (True, False))
    files = {0: (photo(0), full, "a"), 1: (photo(1), empty, "b"), 2: (photo(2), b"", "b")}
    pack, examples = packed(tmp_path, files)
    table = example_table([examples], [1], spec.classes)
    task = LesionTask(spec, False, pack, table, table, consistency=1, mixup=0.5)
    kinds = Counter()
    for seed in range(100):
        first, second = task.sample(0, np.random.default_rng(seed))
        _, outline, labels, (has_mask, has_label) = first
        assert labels.tolist() == second[2].tolist() and labels.sum() == pytest.approx(1)
        assert outline[24, 32] == pytest.approx(255 * labels[0], abs=1)
        assert has_label
        kinds[bool(labels[1]), bool(has_mask)] += 1
    assert set(kinds) == {(False, True), (True, True), (True, False)}
    assert 55 < kinds[False, True] < 85  # half are left alone, and some meet themselves


def test_an_epoch_is_judged_by_its_ranking_and_not_by_its_boldness(tmp_path):
    spec = JointSpec(**TINY, atrous_rates=(2, 3, 4), classes=("a", "b"))
    pack, examples = packed(tmp_path, {n: (photo(n), b"", c) for n, c in enumerate([*"aabb", ""])})
    table = example_table([examples], [1], spec.classes)
    task = LesionTask(spec, False, pack, table, table)
    for of_a, area in (([0.54, 0.53, 0.52, 0.51, 0], 1), ([0.99, 0.9, 0.95, 0.01, 0], 0.75)):
        scored = {"jaccard": np.zeros(5), "chances": np.column_stack([of_a, 1 - np.array(of_a)])}
        assert task.figures(scored) == {"mean_auc": area}


def test_fine_tuning_keeps_what_the_parent_knows_of_a_class(store):
    parent = find_model(store, "joint")
    spec = parent.spec.network.model_copy(update={"classes": ("melanoma", "nevus", "wart")})
    child = build_network(spec)
    inherit(child, *inheritance(parent, spec))
    pixels = torch.tensor(cv2.resize(lesion()[0], (spec.width, spec.height)))[None]
    old = load_network(parent.spec.network, parent.weights("network"))(pixels)[2][0]
    torch.testing.assert_close(
        child.eval()(pixels)[2][0], torch.stack([old[4], old[5], old.mean()])
    )


def test_the_losses_on_views_and_teachers_have_the_values_worked_out_by_hand():
    logits = torch.tensor([[0.5, 0.5], [0.8, 0.2], [0.9, 0.1], [0.9, 0.1]]).log()
    apart = 0.3 * np.log(4) / 2
    assert disagreement(logits).tolist() == pytest.approx([apart, apart, 0, 0])
    # Softened by 2, the teacher's 0.8 and 0.2 become 2/3 and 1/3.
    expected = 4 * (2 / 3 * np.log(4 / 3) + 1 / 3 * np.log(2 / 3))
    assert teacher_loss(logits[:1], logits[1:2], torch.ones(2)).item() == pytest.approx(
        expected, 1e-4
    )


def test_a_blend_moves_only_the_inherited_weights_back():
    new, old = (
        safetensors.numpy.save(
            {"a": np.full(2, n, "f"), "head": np.full(n, n, "f"), "count": np.array([n])}
        )
        for n in (8, 4)
    )
    mixed = safetensors.numpy.load(blended(new, old, ("head",), 0.25))
    assert {k: v.tolist() for k, v in mixed.items()} == {"a": [7, 7], "head": [8] * 8, "count": [8]}


@pytest.mark.parametrize("on_s3", [False, True])
def test_a_pack_gives_back_each_photo_and_mask(tmp_path, request, monkeypatch, on_s3):
    monkeypatch.setattr("skinray.training.pack._FILE_BYTES", 1000)
    url = request.getfixturevalue("bucket").url if on_s3 else str(tmp_path)
    writer, rng = PackWriter(Store.of(CommandSettings()).at(url)), np.random.default_rng(0)
    pairs = [(rng.bytes(rng.integers(1, 700)), rng.bytes(n % 3 * 40)) for n in range(20)]
    places = [writer.add(*pair) for pair in pairs]
    writer.flush()
    assert places[-1].file > 3 and list(map(Pack(writer.folder).read, places)) == pairs


@pytest.mark.parametrize("seed", range(20))
def test_augmentation_moves_photo_and_mask_together(seed):
    truth = lesion(seed)[1] * np.uint8(255)
    pixels, mask = augment(np.dstack([truth] * 3), truth, 64, 48, np.random.default_rng(seed))
    assert np.mean((pixels[..., 0] > 110) == (mask > 127)) > 0.96


def test_both_runtimes_agree(store, tiny_model):
    model = find_model(store, str(tiny_model))
    network = (model.spec.segmenter, model.files[SEGMENTER_FILE])
    pixels = np.stack([lesion(seed)[0][::2, ::2] for seed in range(3)])
    (expected,) = TorchRuntime(*network, gpu=False, precision="float32")(pixels)
    assert CpuRuntime(*network)(pixels)[0] == pytest.approx(expected, abs=1e-3)


def test_a_damaged_or_later_model_is_refused(store, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / SEGMENTER_FILE).write_bytes(b"cut")
    with pytest.raises(UsageError, match="damaged"):
        find_model(store, str(folder))
    (folder / "model.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UsageError, match="Upgrade"):
        find_model(store, str(folder))


def test_a_model_knows_photos_by_content_or_isic_id_and_not_by_name():
    record = remember(NOTHING_SEEN, "part", ["a/ISIC_0000001.jpg", "1.jpg"], ["aa" * 32, "bb" * 32])
    paths, hashes = (
        ["isic_0000001_small.png", "copy.jpg", "1.jpg"],
        ["cc" * 32, "bb" * 32, "dd" * 32],
    )
    assert was_seen(record, "part", paths, hashes).tolist() == [True, True, False]


def test_a_mistyped_backbone_names_the_nearest():
    with pytest.raises(UsageError, match=r"Did you mean densenet201\.tv_in1k"):
        pretrained_options("densnet201.tv_in1k")


@pytest.mark.parametrize("name", ["notes.txt", "checkpoints/mine.pt", SEGMENTER_FILE])
def test_training_refuses_a_folder_with_the_users_files(store, tmp_path, name):
    with pytest.raises(UsageError, match="holds other files"):
        check_free(store.at(str(write(tmp_path, {name: "mine"}))))
