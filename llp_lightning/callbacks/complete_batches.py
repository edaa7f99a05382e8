"""Batches that hold every training example, from the loaders that a Trainer trains on."""

from collections.abc import Iterator, Sequence, Sized
from typing import Any, cast

from lightning import Trainer
from lightning.pytorch.utilities import CombinedLoader
from torch.utils import data

from llp_lightning._utils.errors import require


def complete_batches(trainer: Trainer) -> Iterator[Any]:
    """Yield batches as ``training_step`` gets them, but without what ``drop_last`` or a sampler would leave out."""
    loaders = CombinedLoader(trainer.train_dataloader, "max_size_cycle")
    loaders.flattened = [_complete(loader, trainer) for loader in loaders.flattened]
    return (batch for batch, *_ in loaders)


def _complete(loader: Any, trainer: Trainer) -> Any:
    if not isinstance(loader, data.DataLoader):
        return loader
    options: dict[str, Any] = {"collate_fn": loader.collate_fn, "num_workers": loader.num_workers}
    if isinstance(loader.dataset, data.IterableDataset):
        return data.DataLoader(loader.dataset, loader.batch_size, worker_init_fn=loader.worker_init_fn, **options)
    batches: Any = loader.batch_sampler
    if batches is not None and type(batches) is not data.BatchSampler:
        _check_draws_alike(batches)
        return loader
    sampler, batch_size = (loader.sampler, None) if batches is None else (batches.sampler, batches.batch_size)
    if (places := _drawn_from(sampler)) is None:
        _check_draws_alike(sampler)
    else:
        # Every process needs a batch, so the first example may be predicted twice.
        sampler = places[trainer.global_rank :: trainer.world_size] or places[:1]
    return data.DataLoader(loader.dataset, batch_size, sampler=sampler, **options)


def _drawn_from(sampler: Any) -> Sequence[int] | None:
    """Return the places of all the examples that one of torch's samplers may draw, or None for any other."""
    if type(sampler) is data.WeightedRandomSampler:
        return sampler.weights.nonzero()[:, 0].tolist()
    if type(sampler) is data.SubsetRandomSampler:
        return list(map(int, sampler.indices))
    if type(sampler) in (data.SequentialSampler, data.RandomSampler):
        return range(len(sampler.data_source))
    return range(len(cast(Sized, sampler.dataset))) if type(sampler) is data.DistributedSampler else None


def _check_draws_alike(sampler: Any) -> None:
    """Refuse a sampler of places, or of lists of them, that leaves out other examples on each pass."""
    first, second = (
        {int(place) for drawn in sampler for place in (drawn if isinstance(drawn, list) else [drawn])} for _ in range(2)
    )
    require(
        first == second,
        f"{type(sampler).__name__} leaves out other texts in each epoch. Give LOPSCallback a `dataloader` of all.",
    )
