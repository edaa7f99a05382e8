"""What a part of the benchmark finds, and the small files that the results page is written from."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from llp_lightning._utils.markdown import markdown_table

#: What the manual calls each data set.
TITLES = {
    "topic_tweets": "tweets by topic",
    "restaurant_reviews": "reviews by restaurant",
    "clothing_reviews": "reviews by garment",
    "demo": "reviews by film",
    "tweets": "tweets by airline and day",
    "airline_tweets": "airline tweets",
    "rotten_tomatoes": "Rotten Tomatoes",
    "ag_news": "AG News",
    "financial_phrasebank": "Financial PhraseBank",
    "20newsgroups": "20 Newsgroups",
    "20news_coarse": "20 Newsgroups",
    "20news_fine": "20 Newsgroups, fine",
    "banking77": "Banking77",
    "imdb": "IMDB",
    "imdb_subset": "480 of IMDB",
    "hyperpartisan": "Hyperpartisan",
    "medical_question_pairs": "question pairs",
    "dutch_questions": "Dutch questions",
    "indonesian_reviews": "Indonesian reviews",
    "economy_watchers:2019": "Japanese comments",
    "unfair_terms": "terms of service",
    "youtube_votes": "YouTube",
    "trec_votes": "TREC",
}


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of_scores(cls, corner: str, scores: pd.DataFrame) -> "Table":
        """A row for each of the frame's, and below several their mean."""
        means = [("mean", scores.mean())] if len(scores) > 1 else []
        rows = [[str(name), *map(_figure, row)] for name, row in [*scores.iterrows(), *means]]
        return cls([corner, *scores.columns], rows)

    def cell(self, column: str, *row: str) -> str:
        """The cell under a header, in the row that starts with these."""
        (found,) = (cells for cells in self.rows if tuple(cells[: len(row)]) == row)
        return found[self.header.index(column)]

    def __str__(self) -> str:
        return markdown_table(self.header, self.rows)


#: A part's tables by their names. A text among them is only printed.
Findings = Mapping[str, Table | str]


def _figure(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:,.0f}" if value > 100 else f"{value:.1f}"


def write_table(path: Path, table: Table, origin: Mapping[str, Any]) -> None:
    """Write JSON with a line a row, so that a diff shows which have changed."""
    entries = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in {**origin, "header": table.header}.items()]
    rows = ",\n  ".join(json.dumps(row, ensure_ascii=False) for row in table.rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{" + ",\n ".join([*entries, f'"rows": [\n  {rows}]']) + "}\n", encoding="utf-8")


def read_table(path: Path) -> tuple[Table, dict[str, Any]]:
    """Return a table, and its origin: the command, the commit and the hardware."""
    origin = json.loads(path.read_bytes())
    return Table(origin.pop("header"), origin.pop("rows")), origin
