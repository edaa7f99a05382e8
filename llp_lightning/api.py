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
    """Train a classifier of single texts from whatever is known about them, as `lightning fit` does.

    It writes only to the cache. Only a `config` or `settings` that name the data can replace `texts`.

    Some inputs take more forms than their flags do. `proportions` may also be a Series, a dict from group to class to
    number, or a dict from class to overall share. `keywords`, `patterns` and `descriptions` may be a dict by class,
    `labels` a list of tables, and `teacher` [a function](teachers.md#a-function).

    Returns:
        The trained `TextClassifier`, which is not saved yet.

    Args:
        encoder: An encoder's name on the Hugging Face hub, or its folder. None [follows the texts'
            language](proportions.md#encoders).
        finetune: Whether the encoder is trained too.
        loss: A `BagLoss` or its name. Without a `recipe`, naming one makes that `single`.
        max_length: The tokens that are kept of each text. None reads the whole text, in windows.
        seed: The random seed. On a CPU, one seed gives one result. None is the config's, or 0.
        report_texts: Whether the report quotes texts, and names groups. None is the config's, or `False`.
        recipe: One of the [recipes](reference.md#recipes). None is the usual one for the evidence.
        selector: For the recipe `self_train`, a `Selector` or its name. None is `LOPS()`.
        pooling: How a text's tokens become one vector, as for `LLPModule`. None lets the encoder's files decide.
        precision: The [precision](serving.md#precision). None is `int8` on a CPU, and `32-true` is the exact one.
        config: A config file to start from, or a list of them.
        settings: Any other [config keys](reference.md#config-keys), such as `{"model.lr": 1e-4, "model": MyModule}`.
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
