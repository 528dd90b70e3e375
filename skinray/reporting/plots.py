"""Plots, as PNG bytes."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

Series = Mapping[str, tuple[ArrayLike, ArrayLike]]
_FEW_POINTS = 30
_FEW_CLASSES = 15


def lines(title: str, x_name: str, y_name: str, series: Series, diagonal: bool = False) -> bytes:
    png = io.BytesIO()
    with _axes(png, title, x_name, y_name) as axes:
        if diagonal:
            axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
        for name, (x, y) in series.items():
            axes.plot(x, y, label=name, marker="o" if np.size(x) <= _FEW_POINTS else "", ms=3)
        if series:
            axes.legend(fontsize="small")
        axes.grid(alpha=0.25)
    return png.getvalue()


def confusion(title: str, classes: Sequence[str], counts: np.ndarray) -> bytes:
    """Shaded by the share of each true class, so that rare classes show."""
    png, shares = io.BytesIO(), counts / counts.sum(axis=1, keepdims=True).clip(1)
    with _axes(png, title, "Given label", "True class") as axes:
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(classes)), classes, rotation=45, ha="right")
        axes.set_yticks(range(len(classes)), classes)
        for (row, column), count in np.ndenumerate(counts) if len(classes) <= _FEW_CLASSES else ():
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size="small")
    return png.getvalue()


@contextmanager
def _axes(png: io.BytesIO, title: str, x_name: str, y_name: str) -> Iterator[Axes]:
    with matplotlib.rc_context({"text.parse_math": False}):  # a class's name is only text
        figure = Figure(figsize=(6, 4.8), layout="constrained")
        yield figure.add_subplot(title=title, xlabel=x_name, ylabel=y_name)
        figure.savefig(png, format="png", dpi=110)
