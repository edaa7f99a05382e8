"""The steps by which an ``LLPModule`` gets its classes, its encoder and its head."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import dropout

from llp_lightning._utils.errors import listed, option, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.texts import Text, are_pairs
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.models.encoders.adapting import add_lora, freeze_lowest_layers, has_adapters
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.known_models import DEFAULT_ENCODER
from llp_lightning.models.encoders.language import encoder_for
from llp_lightning.models.encoders.pretrained import is_at_hand
from llp_lightning.models.heads.head import Head


def take_classes(module: Any, classes: Sequence[str] | None) -> None:
    """Give a module the data's classes, which must be its own if it has any."""
    require(
        not (classes and module.classes) or list(classes or []) == module.classes,
        f"The model's classes are {listed(module.classes)}, and the data's are {listed(classes or [])}. "
        f"They must be the same, in the same order: {option('classes')} sets the data's.",
    )
    module.classes = module.classes or list(classes or [])
    require(
        len(module.classes) > 1,
        f"There are no classes to learn. Pass {option('classes')}, {option('proportions')} or {option('keywords')}.",
    )


def take_corpus(module: Any, corpus: Corpus) -> None:
    """Give a module what a corpus says of it: its task, and whether it reads pairs."""
    module.take_task(corpus.task)
    module.takes_pairs = are_pairs(corpus.texts)
    if module.loss.needs_distribution:
        corpus.task.check_supports("distribution", type(module.loss).__name__)


def choose_encoder(module: Any, texts: Sequence[Text]) -> None:
    """Name the encoder that suits the texts' language, unless the module has named one."""
    if module.encoder_name is None:
        name, reason = encoder_for(texts)
        module.encoder_name = module.hparams["encoder"] = name
        say(reason)


def needs_no_download(module: Any) -> bool:
    """Tell whether a module has its encoder, or would find it on this machine."""
    if module.data:
        choose_encoder(module, module.data.corpus.texts)
    return "encoder" in dict(module.named_children()) or is_at_hand(module.encoder_name or DEFAULT_ENCODER)


def load_encoder(module: Any) -> None:
    """Load a module's encoder, unless it has one. That may be a download."""
    if "encoder" not in dict(module.named_children()):
        if module.data:
            choose_encoder(module, module.data.corpus.texts)
        attach_encoder(module, TextEncoder(module.encoder_name or DEFAULT_ENCODER, **module.encoder_options))


def attach_encoder(module: Any, encoder: TextEncoder) -> None:
    """Give a module an encoder, of which only those weights are trained that it asks for."""
    module.encoder = encoder
    module.encoder_name = module.encoder_name or encoder.name
    # from_pretrained leaves a model in eval mode, and so would Lightning: dropout would be off.
    encoder.requires_grad_(module.finetune).train(module.finetune)
    _freeze_parts(module)
    if module.activation_checkpointing:
        transformer = encoder.transformer
        # transformers has renamed it, and warns of the older name.
        getattr(transformer, "activation_checkpointing_enable", transformer.gradient_checkpointing_enable)()


def add_adapters(module: Any) -> None:
    """Add LoRA's adapters, if they are asked for. Until a Trainer needs them, the plain encoder's cache serves."""
    if module.lora_rank and not has_adapters(module.encoder):
        add_lora(module.encoder, module.lora_rank)
        _freeze_parts(module)


def _freeze_parts(module: Any) -> None:
    if module.freeze_word_embeddings:
        module.encoder.transformer.get_input_embeddings().requires_grad_(False)
    if module.frozen_layers:
        freeze_lowest_layers(module.encoder, module.frozen_layers)


def with_dropout(head: nn.Module, share: float) -> nn.Module:
    """Make a head drop this share of each vector in training. A hook leaves the names of its weights as they are."""
    if share and isinstance(head, Head):
        head.dropout.p = share
    elif share:
        head.register_forward_pre_hook(_InputDropout(share))
    return head


@dataclass(frozen=True)
class _InputDropout:
    share: float

    def __call__(self, head: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return dropout(inputs[0], self.share, head.training), *inputs[1:]
