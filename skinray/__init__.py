"""Masks, features and diagnoses for archives of skin-lesion photos. Not a medical device."""

from skinray.api import (
    audit,
    demo,
    evaluate,
    export,
    extract_features,
    load,
    report,
    reproduce,
    score,
    train_classifier,
    train_detector,
    train_joint,
    train_segmenter,
)
from skinray.environment import prepare_process
from skinray.errors import SkinrayError, UsageError

__version__ = "0.1.0"
__all__ = [
    "SkinrayError",
    "UsageError",
    "audit",
    "demo",
    "evaluate",
    "export",
    "extract_features",
    "load",
    "report",
    "reproduce",
    "score",
    "train_classifier",
    "train_detector",
    "train_joint",
    "train_segmenter",
]

prepare_process()
