"""The hard cases. Each turns a data set into the evidence for a fit, and a table of groups to count."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from experiments.benchmark.promises.corpora import Corpus

_RARE_SHARE = 0.03
_TEXTS_SAMPLED = 8
_SHARE_OF_NON_ANSWERS = 0.25
_TEXTS_A_TINY_CELL = 5
_MOST_WITHOUT_GROUPS = 2500
_LABELS = 100


@dataclass(frozen=True)
class Trial:
    """A model's evidence, and the groups that its promises are tried on.

    Attributes:
        corpus: Its ``seen`` texts are learnt from, and its ``unseen`` ones are counted.
        evidence: The arguments of ``fit``.
        is_usual: Whether the counted groups are like those of training, so that the model's verdict speaks of them.
    """

    corpus: Corpus
    evidence: dict[str, Any]
    is_usual: bool = True

    def counting(self, table: pd.DataFrame) -> "Trial":
        return Trial(replace(self.corpus, unseen=table.reset_index(drop=True)), self.evidence, is_usual=False)


#: Is given a data set, a generator, and any other data set that the case names.
Case = Callable[..., Trial]


def familiar(corpus: Corpus, generator: np.random.Generator) -> Trial:
    return Trial(corpus, {"proportions": corpus.proportions(corpus.seen)})


def rare_class(corpus: Corpus, generator: np.random.Generator) -> Trial:
    """The rarest class is thinned out to 3%."""
    shares = corpus.seen["label"].value_counts(normalize=True)
    kept = _RARE_SHARE / (1 - _RARE_SHARE) * (1 - shares.min()) / shares.min()
    seen, unseen = (
        table[(table["label"] != shares.idxmin()) | (generator.random(len(table)) < kept)].reset_index(drop=True)
        for table in (corpus.seen, corpus.unseen)
    )
    return familiar(replace(corpus, seen=seen, unseen=unseen), generator)


def changed_shares(corpus: Corpus, generator: np.random.Generator) -> Trial:
    """Groups of 150 texts, with shares from a flat Dirichlet distribution."""
    pools = [pool for _, pool in corpus.unseen.groupby("label")]
    counts = [generator.multinomial(150, generator.dirichlet(np.ones(len(pools)))) for _ in range(24)]
    parts = [
        pool.sample(count, replace=count > len(pool), random_state=generator).assign(group=number)
        for number, own_counts in enumerate(counts)
        for pool, count in zip(pools, own_counts, strict=True)
    ]
    return familiar(corpus, generator).counting(pd.concat(parts))


def steady(corpus: Corpus, generator: np.random.Generator) -> Trial:
    """Random texts in 180 groups, which become 15 sites over 12 months."""
    table = corpus.unseen.sample(frac=1, random_state=generator)
    return familiar(corpus, generator).counting(table.assign(group=np.arange(len(table)) % 180))


def tiny_cells(corpus: Corpus, generator: np.random.Generator) -> Trial:
    """Each real group is cut into parts of five texts."""
    table = corpus.unseen
    parts = table.groupby("group").cumcount() // _TEXTS_A_TINY_CELL
    return familiar(corpus, generator).counting(table.assign(group=table.groupby(["group", parts]).ngroup()))


def new_texts(corpus: Corpus, generator: np.random.Generator, other: Corpus) -> Trial:
    """The groups are those of another data set with these classes."""
    table = pd.concat([other.seen, other.unseen])
    table = table[table["label"].isin(corpus.classes)]
    table = table.assign(group=table["date"]) if "date" in table else table
    return familiar(corpus, generator).counting(table.sort_values("group", kind="stable")[:3000])


def partly_new_texts(corpus: Corpus, generator: np.random.Generator, other: Corpus) -> Trial:
    """In every other group, up to half of the texts are from another data set."""
    table, new = corpus.unseen.copy(), new_texts(corpus, generator, other).corpus.unseen
    groups = table.groupby("group").ngroup()
    is_new = generator.random(len(table)) < (groups % 2) * generator.random(groups.max() + 1)[groups] / 2
    columns = ["text", "label"]
    table.loc[is_new, columns] = new.sample(is_new.sum(), random_state=generator)[columns].to_numpy()
    return familiar(corpus, generator).counting(table)


def sample_of_each_group(corpus: Corpus, generator: np.random.Generator) -> Trial:
    """The table has each whole group's shares, and the fit has eight of its texts."""
    sample = corpus.seen.sample(frac=1, random_state=generator).groupby("group").head(_TEXTS_SAMPLED)
    return Trial(replace(corpus, seen=sample), {"proportions": corpus.proportions(corpus.seen, as_shares=True)})


def few_texts(corpus: Corpus, generator: np.random.Generator) -> Trial:
    """The fit has 30 groups of up to 16 texts."""
    groups = generator.permutation(corpus.seen["group"].unique().tolist())[:30]
    return familiar(
        replace(corpus, seen=corpus.seen[corpus.seen["group"].isin(groups)].groupby("group").head(16)), generator
    )


def non_answers(corpus: Corpus, generator: np.random.Generator) -> Trial:
    """About a quarter of the texts, more in some groups than in others, are one of three that say nothing."""
    labels = corpus.seen["label"].value_counts().index
    label = next((name for name in ("none", "neutral", "unchanged") if name in labels), labels[0])

    def with_non_answers(table: pd.DataFrame) -> pd.DataFrame:
        table, groups = table.copy(), table.groupby("group").ngroup()
        is_empty = generator.random(len(table)) < 2 * _SHARE_OF_NON_ANSWERS * generator.random(groups.max() + 1)[groups]
        table.loc[is_empty, "text"] = generator.choice(["Nothing.", "N/A", "no"], is_empty.sum(), p=[0.7, 0.2, 0.1])
        table.loc[is_empty, "label"] = label
        return table

    changed = replace(corpus, seen=with_non_answers(corpus.seen), unseen=with_non_answers(corpus.unseen))
    return familiar(changed, generator)


def shuffled_table(corpus: Corpus, generator: np.random.Generator) -> Trial:
    """Each group has another's shares, so there is nothing to learn."""
    table = corpus.proportions(corpus.seen, as_shares=True)
    return Trial(corpus, {"proportions": table.assign(group=generator.permutation(table["group"].tolist()))})


def _without_groups(corpus: Corpus, **evidence: Any) -> Trial:
    return Trial(replace(corpus, seen=_some_texts(corpus)), evidence)


def _some_texts(corpus: Corpus) -> pd.DataFrame:
    return corpus.seen.sample(frac=1, random_state=0)[:_MOST_WITHOUT_GROUPS]


def keywords(corpus: Corpus, generator: np.random.Generator) -> Trial:
    return _without_groups(corpus, keywords=corpus.keywords)


def votes(corpus: Corpus, generator: np.random.Generator) -> Trial:
    numbers = {name: number for number, name in enumerate(corpus.classes)}
    matrix = [[numbers.get(vote, -1) for vote in row] for row in _some_texts(corpus)["votes"]]
    return _without_groups(corpus, votes=np.array(matrix), classes=corpus.classes)


def names(corpus: Corpus, generator: np.random.Generator) -> Trial:
    return _without_groups(corpus, classes=corpus.classes, teacher="none")


def names_and_teacher(corpus: Corpus, generator: np.random.Generator) -> Trial:
    return _without_groups(corpus, classes=corpus.classes)


def labels(corpus: Corpus, generator: np.random.Generator) -> Trial:
    return _without_groups(corpus, labels=_some_texts(corpus)[["text", "label"]][:_LABELS])


def overall_shares(corpus: Corpus, generator: np.random.Generator) -> Trial:
    shares = _some_texts(corpus)["label"].value_counts(normalize=True).round(3)
    return _without_groups(corpus, proportions=shares.to_dict(), teacher="none")
