"""`reproduce`: the papers' tables, for the data sets that are found."""

from typing import Any

from skinray.distributed.cluster import connected
from skinray.environment import log
from skinray.errors import UsageError
from skinray.settings.review import ReproduceSettings
from skinray.storage.store import Store
from skinray.workflows.reproduction import first_paper, second_paper
from skinray.workflows.reproduction.bench import Bench
from skinray.workflows.reproduction.data_sets import find_data_sets, known_names

_MARK = ".skinray-reproduction"


def run(settings: ReproduceSettings) -> dict[str, Any]:
    store = Store.of(settings)
    out = store.output(settings.out)
    if f"{out}/".startswith(f"{store.at(settings.data)}/"):
        raise UsageError(f"{out} lies in DATA, which is only read. Give a folder outside it")
    if not (out / _MARK).info() and out.has_content():
        raise UsageError(f"{out} holds other files. Give a new or empty folder")
    (out / _MARK).write(b"")
    found = find_data_sets(store, settings.data, out / "labels")
    if not found:
        names = ", ".join(known_names())
        raise UsageError(f"{settings.data} holds no data set under its published name: {names}")
    log.info("Found %s", ", ".join(found))
    papers = {"1": [first_paper], "2": [second_paper], "both": [first_paper, second_paper]}
    bench, written = Bench(settings, out), {}
    with out.locked(), connected():
        for paper in papers[settings.paper]:
            for table in (table for table in paper.tables(bench, found) if table.rows):
                (out / f"{table.name}.csv").write(table.csv())
                written[table.name] = table
        (out / "tables.md").write("\n".join(t.markdown() for t in written.values()).encode())
    return {
        "out": str(out),
        "data_sets": list(found),
        "tables": {name: table.rows for name, table in written.items()},
    }
