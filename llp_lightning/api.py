"""``llp.fit``: what ``lightning fit`` does with its shortcuts, from Python."""

import copy
import os
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from lightning.pytorch.utilities.seed import isolate_rng
from torch import manual_seed

from llp_lightning.classifier import TextClassifier
from llp_lightning.configs import recipe_defaults
from llp_lightning.data import KeywordsDataModule, ProportionsDataModule
from llp_lightning.errors import require
from llp_lightning.losses import BagLoss
from llp_lightning.losses.base import build_loss
from llp_lightning.messages import say, warn
from llp_lightning.modules import LLPModule
from llp_lightning.modules.encoding import DEFAULT_ENCODER
from llp_lightning.report.page import attach_report
from llp_lightning.tables import TableSource
from llp_lightning.training import Run, Trainers, train
from llp_lightning.training.quiet import quiet_lightning
from llp_lightning.training.round_loop import SelfTrainOptions


def fit(
    texts: TableSource,
    proportions: TableSource | None = None,
    keywords: TableSource | None = None,
    *,
    encoder: str | os.PathLike[str] = DEFAULT_ENCODER,
    finetune: bool = False,
    loss: BagLoss | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    group_column: str | Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
    max_length: int | None = None,
    seed: int = 0,
    report_texts: bool = True,
) -> TextClassifier:
    """Train a classifier of single texts from proportions, keywords or both. It writes only to the cache.

    Args:
        texts: A table of texts: a path, a DataFrame or a Dataset.
        proportions: A table with a row a group and a column a class.
        keywords: A dict or a YAML or JSON file, class to list of words; or a table of ``class`` and ``keyword``.
        encoder: A model's name on the Hugging Face hub, or its folder.
        finetune: Whether to train the encoder too.
        loss: Naming a loss, as on the command line, makes one ``Trainer.fit`` with it in place of the default recipe.
        text_column: The column of texts, if that is neither ``text`` nor the only prose.
        pair_column: The column of second texts, for pairs, if that is not ``text_pair``.
        group_column: The column or columns that name a group. By default, those that both tables have.
        classes: The columns that are classes, or two names for a single column of shares.
        max_length: Tokens kept of each text.
        seed: One seed gives one result.
        report_texts: Whether the model's ``report.html`` quotes texts.
    """
    require(
        proportions is not None or keywords is not None, "There is nothing to learn from. Pass proportions or keywords."
    )
    require(
        proportions is not None or (group_column is None and classes is None),
        "group_column and classes need proportions.",
    )
    require(not isinstance(classes, str), "classes must be a list of names.")
    recipe = "single" if loss is not None else "self_train" if proportions is None else "select"
    config = recipe_defaults(recipe, finetune)
    model_args = config["model"].get("init_args", {}) | {
        "encoder": os.fspath(encoder),
        "finetune": finetune,
        "max_length": max_length,
    }
    data_args = config["data"].get("init_args", {}) | {
        "texts": texts,
        "keywords": keywords,
        "text_column": text_column,
        "pair_column": pair_column,
        "seed": seed,
    }
    if proportions is not None:
        data_args["proportions"] = proportions
        data_args["group_column"] = group_column if isinstance(group_column, str | None) else list(group_column)
        data_args["classes"] = None if classes is None else list(classes)
    data = (KeywordsDataModule if proportions is None else ProportionsDataModule)(**data_args)
    packaged_loss = model_args.pop("loss", None)
    loss = loss or (build_loss({"class_path": packaged_loss}) if packaged_loss else None)
    options = SelfTrainOptions(**config.get("self_train", {})) if recipe == "self_train" else None

    def make_module() -> LLPModule:
        return LLPModule(loss=copy.deepcopy(loss), **model_args)

    config |= {"seed_everything": seed, "report_texts": report_texts}
    config["model"]["init_args"] = model_args | {"loss": make_module().hparams["loss"]}
    config["data"] = {"class_path": f"llp_lightning.data.{type(data).__name__}", "init_args": _storable(data_args)}
    with quiet_lightning(), isolate_rng():
        manual_seed(seed)
        trainers = Trainers(config["trainer"] | {"logger": False, "enable_checkpointing": False})
        model, findings = train(
            recipe, Run(data, make_module, trainers, config=yaml.safe_dump(config, sort_keys=False)), options
        )
    attach_report(model, findings, report_texts)
    warn(*(line for line in model.record["warnings"] if line not in data.corpus.warnings))
    say(*model.record["summary"])
    return model


def _storable(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A table that was passed as an object stays out of the config, and so out of the model folder."""
    paths = {name: arguments[name] for name in ("texts", "proportions", "keywords") if name in arguments}
    return {
        **arguments,
        **{name: os.fspath(p) if isinstance(p, str | os.PathLike) else None for name, p in paths.items()},
    }
