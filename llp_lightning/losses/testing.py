"""One harness for every loss, yours included."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torch.testing import assert_close

from llp_lightning._utils.errors import require
from llp_lightning.losses.bags import CountRanges, PredictedBags
from llp_lightning.losses.base import BagLoss
from llp_lightning.losses.functional import bag_sum

Reference = Callable[[PredictedBags], float]

__all__ = ["check_loss"]


def check_loss(loss: BagLoss, reference: Reference | None = None) -> None:
    """Raise `AssertionError` unless a loss keeps the contract.

    The loss must give one value a bag, whatever else is in the step and however the rows are ordered. Its gradient must
    match finite differences, and it must give float32 under autocast. Its values and gradients must be finite for sure
    predictions, exact hits, bags of one and ranges of counts.

    Args:
        loss: The loss to check.
        reference (function | None): A function that works out the expected value another way, for a `PredictedBags` of
            one bag with exact counts.

    Examples:
        >>> from llp_lightning.losses import TVLoss
        >>> check_loss(TVLoss(alpha=0.5))
    """
    require(isinstance(loss, BagLoss), f"check_loss takes an instance of a BagLoss, such as TVLoss(), not {loss!r}.")
    for classes in (2, 3, 5):
        case = _Case.draw(classes)
        _check_values(loss, case, reference)
        _check_gradient(loss, case)
        _check_half_precision(loss, case)
        for name, hard_case in _hard_cases(case):
            _check_finite(loss, hard_case, name)


@dataclass(frozen=True)
class _Case:
    logits: Tensor
    embeddings: Tensor
    labels: Tensor
    bag: Tensor
    slack: float = 0.0

    @classmethod
    def draw(cls, classes: int) -> "_Case":
        generator = torch.Generator().manual_seed(classes)
        bag = torch.repeat_interleave(torch.tensor([1, 6, 2, 4]))
        texts = len(bag)
        return cls(
            logits=torch.randn(texts, classes, generator=generator, dtype=torch.float64),
            embeddings=torch.randn(texts, 3, generator=generator, dtype=torch.float64),
            labels=torch.randint(classes, (texts,), generator=generator),
            bag=bag[torch.randperm(texts, generator=generator)],
        )

    def bags(self) -> PredictedBags:
        counts = bag_sum(one_hot(self.labels, self.logits.shape[1]).double(), self.bag, int(self.bag.max()) + 1)
        ranges = CountRanges((counts - self.slack).clamp(min=0), counts + self.slack)
        return PredictedBags(self.logits, self.bag, ranges, self.embeddings, self.labels)

    def alone(self, number: int) -> "_Case":
        rows = (self.bag == number).nonzero()[:, 0].flip(0)
        return _Case(self.logits[rows], self.embeddings[rows], self.labels[rows], torch.zeros_like(rows))


def _check_values(loss: BagLoss, case: _Case, reference: Reference | None) -> None:
    values = loss(case.bags())
    for number, value in enumerate(values):
        alone = case.alone(number).bags()
        assert_close(loss(alone)[0], value, msg="a bag's value depends on other bags or on the order of its rows")
        if reference is not None:
            assert_close(value.item(), float(reference(alone)), rtol=1e-6, atol=1e-9)


def _check_gradient(loss: BagLoss, case: _Case) -> None:
    def values(logits: Tensor, embeddings: Tensor) -> Tensor:
        return loss(replace(case, logits=logits, embeddings=embeddings).bags())

    inputs = (case.logits.clone().requires_grad_(), case.embeddings.clone().requires_grad_())
    if not values(*inputs).requires_grad or not torch.autograd.gradcheck(values, inputs, raise_exception=False):
        raise AssertionError("the gradient does not match finite differences")


def _check_half_precision(loss: BagLoss, case: _Case) -> None:
    logits = case.logits.bfloat16()
    embeddings = case.embeddings.bfloat16()
    expected = loss(replace(case, logits=logits.float(), embeddings=embeddings.float()).bags())
    with torch.autocast("cpu", torch.bfloat16):
        actual = loss(replace(case, logits=logits, embeddings=embeddings).bags())
    assert_close(actual, expected.float(), msg="the loss is not computed in float32 under autocast")


def _hard_cases(case: _Case) -> Iterator[tuple[str, _Case]]:
    truth = one_hot(case.labels, case.logits.shape[1]).double()
    for scale in (30, 100, 10_000):
        yield "sure and right predictions", replace(case, logits=scale * truth)
        yield "sure and wrong predictions", replace(case, logits=scale * truth.roll(1, 1))
    yield "uniform predictions", replace(case, logits=0 * truth)
    yield "zero embeddings", replace(case, embeddings=0 * case.embeddings)
    yield "narrow ranges", replace(case, slack=0.25)
    yield "predictions within their ranges", replace(case, slack=100.0)


def _check_finite(loss: BagLoss, case: _Case, name: str) -> None:
    logits = case.logits.float().requires_grad_()
    embeddings = case.embeddings.float().requires_grad_()
    values = loss(replace(case, logits=logits, embeddings=embeddings).bags())
    gradients = torch.autograd.grad(values.sum(), (logits, embeddings), materialize_grads=True)
    if not all(tensor.isfinite().all() for tensor in (values, *gradients)):
        raise AssertionError(f"the value or the gradient is not finite for {name}")
