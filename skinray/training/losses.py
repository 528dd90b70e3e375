"""What each output of a network pays, for each photo of a batch."""

import torch
from torch import Tensor
from torch.nn import functional as F

_FITTING_ANCHOR = 0.5  # IoU of shapes
_BOX_WEIGHT = 2.0
_SMOOTHING = 0.02
_SOFTENING = 2


def mask_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy, plus a soft Jaccard so that small lesions count in full."""
    logits, truth = logits.float(), masks / 255
    lesion = torch.sigmoid(logits)
    both = (lesion * truth).sum((1, 2))
    jaccard = (both + 1) / ((lesion + truth).sum((1, 2)) - both + 1)
    return _cross_entropy(logits, truth).mean((1, 2)) + 1 - jaccard


def class_loss(logits: Tensor, labels: Tensor, prior: Tensor) -> Tensor:
    """`labels` holds each class's share of a photo. The `prior` of the batches is added here, so
    that the network need not learn it.
    """
    adjusted = logits.float() + prior.log()
    return F.cross_entropy(adjusted, labels, reduction="none", label_smoothing=_SMOOTHING)


def teacher_loss(logits: Tensor, teacher: Tensor, prior: Tensor) -> Tensor:
    """Distillation (Hinton et al. 2015). Both sets of logits are for equally common classes."""
    own, taught = (
        ((x.float() + prior.log()) / _SOFTENING).log_softmax(1) for x in (logits, teacher)
    )
    return _SOFTENING**2 * F.kl_div(own, taught, reduction="none", log_target=True).sum(1)


def disagreement(logits: Tensor) -> Tensor:
    """Each two rows are views of one photo. Both pay the mean of the two KL divergences."""
    first, second = logits.float().log_softmax(1).unflatten(0, (-1, 2)).unbind(1)
    return ((first.exp() - second.exp()) * (first - second)).sum(1).repeat_interleave(2) / 2


def logistic_class_loss(logits: Tensor, labels: Tensor, prior: Tensor) -> Tensor:
    """YOLOv3's binary cross-entropy of each class, over the last axis."""
    truth = labels * (1 - _SMOOTHING) + _SMOOTHING / 2
    return _cross_entropy(logits + prior.logit(), truth.expand_as(logits)).mean(-1)


def assign(places: Tensor, boxes: Tensor) -> Tensor:
    """Which candidates answer for each photo's box, as (photos, candidates) booleans.

    Those whose anchor fits its shape, or fits best, in the four cells nearest to its centre.
    """
    cell_centre, cell, anchor = places.unbind(1)
    start, end = boxes[:, None, :2], boxes[:, None, 2:]
    near = (((start + end) / 2 - cell_centre).abs() < cell).all(2)
    both = torch.minimum(end - start, anchor).prod(2)
    fit = both / ((end - start).prod(2) + anchor.prod(1) - both)
    return near & (fit > 0) & (fit >= fit.amax(1, keepdim=True).clamp(max=_FITTING_ANCHOR))


def box_loss(candidates: Tensor, boxes: Tensor, assigned: Tensor) -> Tensor:
    """Generalised IoU of the assigned boxes, and objectness against the IoU that each reached."""
    start, end = candidates[..., :2], candidates[..., 2:4]
    true_start, true_end = boxes[:, None, :2], boxes[:, None, 2:]
    both = (torch.minimum(end, true_end) - torch.maximum(start, true_start)).clamp(min=0).prod(2)
    either = (end - start).prod(2) + (true_end - true_start).prod(2) - both
    hull = (torch.maximum(end, true_end) - torch.minimum(start, true_start)).prod(2)
    iou = both / either
    placing = (2 - iou - either / hull) * assigned
    objectness = _cross_entropy(candidates[..., 4], iou.detach() * assigned)
    count = assigned.sum(1).clamp(min=4)
    return (_BOX_WEIGHT * placing + objectness / 2).sum(1) / count


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="none")
