"""The guesses of rules, people or models, as a signal. Each is a column beside the texts."""

from llp_lightning._utils.errors import option, require
from llp_lightning.evidence.base import Evidence, Form, Option
from llp_lightning.evidence.corpus import Corpus
from llp_lightning.io.table import folded
from llp_lightning.io.votes import read_vote_columns, read_vote_matrix


class VoteColumns(Evidence):
    option = Option(
        "votes",
        Form.COLUMNS_OR_MATRIX,
        "Columns of the texts' table, each a rule's, a person's or a model's guess: a class's name, or blank. In "
        "Python, also Snorkel's matrix.",
        "rules.md#votes",
    )
    gives = "votes"

    def add_classes(self, corpus: Corpus) -> Corpus:
        table, count = self.texts.table, len(corpus.texts)
        if self.option.is_in_memory(self.value):
            order = self.inputs["classes"]
            return corpus.with_votes("vote", read_vote_matrix(self.value, table, order, corpus.classes, count))
        classes, other = corpus.classes, (self.inputs["other"] or "").strip()
        if classes and other and folded(other) not in map(folded, classes):
            classes = [*classes, other]
        found = read_vote_columns(table, self.value, classes, corpus.task, count)
        require(
            not set(found.votes.names) & set(self.texts.columns),
            f"{table.name}: {option('votes')} names the column of texts. Name that with {option('text_column')}.",
        )
        return corpus.with_votes("vote", found)
