"""Ways to fine-tune less than a whole encoder: by its layers, or by LoRA's adapters."""

import copy

from torch import nn

from llp_lightning._utils.errors import InputError, option, require
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.pretrained import layer_stack

# With the customary 32, LoRA needs about ten times the rate of full fine-tuning. With this, one rate suits both.
_LORA_ALPHA = 256


def weights_by_depth(encoder: TextEncoder) -> list[list[nn.Parameter]]:
    """Return the weights of the embeddings, and then those of each layer. What follows the last layer goes with it."""
    stack = layer_stack(encoder.transformer)
    if stack is None:
        raise InputError(
            f"{encoder.name} has no stack of separate layers. Remove {option('model.frozen_layers')} and "
            f"{option('model.layer_decay')}."
        )
    depth_of = {weight: depth for depth, layer in enumerate(stack, 1) for weight in layer.parameters()}
    found: list[list[nn.Parameter]] = [[] for _ in range(len(stack) + 1)]
    depth = 0
    for weight in encoder.parameters():
        depth = depth_of.get(weight, depth)
        found[depth].append(weight)
    return found


def freeze_lowest_layers(encoder: TextEncoder, count: int) -> None:
    """Freeze the embeddings, and this many layers above them."""
    embeddings, *layers = weights_by_depth(encoder)
    require(
        count < len(layers),
        f"{encoder.name} has {len(layers)} layers, so {option('model.frozen_layers')} must be below that, not {count}.",
    )
    for weights in (embeddings, *layers[:count]):
        for weight in weights:
            weight.requires_grad_(False)


def add_lora(encoder: TextEncoder, rank: int) -> None:
    """Freeze the transformer, and give each of its linear layers an adapter, which starts by changing nothing."""
    try:
        import peft
    except ImportError as error:
        raise InputError(f"{option('model.lora_rank')} needs peft. Install it: pip install peft") from error
    config = peft.LoraConfig(r=rank, lora_alpha=_LORA_ALPHA, target_modules="all-linear")
    encoder.transformer = peft.get_peft_model(encoder.transformer, config)


def has_adapters(encoder: TextEncoder) -> bool:
    """Tell whether peft has wrapped the transformer, for us or for a user's subclass."""
    return hasattr(encoder.transformer, "merge_and_unload")


def without_adapters(encoder: TextEncoder) -> TextEncoder:
    """Return a copy of the encoder with its adapters merged into its weights, or the encoder itself if it has none."""
    if not has_adapters(encoder):
        return encoder
    merged = copy.deepcopy(encoder)
    merged.transformer = merged.transformer.merge_and_unload()
    return merged
