"""A module on its way to and from disk: our part of a Lightning checkpoint, and the model folder."""

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import torch
from lightning import Trainer
from lightning.pytorch.utilities.seed import isolate_rng
from torch import Tensor

from llp_lightning._utils.class_paths import class_path
from llp_lightning._utils.errors import InputError, option, require
from llp_lightning._utils.messages import warn
from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.models.checkpoints import FORMAT_VERSION, KEY, UnreadableError, module_in, own_part, read_checkpoint
from llp_lightning.models.description import ModelDescription
from llp_lightning.models.encoders.encoder import OLDER_READING
from llp_lightning.models.encoders.known_models import E5_NAME, E5_PREFIX
from llp_lightning.models.storage import save_model
from llp_lightning.modules.encoding import EncodingModule

# The arguments that every stored optimizer depends on, and those that one of a subclass may depend on too.
_WHAT_IS_TRAINED = ("finetune", "freeze_word_embeddings", "frozen_layers", "lora_rank")
_OF_THE_OPTIMIZER = ("lr", "weight_decay")


def check_resumable(checkpoint: dict[str, Any], now: Mapping[str, Any], trainer: Trainer, own_optimizer: bool) -> None:
    """See that a setting which changes as a fit resumes is used or refused. The checkpoint would undo it in silence.

    ``now`` are the module's arguments. Only our own optimizer is known to take a new rate or weight decay.
    """
    before = checkpoint.get("hyper_parameters", {})
    for name in (*_WHAT_IS_TRAINED, *_OF_THE_OPTIMIZER) if own_optimizer else _WHAT_IS_TRAINED:
        require(
            (before.get(name) or False) == (now.get(name) or False),
            f"{option(f'model.{name}')} cannot change on resuming, as the checkpoint's optimizer is for "
            f"{before.get(name, False)}. Remove it, or start anew.",
        )
    require(
        before.get("standardize") in (None, now.get("standardize")),
        f"{option('model.standardize')} cannot change on resuming, as the head has learnt with it. Remove it.",
    )
    require(
        _rate_groups(before) == _rate_groups(now),
        f"The checkpoint's optimizer has other groups of weights. On resuming, {option('model.head_lr')} and "
        f"{option('model.layer_decay')} can change, but not be turned on or off.",
    )
    for callback in trainer.early_stopping_callbacks:
        if state := checkpoint.get("callbacks", {}).get(callback.state_key):
            state["patience"] = callback.patience


def _rate_groups(arguments: Mapping[str, Any]) -> tuple[bool, bool]:
    """Tell whether a module with these arguments gives its head, and each of its layers, a rate of its own."""
    return bool(arguments.get("finetune") and arguments.get("head_lr")), arguments.get("layer_decay", 1) < 1


class StoredModule(EncodingModule):
    """Writes the model's description into a checkpoint, and turns the module into a classifier and back."""

    #: What follows if a folder could not hold this module. None once that is known, or where it does not matter.
    if_unsaveable: Literal["warn", "refuse"] | None = "warn"

    def on_train_start(self) -> None:
        self.check_saveable()

    def check_saveable(self) -> None:
        """Try to save a user's subclass, so that they learn before training what a folder would lose."""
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
        checkpoint[KEY] = self.model_description.stored() | {
            "format_version": FORMAT_VERSION,
            "class_path": class_path(type(self)),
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
        # The hyperparameters have the classes and the way of reading pairs too, and a caller may override them.
        arguments = {"classes": self.classes, "pairs_apart": self.pairs_apart}
        description = ModelDescription.read({"encoder": {"pooling": "mean", "prefix": prefix}, **ours, **arguments})
        self._encode_as_recorded({**OLDER_READING, **description.encoder})
        self.adopt_description(description, None)
        self._add_adapters()
        self._dropout_seed = ours["dropout_seed"]
        if ours["frozen_encoder"]:
            require(
                ours["frozen_encoder"] == self.encoder.identity(),
                f"The checkpoint's head was trained on other vectors than {self.encoder_name} now gives. "
                "Use the same encoder, pooling, max_length and prefix.",
            )
            checkpoint["state_dict"].update(self.encoder.state_dict(prefix="encoder."))
        elif not self.finetune:
            was_unfrozen = not checkpoint.get("hyper_parameters", {}).get("finetune")
            require(was_unfrozen, f"The checkpoint holds a fine-tuned encoder. Pass {option('finetune', True)}.")
            self.start_finetuning()
        require(
            _shapes(self.state_dict()) == _shapes(checkpoint["state_dict"]),
            "The checkpoint does not fit this model. Use the config that it was trained with.",
        )

    def restore_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Take a checkpoint's weights, and all that gives them their meaning."""
        self._ensure_built()
        self.on_load_checkpoint(checkpoint)
        self.load_state_dict(checkpoint["state_dict"])

    def _encode_as_recorded(self, recorded: Mapping[str, Any]) -> None:
        """Load the encoder again if its files now give other settings than a checkpoint was trained with."""
        options = self.encoder_options | {k: v for k, v in recorded.items() if self.encoder_options.get(k) is None}
        if any(self.encoder.settings[name] != options[name] for name in recorded):
            self.encoder_options, self._store, device = options, None, self.device
            del self.encoder, self.head
            self.configure_model()
            self.to(device)

    def load_classifier(self, classifier: TextClassifier) -> None:
        """Take the encoder, head and classes of a saved model."""
        stored = classifier.model
        self.encoder_name, stored.encoder.token_budget = stored.encoder.name, self.encoder_options["token_budget"]
        self.adopt_description(stored.model_description, stored.encoder)
        if stored.own_parts:
            require(
                type(self) is type(stored), f"The folder holds a {type(stored).__name__}. Remove {option('model')}."
            )
            self.load_state_dict(stored.state_dict())
        self.head = stored.head

    def to_classifier(
        self, record: dict[str, Any] | None = None, attachments: dict[str, str] | None = None
    ) -> TextClassifier:
        """Return a copy of the model as it is now, to predict with and to save. It keeps a subclass's forward pass."""
        self._ensure_built()
        return TextClassifier(self.for_inference(), record, attachments)


def _shapes(state: Mapping[str, Tensor]) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in state.items()}
