"""The three ways to learn. Each function shows its whole method, and the table below them has their defaults."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from llp_lightning._utils.randomness import Stream
from llp_lightning.callbacks.frozen_vectors import cache_vectors, frozen_embedder
from llp_lightning.models.text_model import Embed
from llp_lightning.supervision.learning_order import Round
from llp_lightning.training import checks
from llp_lightning.training.finetune import finetune
from llp_lightning.training.fit_head import fit_head, install_head
from llp_lightning.training.head_search import HeadSearch
from llp_lightning.training.inputs import FitInputs
from llp_lightning.training.pseudo_labels import PseudoLabels, pseudo_label
from llp_lightning.training.results import Fit, Notes
from llp_lightning.training.runtime.prediction import predict_held_out
from llp_lightning.training.self_training.stages import filter_by_lops, self_train_module
from llp_lightning.training.self_training.steps import Steps
from llp_lightning.training.settings import SelfTrainOptions
from llp_lightning.training.teacher import ask_teacher
from llp_lightning.training.train_once import Resuming, train_once


def select(inputs: FitInputs) -> Fit:
    """Fit a linear head to the groups and labels. Held-out ones choose its penalty, and its trust in signals."""
    data, corpus, trainers, options = inputs.data, inputs.corpus, inputs.trainers, inputs.settings.select
    module = checks.module_for_select(inputs)
    embed = frozen_embedder(module, trainers.device)

    prompts = checks.prompts_for_select(corpus, options.class_names, bool(module.pairs_apart))
    pseudo_labels, notes = _pseudo_labels(inputs, embed, options.class_names, SelfTrainOptions.neighbours)
    rounds: list[Round] = []
    if pseudo_labels and corpus.weak_labels and corpus.task.picks_one_class:
        pseudo_labels, rounds = filter_by_lops(
            pseudo_labels, module, data, trainers, SELF_TRAIN.defaults(is_linear=True)
        )

    fit_to = partial(fit_head, corpus, prompts, pseudo_labels, embed, HeadSearch(options, module.loss, data.seed))
    # Without validation bags, the training bags take turns to judge the head too.
    fitted = fit_to(corpus.train and data.training_bags(0), measure_error=corpus.validation is None)
    install_head(fitted.head, module)

    if module.finetune:
        fit = finetune(module, data, trainers, fitted, refit=fit_to)
    elif corpus.validation is not None:
        fit = Fit(module, fitted.notes, predict_held_out(trainers, module, data))
    else:
        fit = Fit(module, fitted.notes, fitted.held_out)
    return replace(fit, notes=notes + fit.notes, rounds=rounds, pseudo_labels=fitted.pseudo_labels)


def self_train(inputs: FitInputs) -> Fit:
    """Learn from weak signals alone: the label model guesses, a selector filters, and a classifier learns the rest."""
    data, corpus, trainers, options = inputs.data, inputs.corpus, inputs.trainers, inputs.settings.self_train
    checks.check_suits_self_train(data, options)
    source = inputs.built_module()
    needs_neighbours = (options.neighbours and options.rounds > 1) or corpus.validation
    if needs_neighbours or not source.finetune:
        cache_vectors(source, corpus.texts)

    pseudo_labels, notes = None, Notes()
    if options.label_model:
        embed = frozen_embedder(source, trainers.device)
        pseudo_labels, notes = _pseudo_labels(inputs, embed, tries_names=True, neighbours=options.neighbours)
    steps = Steps(data, trainers, inputs.new_module, source, pseudo_labels, data.batch_size)
    fit = self_train_module(steps, options, inputs.config_text)
    return replace(fit, notes=notes + fit.notes, pseudo_labels=pseudo_labels)


def _pseudo_labels(
    inputs: FitInputs, embed: Embed, tries_names: bool, neighbours: int
) -> tuple[PseudoLabels | None, Notes]:
    """Ask any teacher, and hand its answers to the label model with all other weak signals."""
    lesson = ask_teacher(inputs.corpus, embed, inputs.trainers.device)
    generator = inputs.data.generator(Stream.NEIGHBOUR)
    pseudo_labels = pseudo_label(inputs.corpus, lesson, embed, tries_names, neighbours, generator)
    if lesson is None:
        return pseudo_labels, Notes()
    metrics = {"teacher_texts": len(lesson.answers), "teacher_abstained": lesson.abstentions}
    return pseudo_labels, Notes(details=[lesson.sentence], metrics=metrics)


def single(inputs: FitInputs) -> Fit:
    """Run one plain ``Trainer.fit`` on the bags, or else on the majority vote of keywords, patterns or columns."""
    checks.check_suits_single(inputs.corpus, inputs.settings.ckpt_path)
    resuming = Resuming(inputs.settings.ckpt_path, inputs.resumes_in, inputs.config_text)
    return train_once(inputs.new_module, inputs.data, inputs.trainers, resuming)


#: The settings that every recipe starts from, by their config keys.
COMMON_DEFAULTS = {
    "trainer.devices": 1,
    "trainer.gradient_clip_val": 1.0,
    "trainer.num_sanity_val_steps": 0,
    "trainer.log_every_n_steps": 10,
    "trainer.enable_model_summary": False,
    # The loaders share out whole bags themselves.
    "trainer.use_distributed_sampler": False,
}


@dataclass(frozen=True)
class Recipe:
    """A way to learn.

    Attributes:
        name: What a user calls it.
        does: What it does, to end a sentence with.
        run: The method itself.
        settings: Its defaults, by their config keys.
        if_finetuned: The defaults that replace those if the encoder is trained too.
        if_linear: Those that replace them for the usual head on a frozen encoder. One plain fit also needs groups.
    """

    name: str
    does: str
    run: Callable[[FitInputs], Fit]
    settings: Mapping[str, Any]
    if_finetuned: Mapping[str, Any] = field(default_factory=dict)
    if_linear: Mapping[str, Any] = field(default_factory=dict)

    def defaults(self, finetunes: bool = False, is_linear: bool = False) -> dict[str, Any]:
        special = self.if_finetuned if finetunes else self.if_linear if is_linear else {}
        return {**COMMON_DEFAULTS, **self.settings, **special}


SELECT = Recipe(
    "select",
    "a head whose regularisation held-out groups choose",
    select,
    {"trainer.enable_checkpointing": False},
    if_finetuned={
        "trainer.max_epochs": 4,
        "model.lr": 1e-4,
        # The head is fitted already.
        "model.head_lr": None,
        "model.freeze_word_embeddings": True,
        "data.validation_fraction": 0.15,
    },
)
SELF_TRAIN = Recipe(
    "self_train",
    "a label model gives pseudo-labels, and LOPS or another selector filters them",
    self_train,
    {
        "trainer.max_epochs": 4,
        # Under Adam, clipping the first steps enlarges the later ones, which learn the wrong labels.
        "trainer.gradient_clip_val": None,
        "trainer.enable_checkpointing": False,
        # On bags of one text, this is the cross-entropy.
        "model.loss": "llp_lightning.losses.DLLPLoss",
        "model.lr": 3e-3,
    },
    # The rates are those of the LOPS paper.
    if_finetuned={
        "trainer.gradient_clip_val": 1.0,
        "model.lr": 2e-5,
        "model.head_lr": None,
        "model.standardize": False,
        "self_train.threshold": 0.6,
        "self_train.neighbours": 0,
    },
    # Without the decay, a head would learn the wrong pseudo-labels that are left.
    if_linear={"model.lr": 2e-2, "model.weight_decay": 2.0},
)
SINGLE = Recipe(
    "single",
    "one plain Trainer.fit",
    single,
    {"trainer.max_epochs": 10, "data.validation_fraction": 0.1},
    # A few hundred groups cannot pin down a head's thousand weights. This decay does the work of select's penalty.
    if_linear={"model.lr": 1e-2, "model.weight_decay": 2.0},
)
RECIPES = {recipe.name: recipe for recipe in (SELECT, SELF_TRAIN, SINGLE)}
