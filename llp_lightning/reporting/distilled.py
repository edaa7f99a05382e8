"""How like its teacher a distilled model is, and its report."""

from dataclasses import dataclass

import numpy as np

from llp_lightning._utils.arrays import Floats
from llp_lightning._utils.errors import counted
from llp_lightning.models.description import KnownModel
from llp_lightning.reporting.templating import render
from llp_lightning.reporting.verdict import Verdict
from llp_lightning.supervision.tasks.task import Task


@dataclass(frozen=True)
class Likeness:
    """A student beside its teacher, on ``texts`` that it did not learn from.

    Attributes:
        agreement: The share of them that get the same label.
        share_gap: The largest gap between the two models' shares of a class.
        rating_gap: For ratings, how far apart those are on average.
    """

    texts: int
    agreement: float
    share_gap: float
    rating_gap: float | None

    @classmethod
    def of(cls, own: Floats, of_teacher: Floats, task: Task) -> "Likeness":
        agreement = float(np.mean((task.chosen(own) == task.chosen(of_teacher)).all(1)))
        share_gap = float(abs(own.mean(0) - of_teacher.mean(0)).max())
        return cls(len(own), agreement, share_gap, task.rating_error(own, of_teacher))

    def metrics(self) -> dict[str, float]:
        gaps = {"teacher_share_gap": self.share_gap} if self.rating_gap is None else {"teacher_gap": self.rating_gap}
        return {"teacher_agreement": self.agreement, **gaps}

    def sentence(self) -> str:
        start = f"On {counted(self.texts, 'text')} that it did not learn from,"
        if self.rating_gap is not None:
            return f"{start} its ratings differ from its teacher's by {self.rating_gap:.2f} on average."
        return (
            f"{start} it gives its teacher's label for {self.agreement:.0%}, and each class's share is within "
            f"{100 * self.share_gap:.1f} points of its teacher's."
        )


def distilled_page(model: KnownModel, of_teacher: Verdict, likeness: Likeness) -> str:
    return render("distilled.html", model=model, verdict=Verdict.of(model), of_teacher=of_teacher, likeness=likeness)
