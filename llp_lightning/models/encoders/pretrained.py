"""Load a Hugging Face encoder and its tokenizer, by name or from a folder."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import torch
import xxhash
from huggingface_hub import is_offline_mode, snapshot_download, try_to_load_from_cache
from huggingface_hub.utils import enable_progress_bars
from transformers import MODEL_FOR_TEXT_ENCODING_MAPPING, MODEL_MAPPING, AutoConfig, AutoTokenizer, PretrainedConfig
from transformers.utils import logging as transformers_logging

from llp_lightning._utils.environment import environment
from llp_lightning._utils.errors import InputError, WrongModelError, listed, option, reason_of, require
from llp_lightning._utils.messages import say
from llp_lightning._utils.model_folders import ENCODER, is_model_folder
from llp_lightning.models.encoders.known_models import REVISIONS
from llp_lightning.models.encoders.static import is_model2vec, load_static

_Loaded = TypeVar("_Loaded")
_T5_FAMILY = frozenset({"t5", "mt5", "umt5", "longt5", "t5gemma"})


def load_pretrained(name: str, safetensors_only: bool = False) -> tuple[Any, Any]:
    """Return the model, in float32 and without a pooler, and its tokenizer."""
    path = Path(name).expanduser()
    require(
        not is_model_folder(path), f"{name} is a whole model. Its encoder is in {path / ENCODER}; name that folder."
    )
    load = partial(_load_encoder, safetensors_only=safetensors_only)
    return from_folder_or_hub(name, "encoder", load, f"pass a folder with {option('encoder')}")


def from_folder_or_hub(name: str, role: str, load: Callable[[str, dict[str, Any]], _Loaded], way_out: str) -> _Loaded:
    """Load a model. Once downloaded, it needs no network.

    Args:
        name: Its name on the hub, or its folder.
        role: What messages call it.
        load: Takes that name, and the arguments for transformers' ``from_pretrained``.
        way_out: What a user can do if the hub does not give it.
    """
    path = Path(name).expanduser()
    is_folder = path.is_dir()
    require(is_folder or not name.startswith((".", "/", "~")), f"The {role} folder {name} does not exist.")
    common = {"trust_remote_code": False, "revision": REVISIONS.get(name, "main")}

    def failure(error: Exception, advice: str) -> InputError:
        return InputError(f"Cannot load the {role} {name}: {reason_of(error)}. {advice}")

    try:
        with quiet_transformers():
            return load(str(path) if is_folder else name, common | {"local_files_only": True})
    except WrongModelError:
        raise
    except Exception as error:
        if is_folder:
            raise failure(error, "It needs the config, weights and tokenizer of a Hugging Face model.") from error
    if not is_offline_mode():
        say(f"Downloading the {role} {name}.")
    try:
        with quiet_transformers(download_bars=True):
            return load(name, common | {"local_files_only": False})
    except WrongModelError:
        raise
    except Exception as error:
        raise failure(error, f"Check its name and the network, or {way_out}.") from error


def is_at_hand(name: str) -> bool:
    """Tell whether a model is a folder, or has its weights in the hub's cache."""
    if Path(name).expanduser().is_dir():
        return True
    cached = partial(try_to_load_from_cache, name, revision=REVISIONS.get(name, "main"))
    return any(isinstance(cached(file), str) for file in ("model.safetensors", "pytorch_model.bin"))


def _load_encoder(name: str, common: dict[str, Any], safetensors_only: bool) -> tuple[Any, Any]:
    if is_model2vec(PretrainedConfig.get_config_dict(name, **common)[0]):
        where = {key: common[key] for key in ("revision", "local_files_only")}
        files = ["*.json", "model.safetensors", "README.md"]
        return load_static(
            Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=files, **where))
        )
    config = AutoConfig.from_pretrained(name, **common)
    # Of T5 and its kin, this is the encoder alone.
    has_encoder = type(config) in MODEL_FOR_TEXT_ENCODING_MAPPING
    if getattr(config, "is_encoder_decoder", False) and not has_encoder:
        raise WrongModelError(
            f"{name} is a {config.model_type} model, whose encoder cannot be loaded without its decoder. "
            f"Choose another {option('encoder')}, such as one of the BERT or T5 families."
        )
    tokenizer: Any = AutoTokenizer.from_pretrained(name, **common)
    # Without its files a tokenizer still loads, and turns every word into [UNK].
    require(len(tokenizer) > len(tokenizer.all_special_tokens), "it has no tokenizer files")
    options: dict[str, Any] = {"use_safetensors": True} if safetensors_only else {}
    # An unused pooler would stop DDP.
    model_class: Any = (MODEL_FOR_TEXT_ENCODING_MAPPING if has_encoder else MODEL_MAPPING)[type(config)]
    if "add_pooling_layer" in inspect.signature(model_class).parameters:
        options["add_pooling_layer"] = False
    model = load_weights(model_class, name, config=config, **common, **options)
    if config.model_type == "longformer":
        # Its attention projects a transposed view. With frozen weights, a CPU takes ten times as long for that in bf16.
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.register_forward_pre_hook(_contiguous)
    return model, tokenizer


def _contiguous(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    return tuple(tensor.contiguous() for tensor in inputs)


def load_weights(model_class: Any, name: str, **arguments: Any) -> Any:
    """Load a model on the CPU, in float32. It never fetches code, and calls the hub no more once it is loaded."""
    # For weights in a pickle, transformers would start a thread that asks the hub to convert them.
    with torch.device("cpu"), environment(DISABLE_SAFETENSORS_CONVERSION="1"):
        # On CUDA, it would download kernels and run them.
        model, report = model_class.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, use_kernels=False, **arguments
        )
    require(not report["missing_keys"], f"its weights lack {listed(sorted(report['missing_keys']), 2)}")
    # The weights are still mapped to their file, and the process would die if that were rewritten.
    for tensor in chain(model.parameters(), model.buffers()):
        tensor.data = tensor.data.clone()
    return model


@contextmanager
def quiet_transformers(download_bars: bool = False) -> Iterator[None]:
    """Hide the table of unused weights, and the bars for steps that take a moment."""
    verbosity = transformers_logging.get_verbosity()
    had_bars = transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    if had_bars:
        transformers_logging.disable_progress_bar()
        if download_bars:
            enable_progress_bars()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if had_bars:
            transformers_logging.enable_progress_bar()


def layer_stack(model: Any) -> torch.nn.ModuleList | None:
    """Return a model's layers. A static one has none, and ALBERT runs one layer again and again."""
    count = getattr(model.config, "num_hidden_layers", None)
    return next(
        (part for part in model.modules() if isinstance(part, torch.nn.ModuleList) and len(part) == count), None
    )


def cut_after(model: Any, stack: torch.nn.ModuleList, count: int) -> None:
    """Drop all but the first layers, also from the config, so that the model is saved and loaded as a smaller one."""
    # Longformer has a window for each layer, and ModernBERT a kind of attention.
    for name in ("attention_window", "layer_types"):
        if isinstance(values := getattr(model.config, name, None), list):
            setattr(model.config, name, values[:count])
    del stack[count:]
    model.config.num_hidden_layers = count


def embeddings_digest(model: Any) -> str:
    """Return a digest of the first weights, in BERT the word embeddings. It tells pretrained models apart."""
    return xxhash.xxh3_64_hexdigest(next(model.parameters()).numpy(force=True).tobytes())


def without_overflow(model: Any) -> AbstractContextManager[object]:
    """Leave float16 for float32 while a model of T5's family runs. Its activations are beyond float16's range."""
    kind = model.device.type
    overflows = model.config.model_type in _T5_FAMILY and torch.get_autocast_dtype(kind) == torch.float16
    return torch.autocast(kind, enabled=False) if overflows else nullcontext()


def first_position(model: Any) -> int:
    """Return the number of a text's first position. RoBERTa's family starts past its padding token, others at 0."""
    positions = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(positions, "padding_idx", None)
    return 0 if padding is None else padding + 1


def most_tokens(model: Any, tokenizer: Any) -> int:
    """Return the length of the longest input that the model takes."""
    positions = getattr(model.config, "max_position_embeddings", None)
    return int(positions - first_position(model) if positions else tokenizer.model_max_length)
