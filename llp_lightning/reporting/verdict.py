"""What has checked a model, and what may therefore be said of it. Every command, page and workbook asks this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from llp_lightning.models.description import KnownModel
from llp_lightning.reporting.templating import REPORT
from llp_lightning.reporting.wording import Wording, wording_of

#: How a model's shares compare with always guessing the average, on held-out groups.
OnGroups = Literal["better", "unclear", "no better", "unchecked"]
#: How its labels compare with one answer for every text, in an audit.
Outcome = Literal["passed", "weak", "unclear", "rejected"]
#: What a fit may find fault with, whatever the groups say.
ONE_CLASS, OTHER_LANGUAGE, SUSPECT_WORDS = "one class", "another language", "suspect words"

#: A model's labels are to be relied on from this accuracy.
RELIABLE = 0.75
_NEEDS_AN_AUDIT = "Only with an audit."


@dataclass(frozen=True)
class AuditResult:
    """What a model's record keeps of an audit. ``guessing`` is the accuracy of the best constant answer."""

    outcome: Outcome
    guessing: float | None = None


class Answer(NamedTuple):
    """The answer to "Can I use this?", with its reason. The ``tone`` is ``good``, ``bad`` or empty."""

    tone: str
    headline: str
    reason: str


@dataclass(frozen=True)
class Verdict:
    """All that has checked a model. An audit outranks the groups.

    Attributes:
        wording: The words of the model's task.
        on_groups: What held-out groups showed.
        errors: How far the model's shares were off on them, and those of guessing.
        expected_accuracy: What they say of single labels, if anything.
        faults: What else the fit found fault with.
        audit: The latest audit. One that rejects the model stands until another shows that it beats guessing.
        warnings: Those of the fit.
    """

    wording: Wording
    on_groups: OnGroups
    errors: tuple[float, float]
    expected_accuracy: float | None
    faults: Sequence[str]
    audit: AuditResult | None
    warnings: Sequence[str]

    @classmethod
    def of(cls, model: KnownModel) -> "Verdict":
        """Read a model's verdict from its record. One from a plain Trainer has none, and so is unchecked."""
        record = model.record
        metrics, warnings = record.get("metrics", {}), record.get("warnings", [])
        # Older folders have these two only in words: a fault among their warnings, and an audit in their report.
        older_faults = [ONE_CLASS] if any("predicts one class" in warning for warning in warnings) else []
        audit = AuditResult(**record["audit"]) if "audit" in record else None
        if not audit and "Do not rely on this model. In your audit" in (model.attachment(REPORT) or ""):
            audit = AuditResult("rejected")
        return cls(
            wording_of(model.description.task),
            record.get("verdict", "unchecked"),
            (metrics.get("held_out_share_error", 0.0), metrics.get("constant_share_error", 0.0)),
            metrics.get("expected_accuracy"),
            record.get("faults", older_faults),
            audit,
            warnings,
        )

    def after(self, audit: AuditResult) -> AuditResult:
        """Return the audit that counts, once there is this new one."""
        return self.audit if self.audit and self.is_rejected and audit.outcome == "unclear" else audit

    @property
    def is_rejected(self) -> bool:
        return self.audit is not None and self.audit.outcome == "rejected"

    @property
    def why_no_intervals(self) -> str | None:
        """Why the held-out groups give no intervals, as a clause. It is None if they do."""
        if self.is_rejected:
            return "an audit has rejected the model"
        return {
            "unchecked": "no groups have checked the model",
            "unclear": "the model was not clearly better than guessing",
            "no better": "the model was no better than guessing",
        }.get(self.on_groups)

    @property
    def answer(self) -> Answer:
        return self._by_audit(self.audit) if self.audit else self._by_groups()

    @property
    def cautions(self) -> list[str]:
        """What a command warns of, if it uses a model that is not to be relied on."""
        is_doubtful = self.on_groups == "unclear" and not self.audit
        return [self.answer.reason] if self.answer.tone == "bad" or is_doubtful else []

    @property
    def notes(self) -> list[str]:
        """What a command says of a model's single answers, if nothing has checked those."""
        if self.audit or self.expected_accuracy is not None or self.cautions:
            return []
        return [
            f"Nothing has checked this model's single {self.wording.text_answers}, so they may be less right than "
            "they seem. An audit measures that."
        ]

    def _by_audit(self, audit: AuditResult) -> Answer:
        as_often = "at least as often" if audit.guessing is None else f"{audit.guessing:.0%} of the time"
        right = f"would have been right {as_often}."
        constant = "one answer for every text"
        return {
            "rejected": Answer("bad", "No.", f"Do not rely on this model. In your audit, {constant} {right}"),
            "unclear": Answer("", "Not shown yet.", f"Your audit cannot tell it from {constant}, which {right}"),
            "weak": Answer(
                "",
                "Only with care.",
                f"It beats {constant}, but over a quarter of its {self.wording.text_answers} may be wrong.",
            ),
            "passed": Answer(
                "good", "Yes, on texts like those that you audited.", f"It clearly beats {constant}, which {right}"
            ),
        }[audit.outcome]

    def _by_groups(self) -> Answer:
        wording = self.wording
        if ONE_CLASS in self.faults:
            return Answer("bad", "No.", "Do not rely on this model's labels: it gives nearly every text the same one.")
        if self.on_groups == "no better":
            return Answer("bad", "No.", "Do not rely on this model: it is no better than guessing the average.")
        if self.on_groups == "unclear":
            return Answer("", _NEEDS_AN_AUDIT, "It is not clear that the model beats guessing the average.")
        if self.on_groups == "unchecked":
            reason = "This model is unchecked: there were no groups with known shares to test it on."
            return Answer("", _NEEDS_AN_AUDIT, reason)
        own, guessing = map(wording.shown_gap, self.errors)
        reason = (
            f"The model beats guessing the average, on groups that it never saw. Its {wording.group_numbers} were off "
            f"by {own} points, and guessing by {guessing}."
        )
        if OTHER_LANGUAGE in self.faults:
            return Answer("", _NEEDS_AN_AUDIT, reason)
        if (self.expected_accuracy or 0) >= RELIABLE and SUSPECT_WORDS not in self.faults:
            return Answer("good", "Yes, on texts like those of training.", reason)
        return Answer("", f"For {wording.group_numbers}, yes. Check its {wording.text_answers}.", reason)
