"""A trained classifier: strings in, class names out."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from tqdm.auto import tqdm

from llp_lightning import __version__, folder
from llp_lightning.card import model_card
from llp_lightning.encoders import Head, TextEncoder, VectorStore
from llp_lightning.encoders.store import encode
from llp_lightning.errors import InputError, require
from llp_lightning.hardware import Precision, best_device, best_precision, check_precision
from llp_lightning.staging import staged
from llp_lightning.texts import Text, as_texts, filled_rows

_TEXTS_A_BLOCK = 4096


class TextClassifier:
    """What :func:`llp_lightning.fit` returns and a model folder holds.

    Attributes:
        classes: The class names, in the order of :meth:`predict_proba`'s columns.
        record: How the model was trained. ``record["summary"]`` has it in sentences, ``record["metrics"]`` in numbers.
        attachments: Files that are saved with the model, as name and text.
    """

    def __init__(
        self,
        encoder: TextEncoder,
        head: Head,
        classes: Sequence[str],
        record: Mapping[str, Any] | None = None,
        attachments: Mapping[str, str] | None = None,
        precision: Precision | None = None,
    ) -> None:
        self.encoder, self.head = encoder.eval(), head.cpu().eval()
        self.classes = list(classes)
        self.record = dict(record or {})
        self.attachments = dict(attachments or {})
        self.precision = precision or best_precision(encoder.device)
        check_precision(self.precision)

    def __repr__(self) -> str:
        return f"TextClassifier(classes={self.classes}, encoder={self.encoder.name!r})"

    def predict(self, texts: Iterable[Text]) -> list[str | None]:
        """Each text's likeliest class, or None for an empty text. A pair is a tuple of two strings."""
        return [None if np.isnan(row[0]) else self.classes[row.argmax()] for row in self.predict_proba(texts)]

    def predict_proba(self, texts: Iterable[Text]) -> NDArray[np.float64]:
        """``[N, C]`` probabilities, with a row of NaN for an empty text."""
        return label_texts(self, as_texts(texts))[0]

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model folder, whole or not at all. ``overwrite`` replaces a model, and keeps other files in it."""
        target = Path(path).expanduser()
        require(
            overwrite or not folder.is_model_folder(target),
            f"{target} already holds a model. Choose another path, or pass overwrite=True.",
        )
        folder.check_model_path(target, overwrite)
        with staged(target) as draft:
            draft.mkdir()
            try:
                self.encoder.save(draft / folder.ENCODER)
                save_file(self.head.folded_state(), draft / folder.HEAD)
            except SafetensorError as error:
                raise OSError(f"Cannot write {target}: {error}") from error
            card = model_card(self.classes, self.encoder.name, self.record)
            for name, text in {folder.CARD: card, **self.attachments}.items():
                (draft / name).write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
            fields = {
                "written_by": __version__,
                "classes": self.classes,
                "encoder": {"name": self.encoder.name, **self.encoder.settings},
                "standardize": self.head.standardize,
                "record": self.record,
                "attachments": sorted(self.attachments),
            }
            folder.write_description(draft, fields)
            for weights in draft.rglob("*.safetensors"):
                # safetensors writes files that only their owner can read.
                shutil.copymode(draft / folder.DESCRIPTION, weights)
            _copy_other_files(target, draft)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], device: str | torch.device | None = None, precision: Precision | None = None
    ) -> "TextClassifier":
        """Open a model folder. It needs no network and runs no code from it. By default on the fastest hardware."""
        source = Path(path).expanduser()
        description = folder.read_description(source)
        try:
            settings = {name: description["encoder"][name] for name in ("pooling", "max_length", "prefix")}
            encoder = TextEncoder(str((source / folder.ENCODER).resolve()), safetensors_only=True, **settings)
            encoder.name = description["encoder"]["name"]
            with torch.random.fork_rng(devices=[]):
                head = Head(encoder.dimension, len(description["classes"]), description["standardize"])
            head.load_state_dict(load_file(source / folder.HEAD))
        except (KeyError, TypeError, RuntimeError) as error:
            raise InputError(
                f"{source / folder.DESCRIPTION} does not fit its weights. Copy the folder again."
            ) from error
        files = [source / name for name in description["attachments"]]
        attachments = {file.name: file.read_bytes().decode(errors="replace") for file in files if file.is_file()}
        encoder.to(best_device() if device is None else device)
        return cls(encoder, head, description["classes"], description["record"], attachments, precision)


def label_texts(
    model: TextClassifier, texts: Sequence[Text], bar: tqdm | None = None, store: VectorStore | None = None
) -> tuple[NDArray[np.float64], int]:
    """``[N, C]`` probabilities, and how many texts were cut. What is in the ``store``'s cache is not encoded again."""
    probabilities = np.full((len(texts), len(model.classes)), np.nan)
    filled, truncated = filled_rows(texts), 0
    for start in range(0, len(filled), _TEXTS_A_BLOCK):
        places = filled[start : start + _TEXTS_A_BLOCK]
        block = [texts[place] for place in places]
        vectors, cut = store.encode_once(block, bar) if store else encode(model.encoder, block, model.precision, bar)
        with torch.no_grad():
            probabilities[places] = model.head(vectors).double().softmax(-1).numpy()
        truncated += sum(cut)
    return probabilities, truncated


def _copy_other_files(old: Path, new: Path) -> None:
    if not folder.is_model_folder(old):
        return
    ours = folder.own_files(old)
    for entry in old.iterdir():
        if entry.name not in ours and not (new / entry.name).exists():
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, new / entry.name, symlinks=True)
            else:
                shutil.copy2(entry, new / entry.name, follow_symlinks=False)
