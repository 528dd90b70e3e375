import csv
import io
import os
import shutil
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from skinray.errors import UsageError
from skinray.settings.base import CommandSettings
from skinray.storage.location import LocalPath
from skinray.storage.mask_files import mask_name
from skinray.storage.results import Results, read_results
from skinray.storage.run_folder import RunFolder, state_of
from skinray.storage.schema import result_schema
from skinray.storage.store import Store
from skinray.storage.tables import csv_bytes


def table(stamps):
    rows = [{"path": path, "source_stamp": stamp} for path, stamp in stamps.items()]
    return pa.Table.from_pylist(rows, result_schema(["mel"]))


def stored(folder):
    found = read_results(folder, ["path", "source_stamp"])
    return [tuple(row.values()) for row in found.to_pylist()] if found else []


def test_rows_stay_unique_when_any_write_is_the_last(tmp_path, monkeypatch):
    rng, folder, replace = np.random.default_rng(0), LocalPath(str(tmp_path)), os.replace

    def unlucky(*paths):
        if rng.random() < 0.2:
            raise KeyboardInterrupt
        replace(*paths)

    monkeypatch.setattr(os, "replace", unlucky)
    for step in range(60):
        before, results = dict(stored(folder)), Results(folder)
        paths = [f"p{n}" for n in rng.choice(30, 6, replace=False)]
        wanted = before | dict.fromkeys(paths, str(step))
        try:
            if step % 4:
                results.commit(table(dict.fromkeys(paths, str(step))))
            else:
                wanted = {path: stamp for path, stamp in before.items() if path not in paths}
                results.remove(set(paths) & set(before))
            assert stored(folder) == sorted(wanted.items())
        except KeyboardInterrupt:
            after = stored(folder)
            assert len(after) == len(dict(after))
            assert all(
                dict(after).get(p) in (before.get(p), wanted.get(p)) for p in before | wanted
            )


def test_the_state_follows_the_rows_and_not_their_size_or_place(tmp_path):
    run, states = RunFolder(LocalPath(str(tmp_path / "run"))), set()
    for day in (1, 2):
        row = {"path": "a", "scored_at": datetime(2020, 1, day, tzinfo=UTC)}
        Results(run.results).commit(pa.Table.from_pylist([row], result_schema(())))
        states.add(state := state_of(run.read(["path", "scored_at"])))
    copy = RunFolder(LocalPath(str(shutil.copytree(tmp_path / "run", tmp_path / "copy"))))
    assert len(states) == 2 and state_of(copy.read(["path", "scored_at"])) == state


def test_of_two_writers_in_a_bucket_the_slower_stops(bucket):
    folder = Store.of(CommandSettings()).at(f"{bucket.url}/run/results")
    first, second = Results(folder), Results(folder)
    first.commit(table({"a": "1"}))
    with pytest.raises(UsageError, match="another job"):
        second.commit(table({"a": "2"}))
    assert stored(folder) == [("a", "1")]


def test_no_name_places_a_mask_outside_or_on_another(tmp_path):
    rng = np.random.default_rng(0)
    pieces = ["..", ".", "", "a", "a_segmentation.png", "é" * 125, "\0", "C:"]
    paths = {
        "/".join(pieces[i] for i in rng.integers(8, size=rng.integers(1, 5))) for _ in range(400)
    }
    for path in paths:
        (LocalPath(str(tmp_path / "masks")) / mask_name(path)).write(
            b"x", exclusive=True, durable=False
        )
    assert len([p for p in (tmp_path / "masks").rglob("*") if p.is_file()]) == len(paths)
    assert mask_name("part1.zip/a/b.jpg") == "part1.zip/a/b.jpg_segmentation.png"


def test_names_stay_text_in_a_spreadsheet():
    text = csv_bytes(["path"], [["=1+1"], ['a,"b"'], [-3]]).decode()
    assert list(csv.reader(io.StringIO(text))) == [["path"], ["'=1+1"], ['a,"b"'], ["-3"]]
