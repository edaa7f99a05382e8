"""Refuse what a recipe cannot learn from, before the long work."""

from pathlib import Path

from lightning.pytorch.utilities.seed import isolate_rng

from llp_lightning._utils.errors import InputError, in_prose, option, require
from llp_lightning._utils.messages import warn
from llp_lightning._utils.texts import are_pairs
from llp_lightning.callbacks import LOPSCallback
from llp_lightning.callbacks.subclass_checks import check_saveable
from llp_lightning.data import BagDataModule
from llp_lightning.evidence.class_names import CLASS_NAME, signal_of_names
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.reading import check_has_evidence, constraint_options
from llp_lightning.evidence.signals import ClassPrompts
from llp_lightning.models.heads.head import is_linear
from llp_lightning.models.subclassing import custom_parts, is_subclassed, overridden
from llp_lightning.modules.llp import LLPModule
from llp_lightning.modules.metrics import class_numbers
from llp_lightning.training.inputs import FitInputs
from llp_lightning.training.runtime.trainers import callbacks_in
from llp_lightning.training.settings import SelfTrainOptions

_FEWEST_TO_JUDGE_FINETUNING = 3
_WEAK_SIGNALS = ("keywords", "patterns", "votes", "classes", "descriptions")
_TRAINER_HOOKS = ("predict_bags", "training_step", "configure_optimizers")


def check_inputs(inputs: FitInputs) -> None:
    """Read all the files, and refuse what no recipe can use."""
    corpus, test_set = inputs.corpus, inputs.data.test_set
    check_has_evidence(corpus)
    require(
        not inputs.template.pairs_apart or are_pairs(corpus.texts),
        f"{option('model.pairs_apart')} is for pairs of texts. Remove it, or pass {option('pair_column')}.",
    )
    require(
        not any(isinstance(callback, LOPSCallback) for callback in callbacks_in(inputs.trainers.settings)),
        "LOPSCallback only records a probe, and stops it early. To train on the texts that it would keep, remove it "
        f"and pass {option('recipe', 'self_train')}, with {option('self_train.selector')} if you like.",
    )
    if test_set:
        corpus.task.check_supports("accuracy", option("data.test_texts"))
        class_numbers(test_set.labels, corpus.classes)


def try_saving(inputs: FitInputs, will_be_saved: bool) -> None:
    """Try to save a user's subclass before the texts are encoded. Each ``Trainer.fit`` tries again, after its hooks."""
    template = inputs.template
    if will_be_saved:
        template.if_unsaveable = "refuse"
    elif not inputs.settings.save_model:
        template.if_unsaveable = None
    if template.if_unsaveable and is_subclassed(template):
        with isolate_rng():
            module = inputs.built_module()
        check_saveable(module)
        template.if_unsaveable = module.if_unsaveable


def module_for_select(inputs: FitInputs) -> LLPModule:
    """Build a module whose head can be fitted to the constraints without a Trainer."""
    _check_suits_select(inputs.data, inputs.template)
    module = inputs.built_module()
    is_undecided = module.takes_pairs and module.pairs_apart is None and not custom_parts(module)
    if is_undecided and not module.encoder.is_cross_encoder and not overridden(module, "build_head"):
        # A linear head cannot compare two texts that were read as one, so they are encoded apart.
        module.pairs_apart = True
        del module.head
        module.configure_model()
        module.to(inputs.trainers.device)
    _check_head_is_linear(module)
    return module


def prompts_for_select(corpus: Corpus, tries_names: bool, pairs_apart: bool) -> list[ClassPrompts]:
    """Return the corpus's class prompts. If it ``tries_names``, the classes' names come first, even unasked."""
    prompts = [signal for signal in corpus.class_prompts if signal.name != CLASS_NAME]
    require(not (pairs_apart and prompts), "The descriptions say nothing of how two texts compare. Remove them.")
    require(
        tries_names or prompts or corpus.weak_labels or corpus.has_constraints,
        f"The classes' names are all that is known. Remove {option('select.class_names')}.",
    )
    return [signal_of_names(corpus), *prompts] if tries_names and not pairs_apart else prompts


def _check_suits_select(data: BagDataModule, template: LLPModule) -> None:
    corpus = data.corpus
    validation = corpus.validation
    loss = template.loss
    single = option("recipe", "single")
    require(not data.redraws_bags, f"The recipe 'select' needs fixed bags. For redrawn ones, pass {single}.")
    require(
        corpus.has_constraints or not corpus.task.picks_one_class,
        f"The recipe 'select' needs {constraint_options()}. Pass {option('recipe', 'self_train')}.",
    )
    require(
        not (loss.needs_labels or loss.needs_embeddings),
        f"The recipe 'select' cannot fit a head with {type(loss).__name__}. Pass {single}.",
    )
    require(
        corpus.has_constraints or not (template.finetune or data.validation_fraction),
        f"There are no groups or labels to hold out. Add {constraint_options()}, or remove {option('finetune', True)} "
        f"and {option('data.validation_fraction')}.",
    )
    require(
        not template.finetune or (validation is not None and len(validation) >= _FEWEST_TO_JUDGE_FINETUNING),
        f"{option('finetune', True)} needs {_FEWEST_TO_JUDGE_FINETUNING} held-out groups to tell whether it helped. "
        f"Leave it out, or raise {option('data.validation_fraction')}.",
    )


def _check_head_is_linear(module: LLPModule) -> None:
    """Refuse a subclass whose changes L-BFGS would pass over, or warn of them if they only concern training."""
    name = type(module).__name__
    single = option("recipe", "single")
    ignored = overridden(module, "forward")
    if not module.finetune:
        ignored += overridden(module, "bag_losses")
    if custom_parts(module) == ["forward"]:
        ignored.append("forward")
    if not is_linear(module.head):
        ignored.append("head")
    if ignored:
        raise InputError(f"The recipe 'select' fits a linear head, without {name}.{ignored[0]}. Pass {single}.")
    trained = {key.partition(".")[0] for key, weight in module.named_parameters() if weight.requires_grad}
    unused = overridden(module, *_TRAINER_HOOKS) + sorted(trained - {"head"})
    if unused and not module.finetune:
        warn(
            f"The recipe 'select' fits the head alone, without {name}'s {', '.join(unused)}. For those, pass {single}."
        )


def check_suits_self_train(data: BagDataModule, options: SelfTrainOptions) -> None:
    """Refuse to learn from weak signals alone where there are none, or where there is more."""
    corpus = data.corpus
    fraction = data.validation_fraction
    corpus.task.check_supports("rounds", option("recipe", "self_train"))
    require(
        corpus.signals,
        f"The recipe 'self_train' needs {in_prose(list(map(option, _WEAK_SIGNALS)), 'or')}.",
    )
    require(
        options.label_model or (corpus.pseudo_labelled and not corpus.descriptions and not corpus.teacher),
        f"Only the label model can use names, descriptions or a teacher. Remove {option('self_train.label_model')}.",
    )
    require(
        not corpus.has_constraints,
        f"The recipe 'self_train' cannot use proportions or labels. For those, pass {option('recipe', 'select')}.",
    )
    require(
        options.selector.needs_probe or options.probe_epochs == SelfTrainOptions.probe_epochs,
        f"{type(options.selector).__name__} trains no probe. Remove {option('self_train.probe_epochs')}.",
    )
    require(
        not fraction or (corpus.matches and len(corpus.weak_labels) == 1 and corpus.train and not corpus.teacher),
        f"{option('data.validation_fraction')} holds out texts that keywords alone have labelled. Remove it.",
    )
    require(
        not fraction or (corpus.validation is not None and data.training_bags(0).counts.sum(0).all()),
        f"The keywords match too few texts to hold out {fraction:.0%} of them. Add keywords, or change "
        f"{option('data.validation_fraction')}.",
    )
    if options.selector.needs_labels:
        data.true_labels()


def check_suits_single(corpus: Corpus, checkpoint: str | None) -> None:
    """One ``Trainer.fit`` learns from bags, and can weigh no weak signal against them."""
    require(
        corpus.train is not None or not corpus.weak_labels,
        f"Some class never wins the majority vote, so one plain fit cannot learn it. Pass "
        f"{option('recipe', 'self_train')}.",
    )
    require(
        not corpus.starts_from_class_words,
        f"The recipe 'single' cannot use what the classes are called. Pass {option('recipe', 'self_train')}.",
    )
    signals = corpus.signals if corpus.has_constraints else corpus.class_prompts
    unused = [signal.plural for signal in signals if signal.name != CLASS_NAME]
    if corpus.teacher and corpus.teacher.model:
        unused.append("a teacher")
    beside = "proportions or labels" if corpus.has_constraints else "votes"
    require(
        not unused,
        f"The recipe 'single' cannot use {' or '.join(unused)} beside {beside}. Remove them, or pass "
        f"{option('recipe', 'select' if corpus.has_constraints or not corpus.task.picks_one_class else 'self_train')}.",
    )
    require(checkpoint is None or Path(checkpoint).is_file(), f"There is no checkpoint file {checkpoint}.")
