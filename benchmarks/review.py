"""What the flags withhold, what the audit finds, and what audit and report cost on large runs.

SKINRAY_DATA=... python -m benchmarks.review FOLDER [withheld] [copies] [large]

FOLDER keeps the runs. `large` makes its rows from those of `copies`.
"""

import json
import shutil
import sys
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import skinray
from benchmarks.inputs import COPY_KINDS, copy_of, data, ham10000_parts, ham10000_rows, members
from benchmarks.measure import SKINRAY, measure
from skinray.storage.schema import feature_matrix
from tests.support.files import write
from tests.support.pictures import not_skin

PLANTED, PART_ROWS = 500, 4000


def planted_run(folder):
    if not (folder / "copies").exists():
        photos, rng = members("ham10000/HAM10000_images*.zip"), np.random.default_rng(2)
        files = {f"original/{name}.jpg": content for name, content in photos.items()}
        for n, name in enumerate(rng.choice(list(photos), PLANTED, replace=False)):
            kind = COPY_KINDS[n % len(COPY_KINDS)]
            files[f"{kind}/{name}.jpg"] = copy_of(photos[name], kind, rng)
        skinray.score(write(folder / "photos", files), folder / "copies")
    return folder / "copies"


def withheld(folder):
    def count(name, rows):
        flags = Counter(flag for row in rows for flag in row["flags"])
        lost = sum(row["label"] is None for row in rows)
        print(f"{name}: {lost} of {len(rows)} get no label. {dict(flags)}", flush=True)

    def rows_of(run):
        columns = ["path", "image_id", "label", "flags"]
        return pq.read_table(run / "results", columns=columns).to_pylist()

    sources = {
        "Not skin": write(folder / "not-skin", not_skin()),
        "ISIC 2017 test": data("isic2017/ISIC-2017_Test_v2_Data.zip"),
        "ISIC 2018 validation": data("isic2018/ISIC2018_Task3_Validation_Input.zip"),
        "MED-NODE": data("mednode"),
    }
    for name, source in sources.items():
        skinray.score(source, folder / name)
        count(name, rows_of(folder / name))
    parts, rows = ham10000_parts(), rows_of(planted_run(folder))
    count(
        "HAM10000 test", [r for r in rows if "orig" in r["path"] and parts[r["image_id"]] == "test"]
    )


def copies(folder):
    lesions = {name: row["lesion_id"] for name, row in ham10000_rows().items()}
    groups = skinray.audit(planted_run(folder))["duplicates"]
    pairs = [tuple(map(Path, pair)) for group in groups for pair in combinations(group, 2)]
    found = Counter(f"{a.parent} {b.parent}" for a, b in pairs if a.stem == b.stem)
    right = [(a, b) for a, b in pairs if lesions[a.stem] == lesions[b.stem]]
    natural = sum(a.parent.name == b.parent.name == "original" for a, b in right)
    possible = sum(n * (n - 1) // 2 for n in Counter(lesions.values()).values())
    print(f"Planted: {found.total()} of {PLANTED} found. {dict(found)}")
    print(f"Reported pairs: {len(right)} of {len(pairs)} are planted or share a lesion id")
    print(f"Pairs of photos of one lesion: {natural} of {possible} found")


def grown(source, run, count, blended):
    """Real rows under new paths. Blended, each is the mean of four, so that few are copies."""
    rng, real = np.random.default_rng(0), pq.read_table(source / "results").combine_chunks()
    root = Path(json.loads((source / "run.json").read_text())["input_root"])
    shutil.copytree(source, run, ignore=shutil.ignore_patterns("*.parquet", "audit.json"))
    features = feature_matrix(real)
    thumbnails = np.frombuffer(b"".join(real["thumbnail"].to_pylist()), np.uint8).reshape(
        len(real), -1
    )
    for part in range(count // PART_ROWS):
        drawn = np.array([rng.choice(len(real), PART_ROWS, replace=False) for _ in range(4)])
        rows, link = real.take(drawn[0]), f"{run.name}-{part}"
        (root / link).symlink_to(".")
        paths = [f"{link}/{path}" for path in rows["path"].to_pylist()]
        changed = {"path": paths}
        if blended:
            blends = thumbnails[drawn].mean(axis=0).astype(np.uint8)
            changed["sha256"] = [rng.bytes(32).hex() for _ in paths]
            changed["features"] = list(features[drawn].mean(axis=0))
            changed["thumbnail"] = [blend.tobytes() for blend in blends]
        table = pa.table({n: changed.get(n, rows[n]) for n in rows.column_names}, rows.schema)
        pq.write_table(table, run / f"results/part-{part:06d}.parquet")
    return run


def large(folder):
    for command, count in (("audit", 100_000), ("report", 1_000_000)):
        run = grown(planted_run(folder), folder / command, count, blended=command == "audit")
        took = measure([SKINRAY, command, run])
        print(f"{command}: {took.seconds:.0f} s, {took.driver_peak_gb:.1f} GB\n{took.output[:200]}")
    print(f"The page has {(run / 'report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    for name in sys.argv[2:] or ("withheld", "copies", "large"):
        globals()[name](Path(sys.argv[1]).resolve())
