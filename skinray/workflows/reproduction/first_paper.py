"""Tables 3, 6 and 8 to 11 of the first paper."""

from collections.abc import Iterator

from skinray.reporting.tables import Table
from skinray.workflows.reproduction.bench import Bench, Result
from skinray.workflows.reproduction.data_sets import DataSet

_MASK_FIGURES = ("global_accuracy", "mean_accuracy", "mean_iou", "weighted_iou", "boundary_f1")
_CLASS_FIGURES = ("photos", "accuracy", "precision", "recall", "f1")
_MASK_SETS = ("ISIC 2016", "ISIC 2017", "ISIC 2018", "PH2")
_TABLE_OF = {"MED-NODE": 8, "PH2": 9, "HAM10000": 10, "ISIC 2019": 11}


def tables(bench: Bench, found: dict[str, DataSet]) -> Iterator[Table]:
    masks = [
        _mask_row(bench, found[name]) for name in _MASK_SETS if name in found and found[name].masks
    ]
    yield Table("paper1-table6", "DeepLabv3+ masks", masks)
    counts, runs = [], {}  # runs by photos, since two sets of labels may share them
    for name, number in _TABLE_OF.items():
        for data in (d for d in found.values() if d.name.startswith(name) and d.labels):
            if data.photos not in runs:
                runs[data.photos] = _features(bench, data)
            rows = []
            for protocol, run in runs[data.photos].items():
                result = bench.train(data, run, protocol, selection="paper", protocol=protocol)
                about = {"protocol": "LEAKY" if result["leaky"] else "honest"}
                rows += [about | row for row in _class_rows(result)]
                by_fold = result["cross_validation"]["features"]
                counts.append(
                    {"data set": data.name, **about, "photos": result["photos"]}
                    | {"selected": result["features"], "in the folds": " ".join(map(str, by_fold))}
                )
            yield Table(f"paper1-table{number}", f"Diagnoses, {data.name}, five folds", rows)
    yield Table("paper1-table3", "Features selected, of 1,000", counts)


def _mask_row(bench: Bench, data: DataSet) -> Result:
    run = bench.score(data, "deeplab", model="deeplab-densenet")
    result = bench.evaluate(data, run, masks=True, labels=False)
    trained = result.get("seen_in_training", {}).get("segmenter", {}).get("leads")
    name = data.name + " (trained on)" * bool(trained)
    figures = {figure: result[figure] for figure in (*_MASK_FIGURES, "jaccard")}
    return {"data set": name, "photos": result["masks"], **figures}


def _features(bench: Bench, data: DataSet) -> dict[str, str]:
    """A run for each protocol. A large set has views only of a sample."""
    sample = bench.sample(data, bench.settings.leaky_sample)
    views = bench.extract(sample, "views", views=True)
    return {"honest": views if sample is data else bench.extract(data, "features"), "paper": views}


def _class_rows(result: Result) -> Iterator[Result]:
    for preset, sets in result["cross_validation"]["comparison"].items():
        overall = {
            "overall accuracy": sets["selected"]["accuracy"],
            "balanced accuracy": sets["selected"]["balanced_accuracy"],
            "with all features": sets["all"]["balanced_accuracy"],
            "with random features": sets["random"]["balanced_accuracy"],
        }
        for name, own in sets["selected"]["per_class"].items():
            figures = {figure: own[figure] for figure in _CLASS_FIGURES}
            yield {"classifier": preset, "class": name, **figures, **overall}
