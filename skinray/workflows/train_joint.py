"""`train joint`: one network for mask and diagnosis."""

from typing import Any

from skinray.errors import UsageError
from skinray.networks.specs import JointSpec
from skinray.settings.training import TrainJointSettings
from skinray.workflows.fine_tuning import with_parent
from skinray.workflows.network_training import atrous_rates, run_training
from skinray.workflows.training_data import TrainingData


def run(settings: TrainJointSettings) -> dict[str, Any]:
    settings, parent = with_parent(settings, JointSpec)
    joint_parent = parent and isinstance(parent.spec.network, JointSpec)
    if settings.blend and not joint_parent:
        raise UsageError("--blend needs a joint network to go back to. Start --from one")

    def design(data: TrainingData) -> JointSpec:
        if not (joint_parent or any(e.place.mask_size for own in data.training for e in own)):
            raise UsageError("no training photo has a mask. Give --masks, or start --from joint")
        shape = settings.model_dump(include=set(JointSpec.model_fields))
        return JointSpec(**shape, atrous_rates=atrous_rates(settings), classes=data.classes)

    return run_training(settings, design, parent)
