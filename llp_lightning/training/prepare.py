"""The first stage: refuse what a recipe cannot learn from, before the long work, and build the module."""

from pathlib import Path

from lightning.pytorch.utilities.seed import isolate_rng

from llp_lightning._utils.errors import InputError, option, require
from llp_lightning._utils.messages import warn
from llp_lightning._utils.texts import are_pairs
from llp_lightning.evidence.class_names import CLASS_NAME, signal_of_names
from llp_lightning.evidence.reading import check_has_evidence, constraint_options
from llp_lightning.evidence.signals import ClassPrompts
from llp_lightning.models.heads.head import is_linear
from llp_lightning.modules.llp import LLPModule
from llp_lightning.modules.metrics import class_numbers
from llp_lightning.training.run import Run
from llp_lightning.training.settings import SelfTrainOptions

_FEWEST_TO_JUDGE_FINETUNING = 3
_TRAINER_HOOKS = ("predict_bags", "training_step", "configure_optimizers")


def check_inputs(run: Run) -> None:
    """Read all the files, and refuse what no recipe can use."""
    corpus, test_set = run.corpus, run.data.test_set
    check_has_evidence(corpus)
    require(
        not run.template.pairs_apart or are_pairs(corpus.texts),
        f"{option('model.pairs_apart')} is for pairs of texts. Remove it, or pass {option('pair_column')}.",
    )
    if test_set:
        corpus.task.check_supports("accuracy", option("data.test_texts"))
        class_numbers(test_set.labels, corpus.classes)


def check_saveable(run: Run, will_be_saved: bool) -> None:
    """Try to save a user's subclass before the texts are encoded. Each ``Trainer.fit`` tries again, after its hooks."""
    template = run.template
    if will_be_saved:
        template.if_unsaveable = "refuse"
    elif not run.settings.save_model:
        template.if_unsaveable = None
    if template.if_unsaveable and template.is_subclassed:
        with isolate_rng():
            module = run.built_module()
        module.check_saveable()
        template.if_unsaveable = module.if_unsaveable


def prepare_for_head(run: Run) -> None:
    """Prepare to fit a linear head to the constraints, without a Trainer."""
    _check_suits_head(run)
    module = run.module = run.built_module()
    is_undecided = module.takes_pairs and module.pairs_apart is None and not module.own_parts
    if is_undecided and not module.encoder.is_cross_encoder and not module.overridden("build_head", of=LLPModule):
        # A linear head cannot compare two texts that were read as one, so they are encoded apart.
        module.pairs_apart = True
        del module.head
        module.configure_model()
        module.to(run.trainers.device)
    _check_head_is_linear(module)
    run.signals = [signal for signal in run.corpus.signals if signal.name != CLASS_NAME]
    for signal in run.signals:
        require(
            not (module.pairs_apart and isinstance(signal, ClassPrompts)),
            f"The {signal.plural} say nothing of how two texts compare. Remove them.",
        )
    are_names_all = not run.signals and not run.corpus.has_constraints
    require(
        run.settings.select.class_names or not are_names_all,
        f"The classes' names are all that is known. Remove {option('select.class_names')}.",
    )
    if run.settings.select.class_names and not module.pairs_apart:
        run.signals.insert(0, signal_of_names(run.corpus))


def _check_suits_head(run: Run) -> None:
    validation = run.corpus.validation
    loss = run.template.loss
    single = option("recipe", "single")
    require(not run.data.redraws_bags, f"The recipe 'select' needs fixed bags. For redrawn ones, pass {single}.")
    require(
        run.corpus.has_constraints or not run.corpus.task.picks_one_class,
        f"The recipe 'select' needs {constraint_options()}. Pass {option('recipe', 'self_train')}.",
    )
    require(
        not (loss.needs_labels or loss.needs_embeddings),
        f"The recipe 'select' cannot fit a head with {type(loss).__name__}. Pass {single}.",
    )
    require(
        run.corpus.has_constraints or not (run.template.finetune or run.data.validation_fraction),
        f"There are no groups or labels to hold out. Add {constraint_options()}, or remove {option('finetune', True)} "
        f"and {option('data.validation_fraction')}.",
    )
    require(
        not run.template.finetune or (validation is not None and len(validation) >= _FEWEST_TO_JUDGE_FINETUNING),
        f"{option('finetune', True)} needs {_FEWEST_TO_JUDGE_FINETUNING} held-out groups to tell whether it helped. "
        f"Leave it out, or raise {option('data.validation_fraction')}.",
    )


def _check_head_is_linear(module: LLPModule) -> None:
    """Refuse a subclass whose changes L-BFGS would pass over, or warn of them if they only concern training."""
    name = type(module).__name__
    single = option("recipe", "single")
    ignored = module.overridden("forward", of=LLPModule)
    if not module.finetune:
        ignored += module.overridden("bag_losses", of=LLPModule)
    if module.own_parts == ["forward"]:
        ignored.append("forward")
    if not is_linear(module.head):
        ignored.append("head")
    if ignored:
        raise InputError(f"The recipe 'select' fits a linear head, without {name}.{ignored[0]}. Pass {single}.")
    trained = {key.partition(".")[0] for key, weight in module.named_parameters() if weight.requires_grad}
    unused = module.overridden(*_TRAINER_HOOKS, of=LLPModule) + sorted(trained - {"head"})
    if unused and not module.finetune:
        warn(
            f"The recipe 'select' fits the head alone, without {name}'s {', '.join(unused)}. For those, pass {single}."
        )


def prepare_for_rounds(run: Run) -> None:
    """Prepare to learn from signals alone."""
    corpus = run.corpus
    options = run.settings.self_train
    fraction = run.data.validation_fraction
    corpus.task.check_supports("rounds", option("recipe", "self_train"))
    require(
        corpus.signals,
        f"The recipe 'self_train' needs {option('keywords')}, {option('classes')} or {option('descriptions')}.",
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
        not (fraction and corpus.starts_from_class_words),
        f"{option('data.validation_fraction')} holds out texts that keywords alone have labelled. Remove it.",
    )
    require(
        not fraction or (corpus.validation is not None and run.data.training_bags(0).counts.sum(0).all()),
        f"The keywords match too few texts to hold out {fraction:.0%} of them. Add keywords, or change "
        f"{option('data.validation_fraction')}.",
    )
    if options.selector.needs_labels:
        run.data.true_labels()
    run.module = run.built_module()
    run.signals = list(corpus.signals)
    seeks_neighbours = (options.neighbours and options.rounds > 1) or corpus.validation
    if seeks_neighbours or not run.module.finetune:
        run.module.cache_vectors(corpus.texts)


def prepare_for_one_fit(run: Run) -> None:
    """Prepare for one ``Trainer.fit``, which learns from bags and can weigh no signal against them."""
    corpus, checkpoint = run.corpus, run.settings.ckpt_path
    require(
        not corpus.starts_from_class_words,
        f"The recipe 'single' cannot use what the classes are called. Pass {option('recipe', 'self_train')}.",
    )
    unused = [signal.plural for signal in corpus.signals if signal.name != CLASS_NAME]
    if corpus.teacher and corpus.teacher.model:
        unused.append("a teacher")
    require(
        not (unused and corpus.has_constraints),
        f"The recipe 'single' cannot use {' or '.join(unused)} beside proportions or labels. Remove them, or pass "
        f"{option('recipe', 'select')}.",
    )
    require(checkpoint is None or Path(checkpoint).is_file(), f"There is no checkpoint file {checkpoint}.")
    run.module = run.new_module()
