import ast

import pytest

import skinray
from skinray.api import COMMANDS
from skinray.errors import UsageError
from skinray.settings.scoring import ScoreSettings
from skinray.settings.training import TrainSegmenterSettings
from tests.support.files import write
from tests.support.processes import CHECKOUT, command

ROOMS = (
    "cli summaries api workflows distributed reporting auditing training models networks selection "
    "classifiers storage metrics imaging settings environment threads errors"
).split()


def test_arguments_win_over_the_config_file(tmp_path):
    write(
        tmp_path, {"c.yaml": "input: a\nrun: b\nSave-Masks: yes\nworkers: 3\ndevice: CPU\nprune:\n"}
    )
    settings = ScoreSettings.load(tmp_path / "c.yaml", run=tmp_path, workers="2", save_masks=None)
    assert (settings.input, settings.run) == ("a", str(tmp_path))
    assert (settings.workers, settings.save_masks, settings.device) == (2, True, "cpu")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("epoch: 3", "Did you mean epochs"),
        ("extra_data: [{input: a, mask: b}]", "Did you mean masks"),
        ("epochs: 3\nepochs: 4", "epochs twice"),
        ("epochs: -1", "epochs cannot be -1"),
        ("epochs: [", "not valid YAML"),
        ("- epochs", "setting: value"),
    ],
)
def test_a_wrong_config_names_the_fix(tmp_path, text, said):
    with pytest.raises(UsageError, match=said):
        config = write(tmp_path, {"c.yaml": text}) / "c.yaml"
        TrainSegmenterSettings.load(config, input="a", model="b", masks="c")


@pytest.mark.parametrize("config", sorted(CHECKOUT.glob("configs/*/*.yaml")), ids=str)
def test_the_configs_load(config):
    names = {"features": "extract_features", "compact": "train_detector"}
    kind = "joint" if config.parent.name == "joint" else config.stem
    settings = COMMANDS[names.get(kind, f"train_{kind}")]
    needed = {name: "x" for name, field in settings.model_fields.items() if field.is_required()}
    assert settings.load(config, **needed).model_fields_set > set(needed)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "--help"),
        (["score", "photos"], "run is missing"),
        (["score", "a", "--save-mask", "b"], "Did you mean --save-masks"),
        (["score", "a.jpg", "b.jpg", "run"], "quotes round a glob"),
        (["score", "nowhere", "run"], "does not exist"),
        (["score", "a", "run", "--model", "deeplab"], "deeplab-densenet"),
        (["score", "gs://a", "run"], "s3://"),
        (["extract-features", "a", "run", "--precision=int8", "--device=gpu"], "CPUs only"),
        (["evaluate", "nowhere", "--labels", "t.csv"], "is no run"),
    ],
)
def test_a_mistake_is_one_line_and_exit_2(tmp_path, arguments, said):
    done = command(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert said in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("train", "options", "said"),
    [
        (skinray.train_joint, {"from_": "joint", "freeze_stride": 3}, "one of 2, 4, 8"),
        (skinray.train_joint, {"from_": "fuzzy-yolo", "blend": 0.5}, "a joint network"),
        (skinray.train_segmenter, {"masks": "b", "encoder": "resnet1"}, "Did you mean"),
    ],
)
def test_a_wrong_network_is_refused_before_anything_is_written(tmp_path, train, options, said):
    with pytest.raises(UsageError, match=said) as refusal:
        train("a", tmp_path / "model", **options)
    assert "\n" not in str(refusal.value) and not list(tmp_path.iterdir())


def test_imports_point_down_and_only_one_room_knows_ray():
    for file in (CHECKOUT / "skinray").rglob("*.py"):
        room = file.relative_to(CHECKOUT / "skinray").parts[0].removesuffix(".py")
        nodes = list(ast.walk(ast.parse(file.read_text())))
        modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
        for package, *inner in (module.split(".") for module in modules):
            assert package != "ray" or room == "distributed", file
            if package == "skinray" and inner and room in ROOMS:
                assert ROOMS.index(inner[0]) >= ROOMS.index(room), (file, inner)
