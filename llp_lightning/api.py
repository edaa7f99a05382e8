"""``llp.fit``: what ``lightning fit`` does, from Python."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from llp_lightning._utils.class_paths import Described, class_path, describe
from llp_lightning._utils.errors import InputError, as_argument, require, spelling
from llp_lightning._utils.messages import say
from llp_lightning._utils.precisions import Precision
from llp_lightning.evidence.kinds import INPUTS, checked_inputs, takes_options
from llp_lightning.inference.classifier import TextClassifier
from llp_lightning.io.table import TableSource
from llp_lightning.losses.base import BagLoss
from llp_lightning.models.encoders.pooling import Pooling
from llp_lightning.supervision.selectors import Selector
from llp_lightning.training.config.files import short_key
from llp_lightning.training.config.request import KEYS, Request, is_table_in_memory
from llp_lightning.training.config.start import started, train

_ARGUMENT_OF_KEY = {key: name for name, key in KEYS.items()}
_OTHER_ARGUMENTS = ("recipe", "precision", "config", "report_texts")


@takes_options(INPUTS.values())
def fit(
    texts: TableSource = None,
    proportions: TableSource | None = None,
    keywords: TableSource | None = None,
    *,
    encoder: str | os.PathLike[str] | None = None,
    finetune: bool = False,
    loss: BagLoss | str | None = None,
    max_length: int | None = None,
    seed: int | None = None,
    report_texts: bool | None = None,
    recipe: str | None = None,
    selector: Selector | str | None = None,
    pooling: Pooling | None = None,
    precision: Precision | None = None,
    config: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    settings: Mapping[str, Any] | None = None,
    **inputs: Any,
) -> TextClassifier:
    """Train a classifier of single texts from whatever is known about them. It writes only to the cache.

    A table is a path, a frame, a Dataset or a dict.

    Args:
        encoder: A model's name on the Hugging Face hub, or its folder. By default it follows the texts' language.
        finetune: Whether to train the encoder too.
        loss: A loss or its name. Without a ``recipe``, naming one makes that ``single``.
        max_length: Tokens kept of each text. By default the whole text counts.
        seed: On a CPU, one seed gives one result. By default 0.
        report_texts: Whether the model's ``report.html`` quotes texts, and names groups. By default it does not.
        recipe: ``select``, ``self_train`` or ``single``. By default the usual one for the evidence.
        selector: For ``self_train``, a selector or its name. By default LOPS.
        pooling: How a text's tokens become one vector. By default the encoder's files decide.
        precision: On a CPU, int8 by default. ``32-true`` is the exact one.
        config: Config files to start from.
        settings: Any other config keys, such as ``{"trainer.max_epochs": 3, "model": MyModule}``.
    """
    options = {
        "encoder": encoder,
        "finetune": bool(finetune) or None,
        "loss": loss,
        "max_length": max_length,
        "seed": seed,
        "report_texts": report_texts,
        "recipe": recipe,
        "selector": selector,
        "pooling": pooling,
        "precision": precision,
    }
    with spelling(_as_argument_of_fit):
        for name, base in (("loss", BagLoss), ("selector", Selector)):
            if not isinstance(options[name], base | str | None):
                raise InputError(f"{name} must be a {base.__name__} or the name of one, not {options[name]!r}.")
        options |= checked_inputs({"texts": texts, "proportions": proportions, "keywords": keywords, **inputs})
        paths = [config] if isinstance(config, str | os.PathLike) else config or ()
        request = Request("fit", [os.fspath(path) for path in paths], _values_by_key(options, settings or {}))
        with started(request, writes_logs=False) as (parsed, prepared):
            model = train(parsed, prepared)
    say(*model.record["summary"])
    if prepared.settings.out:
        say(f"Nothing is written to {prepared.settings.out} until you call the model's save.")
    return model


def _values_by_key(options: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    values = {KEYS.get(name, name): value for name, value in options.items() if value is not None}
    # A key that ends in + adds to a list, as a flag does.
    values |= {short_key(key) + ("+" if key.endswith("+") else ""): value for key, value in settings.items()}
    for key, value in values.items():
        if isinstance(value, Described) and key.count(".") == 1:
            require(
                not any(other.startswith(f"{key}.") for other in values),
                f"settings cannot change a {key.partition('.')[2]} that is an object. Give it its arguments yourself.",
            )
        else:
            path = os.fspath(value) if isinstance(value, os.PathLike) else value
            values[key] = path if is_table_in_memory(key, path) else _as_in_a_config(key, path)
    return values


def _as_in_a_config(key: str, value: Any) -> Any:
    """Return a value in the types that a config file holds, so that the saved config can repeat the run."""
    if isinstance(value, type):
        return class_path(value)
    value = describe(value)
    if isinstance(value, Mapping):
        return {name: _as_in_a_config(key, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_in_a_config(key, item) for item in value]
    require(
        isinstance(value, str | int | float | None),
        f"settings[{key!r}] is a {type(value).__name__}. Give it as a config file would.",
    )
    return value


def _as_argument_of_fit(name: str, value: object) -> str:
    """Spell an option in a message as a caller of ``fit`` would write it."""
    name = _ARGUMENT_OF_KEY.get(name, name)
    if name in KEYS or name in _OTHER_ARGUMENTS:
        return as_argument(name, value)
    if name == "help":
        return "help(llp.fit)"
    return f"settings[{name!r}]" if value is None else f"settings[{name!r}] = {value!r}"
