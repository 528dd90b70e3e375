"""All that decides a photo's result, but for the weights."""

import pyarrow as pa

from skinray.networks.specs import (
    BackboneSpec,
    DetectorSpec,
    JointSpec,
    NetworkSpec,
    SegmenterSpec,
    Spec,
)
from skinray.storage.schema import result_schema


class Preprocessing(Spec):
    remove_hair: bool = False
    equalise: bool = False
    # These two follow the mask, so only the network that gives the features sees them.
    mask_background: bool = False
    crop: bool = False


class FuzzySpec(Spec):
    phase: int
    width: int = 256
    height: int = 192


class MelanomaThreshold(Spec):
    probability: float  # with all classes equally common, so it holds at any prevalence
    sensitivity: float


class ClassifierSpec(Spec):
    preset: str
    classes: tuple[str, ...]
    prevalence: tuple[float, ...] | None = None  # None: all classes count equally
    threshold: MelanomaThreshold | None = None
    withhold: bool = True  # the label of a photo that is unlike the training photos
    as_trained: bool = True  # False under preprocessing that makes all features look strange


class ModelSpec(Spec):
    """`segmenter` gives the mask and `backbone` the features. `network` gives those they do not."""

    preprocessing: Preprocessing = Preprocessing()
    segmenter: SegmenterSpec | JointSpec | FuzzySpec | None = None
    network: DetectorSpec | JointSpec | None = None
    backbone: BackboneSpec | None = None
    views: bool = False
    classifier: ClassifierSpec | None = None

    @property
    def parts(self) -> dict[str, NetworkSpec | FuzzySpec]:
        """Those that take pixels, in the order in which they run."""
        parts = {"segmenter": self.segmenter, "network": self.network, "backbone": self.backbone}
        return {role: part for role, part in parts.items() if part}

    @property
    def masking_role(self) -> str:
        return "segmenter" if self.segmenter else "network"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.classifier.classes if self.classifier else ()

    @property
    def schema(self) -> pa.Schema:
        return result_schema(
            self.classes,
            threshold=bool(self.classifier and self.classifier.threshold),
            box=isinstance(self.network, DetectorSpec),
            views=self.views and not self.classifier,
        )
