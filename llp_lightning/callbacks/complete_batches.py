"""Batches that hold every training example, from the loaders that a Trainer trains on."""

from collections.abc import Iterator, Sequence, Sized
from typing import Any

from lightning import Trainer
from lightning.pytorch.utilities import CombinedLoader
from torch.utils import data

from llp_lightning._utils.errors import require


def complete_batches(trainer: Trainer) -> Iterator[Any]:
    """Yield batches as ``training_step`` gets them, but without what ``drop_last`` or a sampler would leave out."""
    loaders = CombinedLoader(trainer.train_dataloader, "max_size_cycle")
    loaders.flattened = [_complete(loader, trainer) for loader in loaders.flattened]
    return (batch for batch, *_ in loaders)


def check_none_is_missing(trainer: Trainer, count: int) -> None:
    """Refuse a sampler of an unknown kind, if the ``count`` of examples that it gave falls short of its data set."""
    loader = trainer.train_dataloader
    if isinstance(loader, data.DataLoader) and isinstance(loader.dataset, Sized) and _drawn_from(loader) is None:
        require(
            count >= len(loader.dataset),
            f"LOPSCallback saw {count:,} of the {len(loader.dataset):,} texts, as the loader's sampler leaves some "
            "out. Give it a `dataloader` of all the texts that it is to judge.",
        )


def _complete(loader: Any, trainer: Trainer) -> Any:
    if not isinstance(loader, data.DataLoader):
        return loader
    options: dict[str, Any] = {"collate_fn": loader.collate_fn, "num_workers": loader.num_workers}
    if isinstance(loader.dataset, data.IterableDataset):
        return data.DataLoader(loader.dataset, loader.batch_size, worker_init_fn=loader.worker_init_fn, **options)
    places = _drawn_from(loader)
    if places is None:
        return loader
    # Every process needs a batch, so the first example may be predicted twice.
    ours = places[trainer.global_rank :: trainer.world_size] or places[:1]
    return data.DataLoader(loader.dataset, loader.batch_size, sampler=ours, **options)


def _drawn_from(loader: data.DataLoader[Any]) -> Sequence[int] | None:
    """Return the places of all the examples that a loader may draw, or None if its sampler does not show them."""
    sampler: Any = loader.sampler
    if loader.batch_size is None:
        return None
    if type(sampler) is data.WeightedRandomSampler:
        return sampler.weights.nonzero()[:, 0].tolist()
    if type(sampler) is data.SubsetRandomSampler:
        return list(map(int, sampler.indices))
    source = getattr(sampler, "data_source", getattr(sampler, "dataset", None))
    is_plain = type(sampler) in (data.SequentialSampler, data.RandomSampler, data.DistributedSampler)
    return range(len(source)) if is_plain and source is not None else None
