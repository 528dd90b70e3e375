"""Which photos belong together, and which part of the data each group falls in."""

import hashlib
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

PARTS = ("train", "val", "test")
_STANDARD_SEED = 0
_STANDARD_BOUNDS = (0.7, 0.8)


def link_groups(*id_columns: Sequence[str], pairs: np.ndarray | None = None) -> list[str]:
    """A group name for each photo: those that share any id, even through others, get the same.

    A blank id links nothing. The name is the group's smallest id in the first column that has
    one, so it does not depend on the order of the photos. `pairs` of rows are linked too.
    """
    count = len(id_columns[0])
    ids = [[(rank, id_) for id_ in column] for rank, column in enumerate(id_columns)]
    first: dict[tuple[int, str], int] = {}
    links = [
        (photo, first.setdefault(key, photo))
        for column in ids
        for photo, key in enumerate(column)
        if key[1]
    ]
    links += [] if pairs is None else pairs.tolist()
    ends = np.array(links, dtype=np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (ends[0], ends[1])), shape=(count, count))
    component = connected_components(graph, directed=False)[1]
    smallest: dict[int, tuple[int, str]] = {}
    for key, photo in first.items():
        smallest[component[photo]] = min(key, smallest.get(component[photo], key))
    return ["{}:{}".format(*smallest.get(c, ("alone", photo))) for photo, c in enumerate(component)]


def standard_split(groups: Sequence[str]) -> list[str]:
    """The seeded 70/10/20 split that every shipped model uses.

    A group's part follows from its id alone, so adding, removing or relabelling other photos
    never moves a lesion from the test part into training.
    """
    return [PARTS[np.searchsorted(_STANDARD_BOUNDS, draw(group))] for group in groups]


def draw(group: str) -> float:
    """A number in [0, 1) that is fixed for the group, however its id is capitalised."""
    own_id = group.partition(":")[2].casefold()
    digest = hashlib.sha256(f"{_STANDARD_SEED}:{own_id}".encode()).digest()
    return int.from_bytes(digest[:8]) / 2**64
