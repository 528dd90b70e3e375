"""The usual names of diagnoses, and the finest classes that a model and a truth share."""

import re
from collections.abc import Collection

import numpy as np

OTHER = "other"
_NAMES = {
    "mel": r"mel|mm|(malignant )?melanomas?( nos| in situ| invasive)?",
    "nv": r"nv|((common|atypical|dysplastic|melanocytic) )?na?ev(us|i)",
    "bcc": r"bcc|basal cell carcinoma",
    "akiec": r"akiec",
    "ak": r"ak|(solar or )?actinic keratos[ie]s",
    "scc": r"scc|squamous cell carcinoma( nos)?",
    "bkl": r"bkl|sk|(seborrh(o)?eic|lichenoid|(pigmented )?benign) keratos[ie]s|solar lentigo",
    "df": r"df|dermatofibroma",
    "vasc": r"vasc|vascular( lesions?)?|benign soft tissue proliferations vascular",
    OTHER: r"others?|rest|no[nt] ?melanoma",
}
_MALIGNANT = frozenset({"mel", "bcc", "akiec", "scc", "malignant"})
_BENIGN = frozenset({"nv", "bkl", "df", "vasc", "benign"})

Mapping = dict[str, str]


def usual_name(name: str) -> str:
    words = " ".join(re.findall(r"[^\W_]+", name.casefold()))
    return next((usual for usual, names in _NAMES.items() if re.fullmatch(names, words)), name)


def are_melanoma(classes: Collection[str]) -> np.ndarray:
    """Several may be, such as melanoma in situ and invasive."""
    return np.array([usual_name(name) == "mel" for name in classes], bool)


def shared_level(model: Collection[str], truth: Collection[str]) -> tuple[Mapping, Mapping]:
    """What each of the model's classes, and each of the truth's, is judged as."""
    if set(truth) <= set(model):
        return {name: name for name in model}, {name: name for name in truth}
    sides = [{name: usual_name(name) for name in side} for side in (model, truth)]

    def merge(groups: Mapping) -> None:
        for side in sides:
            side.update({name: groups.get(usual, usual) for name, usual in side.items()})

    def names() -> tuple[set[str], set[str]]:
        return set(sides[0].values()), set(sides[1].values())

    ours, theirs = names()
    if "akiec" in ours | theirs:
        merge({"ak": "akiec", "scc": "akiec"})
    if "malignant" in ours ^ theirs:
        merge(dict.fromkeys(_MALIGNANT, "malignant") | dict.fromkeys(_BENIGN, "benign"))
    elif "benign" in ours ^ theirs:  # it overlaps the named benign classes
        merge(dict.fromkeys(_BENIGN | (ours ^ theirs) - {"mel"}, OTHER))
    ours, theirs = names()
    # A true class that the model cannot name stays, as misses, unless one side has a catch-all.
    if OTHER in ours:
        merge(dict.fromkeys(theirs - ours, OTHER))
    if OTHER in theirs:
        merge(dict.fromkeys(ours - theirs, OTHER))
    return sides[0], sides[1]
