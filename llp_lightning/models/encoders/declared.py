"""What an encoder's own files declare, in the layout of sentence-transformers: its prompt, pooling and last layers."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any, get_args

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from llp_lightning._utils.errors import InputError, option, reason_of, require
from llp_lightning._utils.messages import warn
from llp_lightning._utils.model_folders import DESCRIPTION, ENCODER, is_model_folder
from llp_lightning.models.encoders.known_models import POOLINGS, REVISIONS, undeclared_prefix
from llp_lightning.models.encoders.pooling import WITH_WORDS, Pooling

_MODULES = "modules.json"
_PROMPTS = "config_sentence_transformers.json"
_TRANSFORMER = "sentence_bert_config.json"
# The older spelling, in the order in which several are joined.
_POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}


class Dense(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.config = config
        package, _, name = config.get("activation_function", "torch.nn.Tanh").rpartition(".")
        is_usual = config.get("module_input_name", "sentence_embedding") == "sentence_embedding"
        require(
            is_usual and package.startswith("torch.nn") and not config.get("use_residual"), "it has an unusual Dense"
        )
        self.linear = nn.utils.skip_init(
            nn.Linear, config["in_features"], config["out_features"], config.get("bias", True)
        )
        self.activation = getattr(nn, name)()

    def forward(self, vectors: Tensor) -> Tensor:
        return self.activation(self.linear(vectors))


class Normalize(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.config: dict[str, Any] = {}

    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=-1)


@dataclass
class Layout:
    """What an encoder does before and after its transformer.

    Attributes:
        modes: The poolings. If there are several, their vectors are joined.
        pools_prefix: Whether the prefix's tokens count in the pooling.
        lower_case: Whether texts are put in lower case first.
        layers: What the pooled vector goes through.
    """

    modes: list[str]
    pools_prefix: bool = True
    lower_case: bool = False
    layers: list[Dense | Normalize] = field(default_factory=list)

    @property
    def extras(self) -> dict[str, Any]:
        """The settings that the name of a single pooling cannot express. Most encoders have none."""
        found = {
            "joins_poolings": len(self.modes) > 1,
            "skips_prefix": not self.pools_prefix,
            "lower_case": self.lower_case,
            "layers": [layer.config for layer in self.layers],
        }
        return {name: value for name, value in found.items() if value}


class Declarations:
    """The files of an encoder on the hub or in a folder."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._path = Path(name).expanduser()
        self._unreachable = False
        self._revision, parent = REVISIONS.get(name), self._path.resolve().parent
        is_ours = self._path.is_dir() and self._path.resolve().name == ENCODER and is_model_folder(parent)
        # Format 1 had these in the model's description alone.
        self._recorded = self._json(parent / DESCRIPTION).get("encoder", {}) if is_ours else {}

    def prefix(self, digest: str) -> str:
        """Return what the encoder needs before each text. ``digest`` is that of its word embeddings."""
        config = self._json(self._file(_PROMPTS))
        declared = (config.get("prompts") or {}).get(config.get("default_prompt_name"))
        return self._recorded.get("prefix", undeclared_prefix(self.name, digest)) if declared is None else declared

    def layout(self, safetensors_only: bool) -> Layout:
        layout = Layout([self._recorded.get("pooling", POOLINGS.get(self.name, "mean"))])
        if layout.modes == [WITH_WORDS]:
            # The files of sentence-transformers cannot say that.
            return layout
        try:
            for module in self._json(self._file(_MODULES)):
                self._add(layout, module["type"].rpartition(".")[2], module["path"], safetensors_only)
        except (KeyError, TypeError, AttributeError, ValueError, RuntimeError, SafetensorError) as error:
            if self._unreachable:
                return Layout(["mean"])
            raise InputError(
                f"Cannot follow the {_MODULES} of {self.name}: {reason_of(error)}. "
                f"To use its transformer alone, pass {option('model.pooling', 'mean')}."
            ) from error
        # The head scales vectors itself, after it has centred them.
        while layout.layers and isinstance(layout.layers[-1], Normalize):
            layout.layers.pop()
        return layout

    def _add(self, layout: Layout, kind: str, path: str, safetensors_only: bool) -> None:
        require(not Path(path).is_absolute() and ".." not in Path(path).parts, f"{path} lies outside it")
        if kind == "Transformer":
            layout.lower_case = bool(self._json(self._file(_TRANSFORMER)).get("do_lower_case"))
        elif kind == "Normalize":
            layout.layers.append(Normalize())
        elif kind not in ("Dropout", "StaticEmbedding"):
            require(kind in ("Pooling", "Dense"), f"it has a module {kind}")
            config = self._json(self._file(f"{path}/config.json"))
            require(config, f"it lacks {path}/config.json")
            if kind == "Dense":
                layout.layers.append(Dense(config))
                layout.layers[-1].load_state_dict(self._weights(path, safetensors_only))
                return
            flagged = [mode for flag, mode in _POOLING_FLAGS.items() if config.get(f"pooling_mode_{flag}")]
            modes = config.get("pooling_mode") or flagged or "mean"
            layout.modes = [modes] if isinstance(modes, str) else modes
            layout.pools_prefix = config.get("include_prompt", True)
            require(set(layout.modes) <= set(get_args(Pooling)), f"it pools by {modes}")

    def _weights(self, path: str, safetensors_only: bool) -> dict[str, Tensor]:
        if file := self._file(f"{path}/model.safetensors"):
            return load_file(file)
        if safetensors_only or not (file := self._file(f"{path}/pytorch_model.bin")):
            raise InputError(f"it lacks {path}/model.safetensors")
        return torch.load(file, map_location="cpu", weights_only=True)

    def _file(self, name: str) -> Path | None:
        if self._path.is_dir():
            return self._path / name if (self._path / name).is_file() else None
        # The hub's cache also remembers that a file does not exist, so no network is needed a second time.
        found = try_to_load_from_cache(self.name, name, revision=self._revision)
        try:
            if found is None and not self._unreachable:
                found = hf_hub_download(self.name, name, revision=self._revision)
        except Exception as error:
            responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
            if any(getattr(response, "status_code", None) == HTTPStatus.NOT_FOUND for response in responses):
                self._remember_absent(name)
            else:
                self._unreachable = True
                warn(f"Cannot ask the hub how {self.name} pools and prompts, so defaults stand in until it answers.")
        return Path(found) if isinstance(found, str) else None

    def _remember_absent(self, name: str) -> None:
        """Note in the hub's cache that a file does not exist.

        The hub's client does that itself, but only for a 404 with headers that a mirror leaves out.
        """
        snapshot = Path(str(try_to_load_from_cache(self.name, "config.json", revision=self._revision))).parent
        with suppress(OSError, IndexError):
            mark = snapshot.parents[1] / ".no_exist" / snapshot.name / name
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()

    @staticmethod
    def _json(path: Path | None) -> Any:
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise InputError(f"{path} is damaged. Copy the encoder again.") from error


def declare(target: Path, layout: Layout, prefix: str, width: int, max_length: int) -> None:
    """Write the files that :class:`Declarations` and sentence-transformers read. ``width`` is that of a token."""

    def write(name: str, content: Any) -> None:
        (target / name).parent.mkdir(exist_ok=True)
        (target / name).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")

    paths = {"": "Transformer", "1_Pooling": "Pooling"}
    write("1_Pooling/config.json", _pooling_config(layout, width))
    for number, layer in enumerate(layout.layers, 2):
        path = f"{number}_{type(layer).__name__}"
        paths[path] = type(layer).__name__
        write(f"{path}/config.json", layer.config)
        if isinstance(layer, Dense):
            save_file(layer.state_dict(), target / path / "model.safetensors")
    modules = [
        {"idx": number, "name": str(number), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for number, (path, kind) in enumerate(paths.items())
    ]
    write(_MODULES, modules)
    write(_PROMPTS, {"prompts": {"text": prefix}, "default_prompt_name": "text"})
    write(_TRANSFORMER, {"max_seq_length": max_length, "do_lower_case": layout.lower_case})


def _pooling_config(layout: Layout, width: int) -> dict[str, Any]:
    """Describe the pooling in the oldest spelling that can, as sentence-transformers refuses one that is new to it."""
    config: dict[str, Any] = {"word_embedding_dimension": width}
    modes = ["mean"] if layout.modes == [WITH_WORDS] else layout.modes
    if modes == [mode for mode in _POOLING_FLAGS.values() if mode in modes]:
        config |= {f"pooling_mode_{flag}": mode in modes for flag, mode in _POOLING_FLAGS.items()}
    else:
        config["pooling_mode"] = modes
    if not layout.pools_prefix:
        config["include_prompt"] = False
    return config
