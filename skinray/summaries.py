"""A command's result, in words for a person."""

from collections.abc import Iterator, Sequence
from typing import Any

from skinray.errors import some_of

Result = dict[str, Any]

_MASK_FIGURES = (
    *("jaccard", "dice", "thresholded_jaccard", "pixel_accuracy", "pixel_sensitivity"),
    *("pixel_specificity", "global_accuracy", "mean_accuracy", "mean_iou", "weighted_iou"),
    "boundary_f1",
)
_DIAGNOSIS_FIGURES = (
    "balanced_accuracy",
    "accuracy",
    "melanoma_auc",
    "melanoma_sensitivity",
    "melanoma_specificity",
    "threshold_sensitivity",
    "threshold_specificity",
    "calibration_error",
    "coverage",
)
_BOX_FIGURES = ("box_iou", "located", "average_precision")
_STRATUM_FIGURES = ("jaccard", "box_iou", "balanced_accuracy", "melanoma_auc")
_EXAMPLES = 5
_LEAKY = "LEAKY: views of one photo lie in several folds, so these figures are far too good"


def describe(command: str, result: Result) -> str:
    lines = {
        "evaluate": _evaluation,
        "audit": _audit,
        "report": _report,
        "export": _export,
        "reproduce": _reproduction,
        "train_classifier": _classifier,
        **dict.fromkeys(("train_segmenter", "train_detector", "train_joint"), _network),
    }
    return "\n".join(lines.get(command, _archive_pass)(result))


def _archive_pass(result: Result) -> Iterator[str]:
    yield "{images} images, {errors} errors, {skipped} other files skipped".format(**result)
    yield "Scored {scored} on {device} in {seconds:.1f} s: {images_per_second:.1f} images/s".format(
        **result
    )
    if result["withheld"]:
        yield f"No label for {result['withheld']} of them: they are unlike the training photos"
    if result["vanished"]:
        yield f"{result['vanished']} rows are of files that have vanished; --prune removes them"
    if result["pruned"]:
        yield f"{result['pruned']} rows of vanished files were removed"
    yield f"Wrote {result['run']}"
    if "report" in result:
        yield f"The sample images are in {result['photos']}. Open {result['report']}"


def _audit(result: Result) -> Iterator[str]:
    yield f"{result['photos']} photos"
    findings = {
        "duplicates": "groups of duplicates",
        "exact": "groups with the very same bytes",
        "conflicts": "groups of duplicates whose labels conflict",
        "straddling": "patients, lesions or groups of duplicates in several parts of the split",
        "doubtful_labels": "labels in doubt, worst first",
    }
    for name in filter(result.__contains__, findings):
        yield f"{len(result[name])} {findings[name]}"
        for finding in result[name][:_EXAMPLES]:
            if name == "doubtful_labels":
                yield "  {path}: {label}, but looks like {suggested}".format(**finding)
            elif isinstance(finding, dict):
                yield "  " + some_of(f"{path} ({value})" for path, value in finding.items())
            else:
                yield "  " + some_of(finding)
    yield f"Wrote all of them: {result['audit']}"


def _report(result: Result) -> Iterator[str]:
    yield "Wrote {report}, which shows {shown} of {photos} photos".format(**result)


def _export(result: Result) -> Iterator[str]:
    counts = (f"{result[name]} {name}" for name in ("rows", "masks") if name in result)
    yield f"Wrote {result['dest']}: {' and '.join(counts)}"


def _reproduction(result: Result) -> Iterator[str]:
    yield f"Found {', '.join(result['data_sets'])}"
    yield f"Wrote {len(result['tables'])} tables: {result['out']}/tables.md"


def _network(result: Result) -> Iterator[str]:
    yield "Trained on {training} photos, validated on {validation}".format(**result["photos"])
    blend = f", blended {result['blend']} of the way back" if "blend" in result else ""
    yield f"Kept epoch {result['best_epoch']}{blend}. On the validation photos, which chose it:"
    yield from _figures(result, ("jaccard", "box_iou"))
    if "validation" in result:
        yield from _diagnoses(result["validation"])
    yield f"Wrote {result['model']}"


def _classifier(result: Result) -> Iterator[str]:
    folds = result["cross_validation"]
    grouping = ", ".join(result["grouped_by"]) or "nothing but equal bytes"
    grouping = "not grouped" if result["leaky"] else f"grouped by {grouping}"
    yield from [_LEAKY] * result["leaky"]
    yield f"{len(folds['choices'])} folds of {result['photos']} photos, {grouping}"
    yield from _diagnoses(folds)
    yield from _strata(folds)
    yield "\nBalanced accuracy / accuracy, by the features given"
    yield from _table(
        {
            preset: {
                name: "{balanced_accuracy:.3f} / {accuracy:.3f}".format(**f)
                for name, f in row.items()
            }
            for preset, row in folds["comparison"].items()
        }
    )
    if "test" in result:
        yield "\nThe test part"
        yield from _diagnoses(result["test"])
        yield from _strata(result["test"])
    yield "\nWrote {model}: {classifier} on {features} features".format(**result)


def _evaluation(result: Result) -> Iterator[str]:
    if "masks" in result:
        yield f"Masks of {result['masks']} photos"
        yield from _figures(result, _MASK_FIGURES)
    if "boxes" in result:
        yield f"Boxes of {result['boxes']} photos"
        yield from _figures(result, _BOX_FIGURES)
    if "diagnoses" in result:
        yield f"Diagnoses of {result['diagnoses']} photos"
        yield from _diagnoses(result)
    yield from _strata(result)
    if not result["grouped_by"]:
        yield "No patient or lesion ids were given, so the intervals take the photos as unrelated"
    for part, seen in result.get("seen_in_training", {}).items():
        count = seen["photos"]
        if seen["leads"]:
            yield f"All {count} photos trained the {part}, so these figures are too good"
        else:
            yield f"Left out: {count} photos that trained the {part}"
            yield from _figures(seen, _STRATUM_FIGURES)


def _diagnoses(result: Result) -> Iterator[str]:
    yield from _figures(result, _DIAGNOSIS_FIGURES)
    yield from _table(result["per_class"])


def _strata(result: Result) -> Iterator[str]:
    for column, strata in result.get("by", {}).items():
        yield f"By {column}"
        names = [name for name in _STRATUM_FIGURES if result.get(name) is not None]
        yield from _table(
            {
                value: {"photos": max(own.get("masks", 0), own.get("diagnoses", 0))}
                | {name.replace("_", " "): _with_interval(own, name) for name in names}
                for value, own in strata.items()
            }
        )


def _figures(result: Result, names: Sequence[str]) -> Iterator[str]:
    for name in (name for name in names if result.get(name) is not None):
        yield f"  {name.replace('_', ' '):<23}{_with_interval(result, name)}"


def _with_interval(result: Result, name: str) -> str | None:
    interval = result.get("intervals", {}).get(name)
    span = " (95%: {:.3f} to {:.3f})".format(*interval) if interval else ""
    return None if result.get(name) is None else f"{result[name]:.3f}{span}"


def _table(rows: dict[str, Result]) -> Iterator[str]:
    def text(cell: object) -> str:
        return f"{cell:.3f}" if isinstance(cell, float) else "-" if cell is None else str(cell)

    cells = [["", *next(iter(rows.values()))]]
    cells += [[name, *map(text, row.values())] for name, row in rows.items()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *values in cells:
        yield f"  {name:<{widths[0]}}" + "".join(
            map(str.rjust, values, (w + 2 for w in widths[1:]))
        )
