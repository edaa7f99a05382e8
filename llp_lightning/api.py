"""``llp.fit``: what ``lightning fit`` does, from Python."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from llp_lightning.answers.classifier import TextClassifier
from llp_lightning.common.class_paths import Described, class_path, describe
from llp_lightning.common.errors import InputError, as_argument, spelling
from llp_lightning.common.messages import say
from llp_lightning.common.precisions import Precision
from llp_lightning.encoders.pooling import Pooling
from llp_lightning.losses import BagLoss
from llp_lightning.recipes.config.files import short_key
from llp_lightning.recipes.config.parser import started
from llp_lightning.recipes.config.resolve import KEYS, Request, resolve
from llp_lightning.recipes.train import train
from llp_lightning.supervision import Selector
from llp_lightning.tables.table import TableSource, names_in

_ARGUMENTS = {key: name for name, key in KEYS.items()}


def fit(
    texts: TableSource = None,
    proportions: TableSource | None = None,
    keywords: TableSource | None = None,
    *,
    encoder: str | os.PathLike[str] | None = None,
    finetune: bool = False,
    loss: BagLoss | str | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    group_column: str | Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    max_length: int | None = None,
    seed: int | None = None,
    report_texts: bool | None = None,
    recipe: str | None = None,
    selector: Selector | str | None = None,
    pooling: Pooling | None = None,
    encoding: str | None = None,
    precision: Precision | None = None,
    descriptions: TableSource | None = None,
    labels: TableSource | None = None,
    other: str | None = None,
    multi_label: bool = False,
    scale: Sequence[float] | None = None,
    config: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] = (),
    settings: Mapping[str, Any] | None = None,
) -> TextClassifier:
    """Train a classifier of single texts from whatever is known about them. It writes only to the cache.

    Args:
        texts: A table of texts: a path, a frame or a Dataset.
        proportions: A table with a row a group and a column a class, or a dict from group to class to number.
        keywords: A dict or a YAML or JSON file, class to list of words; or a table of ``class`` and ``keyword``.
        encoder: A model's name on the Hugging Face hub, or its folder. By default ``intfloat/e5-small-v2``.
        finetune: Whether to train the encoder too.
        loss: A loss or its name. Without a ``recipe``, naming one makes that ``single``.
        text_column: The column of texts, if that is neither ``text`` nor the only prose.
        pair_column: The column of second texts, for pairs, if that is not ``text_pair``.
        group_column: The column or columns that name a group. By default, those that both tables have.
        classes: The classes' names. With proportions, the columns that are classes, or two names for one column.
        max_length: Tokens kept of each text.
        seed: One seed gives one result. By default 0.
        report_texts: Whether the model's ``report.html`` quotes texts. By default it does not.
        recipe: ``select``, ``self_train`` or ``single``. By default the usual one for the evidence.
        selector: For ``self_train``, a selector or its name. By default LOPS.
        pooling: How a text's tokens become one vector. By default the encoder's files decide.
        encoding: That of the text files that are not Unicode. By default it is detected.
        precision: On a CPU, int8 by default. ``32-true`` is the exact one.
        descriptions: A sentence a class: a dict, a YAML or JSON file, or a table of ``class`` and ``description``.
        labels: Some texts' classes, to learn from: a table of ``text`` and ``label``, or a filled audit sheet.
            Of a list of tables, each counts, and a later one wins on the same text.
        other: The name of one more class, for the texts that are in none of the others.
        multi_label: Whether a text may have several classes, or none.
        scale: The lowest and the highest rating, if the proportions are each group's mean rating.
        config: Config files to start from. Without a ``recipe``, here or in them, that is ``single``.
        settings: Any other config keys, such as ``{"trainer.max_epochs": 3, "model": MyModule}``.
    """
    typed = {short_key(key): _word(key, value) for key, value in (settings or {}).items()}
    named: dict[str, Any] = {"loss": loss, "selector": selector}
    options: dict[str, Any] = {name: value for name, value in named.items() if isinstance(value, str)}
    options |= {"finetune": bool(finetune) or None, "report_texts": report_texts, "recipe": recipe}
    options |= {"encoder": describe(encoder), "max_length": describe(max_length), "seed": describe(seed)}
    objects = {name: value for name, value in named.items() if not isinstance(value, str)}
    objects |= {"texts": texts, "proportions": proportions, "keywords": keywords, "encoding": encoding}
    objects |= {"text_column": text_column, "pair_column": pair_column, "group_column": names_in(group_column) or None}
    objects |= {"classes": classes if isinstance(classes, str) else names_in(classes) or None}
    objects |= {"descriptions": descriptions, "labels": labels, "other": other, "multi_label": multi_label or None}
    objects |= {"scale": describe(scale)}
    with spelling(_as_argument_of_fit):
        for name, base in (("loss", BagLoss), ("selector", Selector)):
            if not isinstance(named[name], base | str | None):
                raise InputError(f"{name} must be a {base.__name__} or the name of one, not {named[name]!r}.")
            if name in objects and named[name] is not None and any(key.startswith(f"{KEYS[name]}.") for key in typed):
                raise InputError(f"settings cannot change a {name} that is an object. Give it its arguments yourself.")
        configs = [str(path) for path in ([config] if isinstance(config, str | os.PathLike) else config or ())]
        words = [f"--{key}={word}" for key, word in typed.items()]
        request = Request("fit", configs, options | {"pooling": pooling, "precision": precision}, objects, words, typed)
        with started(resolve(request), writes_logs=False) as (plan, run):
            model = train(plan, run)
    say(*model.record["summary"])
    if run.config["out"]:
        say(f"Nothing is written to {run.config['out']} until you call the model's save.")
    return model


def _word(key: str, value: Any) -> str:
    if isinstance(value, type):
        return class_path(value)
    try:
        plain = describe(value)
        return plain if isinstance(plain, str) else json.dumps(plain, default=_described, ensure_ascii=False)
    except TypeError as error:
        raise InputError(f"settings[{key!r}] is a {type(value).__name__}. Give it as a config file would.") from error


def _described(value: Any) -> Any:
    if not isinstance(value, Described | os.PathLike):
        raise TypeError
    return describe(value)


def _as_argument_of_fit(name: str, value: object) -> str:
    name = _ARGUMENTS.get(name, name)
    if name in (*KEYS, "recipe", "precision", "config", "report_texts"):
        return as_argument(name, value)
    return "help(llp.fit)" if name == "help" else f"settings[{name!r}]" + ("" if value is None else f" = {value!r}")
