"""The models that a joint network learns from, beside its labels."""

from skinray.errors import UsageError
from skinray.models.folder import NETWORK_FILE, Model, find_model
from skinray.networks.specs import JointSpec
from skinray.settings.training import TrainJointSettings
from skinray.storage.store import Store

_SHARED = {"width", "height", "remove_hair", "equalise"}


def find_teachers(settings: TrainJointSettings) -> dict[str, Model]:
    """They see the very views that the network does, so they must be made for such views."""
    teachers = {name: find_model(Store.of(settings), name) for name in settings.teachers}
    own = settings.model_dump(include=_SHARED)
    for name, teacher in teachers.items():
        network = teacher.spec.network
        if not (isinstance(network, JointSpec) and network.classes):
            raise UsageError(f"{name} cannot teach. Give a model from `train joint` with labels")
        theirs = network.model_dump() | teacher.spec.preprocessing.model_dump()
        for setting, value in own.items():
            if theirs[setting] != (value or False):
                raise UsageError(
                    f"the teacher {name} has {setting} {theirs[setting]}. Give that setting too"
                )
    return teachers


def teaching_networks(
    teachers: dict[str, Model], classes: tuple[str, ...]
) -> tuple[tuple[JointSpec, bytes], ...]:
    networks = []
    for name, teacher in teachers.items():
        network = teacher.spec.network
        assert isinstance(network, JointSpec)
        if network.classes != classes:
            raise UsageError(
                f"the teacher {name} knows {', '.join(network.classes)}, and the labels have "
                f"{', '.join(classes) or 'no classes'}. Train it on the same labels"
            )
        networks.append((network, teacher.files[NETWORK_FILE]))
    return tuple(networks)
