import csv

import pytest

import skinray
from skinray import UsageError
from tests.support.files import photo, write, zipped


@pytest.mark.slow
def test_the_leaky_protocol_is_marked_and_finds_copies(tmp_path):
    """The two folders hold the same kinds of lesion, so only a leak can tell them apart."""
    files = {f"set/{('melanoma', 'naevus')[n % 2]}/{n}.jpg": photo(n) for n in range(12)}
    data = write(tmp_path / "data", {"complete_mednode_dataset.zip": zipped(files)})

    tables = skinray.reproduce(data, tmp_path / "out", paper=1)["tables"]

    knn = [row for row in tables["paper1-table8"] if row["classifier"] == "fine-knn"]
    # On so few photos the paper's search keeps two or three features, too few to find every copy.
    whole, selected = (
        {row["protocol"]: row[column] for row in knn}
        for column in ("with all features", "overall accuracy")
    )
    assert whole["LEAKY"] > 0.95 and whole["honest"] < 0.8
    assert selected["LEAKY"] > selected["honest"]
    assert "| LEAKY |" in (tmp_path / "out/tables.md").read_text()
    for protocol, photos in (("honest", 12), ("paper", 96)):
        with open(tmp_path / f"out/models/med-node-{protocol}/training/predictions.csv") as file:
            rows = list(csv.DictReader(file))
        assert len(rows) == photos and ("protocol" in rows[0]) == (protocol == "paper")
    assert skinray.reproduce(data, tmp_path / "out", paper=1)["tables"] == tables


def test_a_folder_without_a_data_set_names_what_is_looked_for(tmp_path):
    with pytest.raises(UsageError, match="HAM10000_images"):
        skinray.reproduce(write(tmp_path / "data", {"a.jpg": photo()}), tmp_path / "out")
