"""A frozen encoder reads each text once. From then on, its module runs on the cached vectors."""

from collections.abc import Sequence
from typing import Any

import torch
from lightning import Trainer
from torch import Tensor

from llp_lightning._utils.hardware import evaluating
from llp_lightning._utils.texts import Text, is_empty
from llp_lightning.callbacks.base import ModuleCallback
from llp_lightning.models.text_model import Embed, new_store


class CachedVectors(ModuleCallback):
    """Encodes all of a stage's texts before it starts, which is faster than batch by batch."""

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        if (data := pl_module.data) and not pl_module.finetune:
            cache_vectors(pl_module, data.texts_in(data.training_bags(0), data.corpus.validation))

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        if (data := pl_module.data) and not pl_module.finetune and trainer.state.fn == "validate":
            cache_vectors(pl_module, data.texts_in(data.corpus.validation or data.corpus.train))

    def on_test_start(self, trainer: Trainer, pl_module: Any) -> None:
        if (data := pl_module.data) and not pl_module.finetune and data.test_set:
            cache_vectors(pl_module, data.test_set.texts)

    def on_predict_start(self, trainer: Trainer, pl_module: Any) -> None:
        if (data := pl_module.data) and not pl_module.finetune:
            cache_vectors(pl_module, data.predict_texts())


def cache_vectors(module: Any, texts: Sequence[Text]) -> None:
    """Encode what is not cached yet. Under DDP each process takes a part, and reads the rest from the cache."""
    filled = module.encoder_inputs([text for text in texts if not is_empty(text)])
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        module.vectors().add(filled[torch.distributed.get_rank() :: torch.distributed.get_world_size()])
        torch.distributed.barrier()
    module.vectors().add(filled)


def embed_frozen(module: Any, texts: Sequence[Text]) -> Tensor:
    """Return what a module's ``embed`` makes of the cached vectors, without dropout or gradients."""
    with module.embedding_with(module.vectors()), evaluating(module):
        return module.embed(texts).float()


def frozen_embedder(module: Any, device: torch.device) -> Embed:
    """Return a function from texts to a module's frozen vectors. All processes have to call it alike."""

    def embed(texts: Sequence[Text]) -> Tensor:
        # A Trainer leaves its module on the CPU, and the vectors' precision was chosen for the device.
        cache_vectors(module.to(device), texts)
        return embed_frozen(module, texts)

    return embed


def encode_as_saved(module: Any) -> None:
    """Make a fine-tuned module predict in the precision that its folder will. A frozen one always does."""
    if module.finetune and module.vector_precision:
        module.stand_in = new_store(module, keeps=False)
