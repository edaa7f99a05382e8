"""A module on its way to and from disk: our part of a Lightning checkpoint, and the model folder."""

import pickle
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, Self

import torch
from lightning.pytorch.utilities.seed import isolate_rng

from llp_lightning.answers.classifier import TextClassifier
from llp_lightning.common.class_paths import class_path
from llp_lightning.common.errors import InputError, option, require
from llp_lightning.common.messages import warn
from llp_lightning.common.precisions import INT8
from llp_lightning.encoders.known_models import E5_NAME, E5_PREFIX
from llp_lightning.heads.head import Head
from llp_lightning.model.storage import save_model
from llp_lightning.modules.encoding import EncodingModule
from llp_lightning.supervision.task import Task

KEY = "llp_lightning"
FORMAT_VERSION = 2


class UnreadableError(InputError):
    """The file is damaged, or holds objects that only a trusting load can read."""


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Runs no code from the file, and reads its weights only when they are used."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (RuntimeError, pickle.UnpicklingError, EOFError, OSError) as error:
        raise UnreadableError(
            f"{path} is damaged, or is no checkpoint. Pass a .ckpt file or a model folder."
        ) from error
    own_part(checkpoint, str(path))
    return checkpoint


def own_part(checkpoint: Any, name: str = "The checkpoint") -> Mapping[str, Any]:
    """What ``on_save_checkpoint`` stored, once it is known to be of a format that this release reads."""
    require(isinstance(checkpoint, dict) and KEY in checkpoint, f"{name} was not written by llp-lightning.")
    version = checkpoint[KEY]["format_version"]
    require(
        version <= FORMAT_VERSION,
        f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade llp-lightning.",
    )
    return checkpoint[KEY]


def module_in(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """The ``class_path`` and ``init_args`` of the module that wrote it."""
    ours, arguments = own_part(checkpoint), dict(checkpoint["hyper_parameters"])
    if arguments.get("loss", {}).get("class_path") == "llp_lightning.losses.CountLoss":
        # The default, which a subclass that fixes its loss does not take as an argument.
        del arguments["loss"]
    if ours["format_version"] == 1 and ours["class_path"] == "llp_lightning.modules.LLPModule":
        arguments.setdefault("pooling", "mean")
    return {"class_path": ours["class_path"], "init_args": arguments}


class StoredModule(EncodingModule):
    #: What follows if a folder could not hold this module. None once that is known, or where it does not matter.
    if_unsaveable: Literal["warn", "refuse"] | None = "warn"

    def on_train_start(self) -> None:
        self.check_saveable()

    def check_saveable(self) -> None:
        """Try it, for a user's subclass."""
        if not (self.if_unsaveable and self.is_subclassed):
            return
        with tempfile.TemporaryDirectory() as scratch, isolate_rng():
            try:
                save_model(self.for_inference(shares_encoder=True), Path(scratch, "model"), {}, {})
            except InputError as error:
                without = f"To train without a folder, pass {option('save_model', False)}."
                require(self.if_unsaveable == "warn", f"{error} {without}")
                warn(f"This model can be trained and used, but not saved as a folder. {error}")
                self.if_unsaveable = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[KEY] = {
            "format_version": FORMAT_VERSION,
            "class_path": class_path(type(self)),
            "standardize": getattr(self.head, "standardize", False),
            "pairs": self.takes_pairs,
            "task": asdict(self.label_task),
            "precision": INT8 if self.vector_precision == INT8 else None,
            "encoder": {name: self.encoder.settings[name] for name in ("pooling", "prefix")},
            "dropout_seed": self._dropout_seed,
            "frozen_encoder": None if self.finetune else self.encoder.identity(),
        }
        if not self.finetune:
            state = checkpoint["state_dict"]
            checkpoint["state_dict"] = {name: value for name, value in state.items() if not name.startswith("encoder.")}

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:
        # Before the module is made: a newer format may hold settings that this release does not know.
        if isinstance(checkpoint_path, str | Path) and Path(checkpoint_path).is_file():
            with suppress(UnreadableError):
                stored = module_in(read_checkpoint(Path(checkpoint_path)))["init_args"]
                kwargs = {name: stored[name] for name in ("pooling",) if name in stored} | kwargs
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        ours = own_part(checkpoint)
        # Format 1 never read an encoder's own files, and looked for e5 anywhere in its path.
        prefix = E5_PREFIX if E5_NAME.search(self.encoder_name) else ""
        self._encode_as_recorded(ours.get("encoder", {"pooling": "mean", "prefix": prefix}))
        self.takes_pairs, self._dropout_seed = ours.get("pairs"), ours["dropout_seed"]
        self.label_task = Task.read(ours.get("task"))
        self.vector_precision = self.vector_precision or ours.get("precision")
        if isinstance(self.head, Head):
            self.head.standardize = ours["standardize"]
        if ours["frozen_encoder"]:
            require(
                ours["frozen_encoder"] == self.encoder.identity(),
                f"The checkpoint's head was trained on other vectors than {self.encoder_name} now gives. "
                "Use the same encoder, pooling, max_length and prefix.",
            )
            checkpoint["state_dict"].update(self.encoder.state_dict(prefix="encoder."))
        else:
            require(self.finetune, f"The checkpoint holds a fine-tuned encoder. Pass {option('finetune', True)}.")
        shapes = [
            {name: value.shape for name, value in s.items()} for s in (self.state_dict(), checkpoint["state_dict"])
        ]
        require(
            shapes[0] == shapes[1], "The checkpoint does not fit this model. Use the config that it was trained with."
        )

    def _encode_as_recorded(self, recorded: dict[str, Any]) -> None:
        """A checkpoint keeps its pooling and prefix, whatever its encoder's files say today."""
        options = self.encoder_options | {k: v for k, v in recorded.items() if self.encoder_options[k] is None}
        if any(self.encoder.settings[name] != options[name] for name in recorded):
            self.encoder_options, self._store, device = options, None, self.device
            del self.encoder, self.head
            self.configure_model()
            self.to(device)

    def load_classifier(self, classifier: TextClassifier) -> None:
        """Take the encoder, head and classes of a saved model."""
        stored = classifier.model
        self.encoder_name, self.takes_pairs = stored.encoder.name, stored.takes_pairs
        self.label_task = stored.label_task
        stored.encoder.token_budget = self.encoder_options["token_budget"]
        self.pairs_apart, self.vector_precision = stored.pairs_apart, self.vector_precision or stored.vector_precision
        self.assemble(stored.classes, stored.encoder)
        if stored.own_parts:
            require(
                type(self) is type(stored), f"The folder holds a {type(stored).__name__}. Remove {option('model')}."
            )
            self.load_state_dict(stored.state_dict())
        self.head = stored.head

    def to_classifier(
        self, record: dict[str, Any] | None = None, attachments: dict[str, str] | None = None
    ) -> TextClassifier:
        """A copy of the model as it is now, to predict with and to save. It keeps a subclass's forward pass."""
        self._ensure_built()
        return TextClassifier(self.for_inference(), record, attachments)
