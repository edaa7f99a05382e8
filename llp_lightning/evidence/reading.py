"""Read a user's files into a corpus."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from llp_lightning._utils.errors import in_prose, listed, option, require
from llp_lightning._utils.texts import are_pairs
from llp_lightning.evidence.base import Form
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.evidence.kinds import KINDS, MAX_TEXTS, checked_inputs, kinds_in
from llp_lightning.evidence.teacher import check_teacher_options
from llp_lightning.io.formats.reading import open_table
from llp_lightning.io.proportions.choosing import likely_key
from llp_lightning.io.sampling import sample_rows
from llp_lightning.io.table import Table, TableSource, names_in
from llp_lightning.io.texts import TextTable, texts_in
from llp_lightning.supervision.tasks import task_of
from llp_lightning.supervision.tasks.task import Task


def read_corpus(values: Mapping[str, Any]) -> Corpus:
    """Read the texts, and let each kind of evidence add to them. ``values`` are those of the inputs, by name."""
    inputs = checked_inputs(values)
    check_teacher_options(inputs)
    task = _task_for(inputs)
    texts, how_sampled = _read_texts(values["texts"], inputs)
    corpus = Corpus(
        task.own_classes(),
        texts.texts,
        task=task,
        columns=texts.columns,
        row_numbers=texts.table.row_numbers,
        is_sample=texts.table.open_whole is not None,
        has_hidden_rows=bool(texts.table.hidden.rows),
    )
    corpus = corpus.with_notes(texts.describe() + how_sampled, texts.table.warnings + texts.lost_letters())
    evidence = [kind(inputs, texts) for kind in kinds_in(inputs)]
    if not evidence:
        return corpus
    for source in evidence:
        corpus = source.add_texts(corpus)
    for source in evidence:
        corpus = source.add_classes(corpus)
    require(corpus.classes, f"Nothing names the classes. Name them with {option('classes')}.")
    instead = f" in place of {option('multi_label', True)}" if inputs["multi_label"] else ""
    require(
        len(corpus.classes) > 1,
        f"There is only the class {listed(corpus.classes)}. Add another, or name the rest with "
        f"{option('other')}{instead}.",
    )
    for source in evidence:
        corpus = source.add_knowledge(corpus)
    corpus = corpus.with_pseudo_label_bags()
    require(
        not (corpus.starts_from_class_words and are_pairs(corpus.texts)),
        f"What a class is called says nothing of how two texts compare. For pairs, add {constraint_options()}.",
    )
    return corpus


def _read_texts(source: TableSource, inputs: Mapping[str, Any]) -> tuple[TextTable, list[str]]:
    """Read the texts, or a sample if there are too many to learn from, with a note on that."""

    def key_of(texts: Table) -> list[str]:
        proportions = inputs["proportions"]
        return [] if proportions is None else likely_key(proportions, inputs["group_column"], encoding, texts)

    text_column, encoding = inputs["text_column"], inputs["encoding"]
    # A sample's table is read twice.
    source = list(source) if isinstance(source, Iterator) else source
    open_whole = partial(open_table, source, "texts", ["text", *names_in(text_column)], encoding)
    table, notes = sample_rows(open_whole, inputs["max_texts"] or MAX_TEXTS, key_of)
    table.check_has_rows()
    return texts_in(table, text_column, inputs["pair_column"]), notes


def _task_for(inputs: Mapping[str, Any]) -> Task:
    """Return the task that the inputs ask for, unless they do not go together."""
    require(
        inputs["group_column"] is None or inputs["proportions"] is not None,
        f"{option('group_column')} says how to read {option('proportions')}. Pass those too, or remove it.",
    )
    task = task_of(inputs["multi_label"], inputs["scale"])
    kinds = kinds_in(inputs)
    require(
        not (inputs["multi_label"] and inputs["scale"]),
        f"{option('multi_label')} and {option('scale')} do not go together: a text has either classes or a rating. "
        "Remove one.",
    )
    require(
        inputs["scale"] is None or any(kind.gives == "constraints" for kind in kinds),
        f"{option('scale')} needs {constraint_options()}: words can tell a scale's ends, but not where a text lies "
        "between them. Pass those too, or remove it.",
    )
    for kind in kinds:
        task.check_supports(kind.gives, option(kind.option.name))
    return task


def constraint_options() -> str:
    """Name, for a message, the options that give constraints."""
    return " or ".join(option(kind.option.name) for kind in KINDS if kind.gives == "constraints")


def check_has_evidence(corpus: Corpus) -> None:
    can_stand_alone = [kind for kind in KINDS if kind.gives != "rest" and kind.option.form is not Form.MODEL]
    options = [option(kind.option.name) for kind in can_stand_alone]
    require(
        corpus.train is not None or corpus.signals,
        f"There is nothing to learn from. Pass {in_prose(options, 'or')}.",
    )
