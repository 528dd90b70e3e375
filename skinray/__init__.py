"""Masks, features and diagnoses for archives of skin-lesion photos. Not a medical device."""

from skinray.api import demo, evaluate, extract_features, score, train_classifier, train_segmenter
from skinray.environment import prepare_process
from skinray.errors import SkinrayError, UsageError

__version__ = "0.1.0"
__all__ = [
    "SkinrayError",
    "UsageError",
    "demo",
    "evaluate",
    "extract_features",
    "score",
    "train_classifier",
    "train_segmenter",
]

prepare_process()
