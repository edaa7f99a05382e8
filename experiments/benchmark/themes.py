"""Themes of patients' comments, from their names and a few labels. A fifth of the comments say nothing."""

import numpy as np
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from experiments.benchmark.sets import whole_table
from experiments.benchmark.settings import Settings
from experiments.benchmark.vectors import predicted

_COMMENTS, _LABELS, _CORRECTIONS = 3000, 100, 84


def patients_themes(settings: Settings, start: int) -> dict[str, float]:
    """Macro F1 on 3,000 comments from ``start`` on, but for those whose labels were given."""
    table = whole_table("patient_comments")[start : start + _COMMENTS].reset_index(drop=True)
    tags = MultiLabelBinarizer().fit(table["labels"])
    true, names = tags.transform(table["labels"]), list(tags.classes_)

    def answers(rows: np.ndarray, classes: list[str] | None = names, teacher: str | None = None) -> np.ndarray:
        labels = table.loc[rows, ["text"]].assign(label=["; ".join(own) or "none" for own in table["labels"][rows]])
        known = {"classes": classes, "teacher": teacher, "labels": labels if len(rows) else None}
        model = settings.fit(table[["text"]], multi_label=True, **known)
        return tags.transform([label.split("; ") if label else [] for label in predicted(model, table["text"])])

    def f1(found: np.ndarray, rows: np.ndarray) -> float:
        return 100 * f1_score(np.delete(true, rows, 0), np.delete(found, rows, 0), average="macro")

    none, first = np.arange(0), np.arange(_LABELS)
    by_names = answers(none)
    mistakes = np.random.default_rng(0).permutation(np.flatnonzero((by_names != true).any(1)))[:_CORRECTIONS]
    return {
        "names": f1(by_names, none),
        "no teacher": f1(answers(none, teacher="none"), none),
        "names and 100 labels": f1(answers(first), first),
        "100 labels": f1(answers(first, classes=None), first),
        "names and 84 corrections": f1(answers(mistakes), mistakes),
    }
