"""Each command as a function. `options` are the command's flags, with `_` for `-`.

Each returns the figures that the command prints, and raises `SkinrayError` where it would fail.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from skinray.errors import UsageError
from skinray.settings import review, scoring, training
from skinray.settings.base import CommandSettings, PathArgument

if TYPE_CHECKING:
    from skinray.workflows.scorer import Scorer

Path = PathArgument | None
COMMANDS: dict[str, type[CommandSettings]] = {
    "demo": scoring.DemoSettings,
    "score": scoring.ScoreSettings,
    "extract_features": scoring.ExtractFeaturesSettings,
    "train_segmenter": training.TrainSegmenterSettings,
    "train_classifier": training.TrainClassifierSettings,
    "train_detector": training.TrainDetectorSettings,
    "train_joint": training.TrainJointSettings,
    "evaluate": review.EvaluateSettings,
    "audit": review.AuditSettings,
    "report": review.ReportSettings,
    "export": review.ExportSettings,
    "reproduce": review.ReproduceSettings,
}


def demo(run: Path = None, **options: Any) -> dict[str, Any]:
    """Draw synthetic sample images, score them with the default model, and write a report."""
    return call("demo", run=run, **options)


def score(
    input: Path = None,
    run: Path = None,
    *,
    model: Path = None,
    save_masks: bool | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Give each photo a mask, features and a diagnosis."""
    return call("score", input=input, run=run, model=model, save_masks=save_masks, **options)


def extract_features(
    input: Path = None,
    run: Path = None,
    *,
    segmenter: Path = None,
    backbone: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Give each photo a mask and features, with no diagnosis."""
    return call(
        "extract_features", input=input, run=run, segmenter=segmenter, backbone=backbone, **options
    )


def train_segmenter(
    input: Path = None, model: Path = None, *, masks: Path = None, **options: Any
) -> dict[str, Any]:
    """Train DeepLabv3+ on photos and their masks."""
    return call("train_segmenter", input=input, model=model, masks=masks, **options)


def train_classifier(
    run: Path = None, model: Path = None, *, labels: Path = None, **options: Any
) -> dict[str, Any]:
    """Select from a run's features, and train and cross-validate classifiers on them."""
    return call("train_classifier", run=run, model=model, labels=labels, **options)


def train_detector(
    input: Path = None,
    model: Path = None,
    *,
    masks: Path = None,
    labels: Path = None,
    **options: Any,
) -> dict[str, Any]:
    """Train the modified YOLOv3 on photos, their masks and their labels."""
    return call("train_detector", input=input, model=model, masks=masks, labels=labels, **options)


def train_joint(
    input: Path = None,
    model: Path = None,
    *,
    masks: Path = None,
    labels: Path = None,
    from_: Path = None,
    **options: Any,
) -> dict[str, Any]:
    """Train one network for mask and diagnosis, on photos that have a mask, a label or both."""
    return call(
        "train_joint", input=input, model=model, masks=masks, labels=labels, from_=from_, **options
    )


def evaluate(
    run: Path = None, *, labels: Path = None, masks: Path = None, **options: Any
) -> dict[str, Any]:
    """Measure a run's diagnoses and masks against the truth."""
    return call("evaluate", run=run, labels=labels, masks=masks, **options)


def audit(run: Path = None, *, labels: Path = None, **options: Any) -> dict[str, Any]:
    """Find a run's duplicates, leaks and doubtful labels."""
    return call("audit", run=run, labels=labels, **options)


def report(
    run: Path = None, *, labels: Path = None, masks: Path = None, **options: Any
) -> dict[str, Any]:
    """Write RUN/report.html, one page that opens offline."""
    return call("report", run=run, labels=labels, masks=masks, **options)


def export(run: Path = None, dest: Path = None, **options: Any) -> dict[str, Any]:
    """Write a run as a spreadsheet, or as an ISIC challenge submission."""
    return call("export", run=run, dest=dest, **options)


def reproduce(data: Path = None, out: Path = None, **options: Any) -> dict[str, Any]:
    """Redo the papers' tables, for the data sets found in a folder."""
    return call("reproduce", data=data, out=out, **options)


def load(model: Path = None, *, config: Path = None, **options: Any) -> "Scorer":
    """Keep a model loaded on the CPU, to score single files or arrays with no Ray."""
    from skinray.workflows.scorer import Scorer

    # As `score`'s, so that a setting of a run is not taken for a misspelling.
    unused = {"input": "-", "run": "-"}
    settings = scoring.ScoreSettings.load(config, model=model, **options | unused)
    if of_a_run := settings.model_fields_set - {*scoring.ScorerSettings.model_fields, *unused}:
        raise UsageError(f"a loaded model uses the CPU and makes no run. Leave out {min(of_a_run)}")
    return Scorer(settings)


def call(command: str, config: Path = None, **given: Any) -> dict[str, Any]:
    checked = COMMANDS[command].load(config, **given)
    # Late, so that no command waits for the libraries of another.
    workflow = import_module(f"skinray.workflows.{command}")
    try:
        return workflow.run(checked)
    except PermissionError as error:
        raise UsageError(
            f"access to {error.filename} was refused ({error.strerror}). Check your rights to it"
        ) from None
