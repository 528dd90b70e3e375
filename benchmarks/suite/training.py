"""What feeding a network costs, in time and in memory."""

from benchmarks.measure import SKINRAY, measure
from benchmarks.suite.commands import truth_of
from benchmarks.suite.workspace import module, show


def feed_and_memory(space):
    """`train joint` with its defaults."""
    print(measure(module("training_feed")).output, end="")
    for number in (1000, 10_000):
        photos = space.small(number)
        masks = truth_of(space, photos)["masks"]
        short = ["--epochs", 1, "--samples-per-epoch", 320, "--masks", masks]
        took = measure([SKINRAY, "train", "joint", photos, space.new(), *short])
        show(f"{number} photos, the driver at {took.driver_peak_gb:.2f} GB", took)
