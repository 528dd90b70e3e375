"""A command's result, in words for a person."""

from collections.abc import Iterator, Sequence
from typing import Any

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
    "calibration_error",
    "coverage",
)


def describe(command: str, result: Result) -> str:
    lines = {
        "evaluate": _evaluation,
        "train_segmenter": _segmenter,
        "train_classifier": _classifier,
    }
    return "\n".join(lines.get(command, _archive_pass)(result))


def _archive_pass(result: Result) -> Iterator[str]:
    yield "{images} images, {errors} errors, {skipped} other files skipped".format(**result)
    yield "Scored {scored} on {device} in {seconds:.1f} s: {images_per_second:.1f} images/s".format(
        **result
    )
    if result["vanished"]:
        yield f"{result['vanished']} rows are of files that have vanished; --prune removes them"
    if result["pruned"]:
        yield f"{result['pruned']} rows of vanished files were removed"
    if "photos" in result:
        yield f"The sample images are in {result['photos']}"
    yield f"Wrote {result['run']}"


def _segmenter(result: Result) -> Iterator[str]:
    yield "Trained on {training} photos, validated on {validation}".format(**result["photos"])
    yield "Kept epoch {best_epoch}, with validation Jaccard {jaccard:.3f}".format(**result)
    yield f"Wrote {result['model']}"


def _classifier(result: Result) -> Iterator[str]:
    folds = result["cross_validation"]
    grouping = ", ".join(result["grouped_by"]) or "nothing but equal bytes"
    yield f"{len(folds['choices'])} folds of {result['photos']} photos, grouped by {grouping}"
    yield from _diagnoses(folds)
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
    yield "\nWrote {model}: {classifier} on {features} features".format(**result)


def _evaluation(result: Result) -> Iterator[str]:
    if "masks" in result:
        yield f"Masks of {result['masks']} photos"
        yield from _figures(result, _MASK_FIGURES)
    if "diagnoses" in result:
        yield f"Diagnoses of {result['diagnoses']} photos"
        yield from _diagnoses(result)
    for part, seen in result.get("seen_in_training", {}).items():
        count = seen.get("masks") or seen["diagnoses"]
        if seen["leads"]:
            yield f"All {count} photos trained the {part}, so these figures are too good"
        else:
            yield f"Left out: {count} photos that trained the {part}"
            yield from _figures(seen, ("jaccard", "balanced_accuracy"))


def _diagnoses(result: Result) -> Iterator[str]:
    yield from _figures(result, _DIAGNOSIS_FIGURES)
    yield from _table(result["per_class"])


def _figures(result: Result, names: Sequence[str]) -> Iterator[str]:
    for name in (name for name in names if result.get(name) is not None):
        interval = result["intervals"].get(name)
        span = "  (95%: {:.3f} to {:.3f})".format(*interval) if interval else ""
        yield f"  {name.replace('_', ' '):<20}{result[name]:.3f}{span}"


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
