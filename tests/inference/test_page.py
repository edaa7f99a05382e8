"""report.html, and the warnings that it repeats."""

import random
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from llp_lightning.models.heads.held_out import HeldOut
from llp_lightning.supervision import Bags
from tests import samples


class Page(HTMLParser):
    def __init__(self, folder, name="report.html"):
        super().__init__()
        self.tags, self.attributes, self.parts = [], set(), []
        self.feed(Path(folder, name).read_text())
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.parts.append(data)


@pytest.mark.real_defaults
def test_a_good_model_gets_a_good_verdict_and_no_warning(fit):
    assert "Warning" not in fit("--out", "model", "--report-texts").err
    page, metrics = Page("model"), samples.record("model")["metrics"]
    assert "Can I use this? Yes" in page.text and "The model beats guessing the average" in page.text
    assert metrics["expected_accuracy"] > 0.95 and f"About {metrics['expected_accuracy']:.0%} of the time" in page.text
    telling = [set(part.split()[:5]) for part in page.text.split("Telling words: ")[1:]]
    assert telling == list(map(set, samples.WORDS.values())) and "⚠" not in page.text
    assert "penalty" not in page.text.partition("How the model was made")[0]
    assert f"Guessing the average {100 * metrics['constant_share_error']:.1f}" in page.text
    assert "fractions of 'fresh', 'rotten' for 30 groups" in page.text
    assert (page.tags.count("circle"), page.tags.count("blockquote")) == (30, 12)


def test_shuffled_rows_get_a_warning(fit, reviews):
    rows = samples.shares(reviews)
    films = random.Random(0).sample([row["film"] for row in rows], len(rows))
    samples.write_csv("shares.csv", [row | {"film": film} for row, film in zip(rows, films, strict=True)])
    assert "better than always guessing the average" in fit("--out", "model").err
    assert "The model beats" not in Page("model").text
    assert samples.record("model")["metrics"]["expected_accuracy"] is None


def test_one_class_for_everything_gets_a_warning(fit, reviews):
    samples.write_csv("shares.csv", [row | {"fresh": 0.875, "rotten": 0.125} for row in samples.shares(reviews)])
    said = fit("--out", "model", "--select.strengths", "[100]").err
    assert "predicts one class, 'fresh'" in said and "Remove --select.strengths" in said
    assert "Do not rely on this model" in Page("model").text


@pytest.mark.parametrize(
    ("flags", "advice"),
    [(["--finetune", "--model.lr=0.5"], "Lower --model.lr"), (["--model.lr=1e-7"], "Raise --trainer.max_epochs")],
)
def test_the_advice_names_the_setting_that_spoilt_a_model(fit, flags, advice):
    said = fit("--out=model", "--recipe=single", "--trainer.max_epochs=1", "--data.validation_fraction=0.5", *flags).err
    warnings = [line for line in said.splitlines() if line.startswith("Warning")]
    assert warnings and all(advice in line for line in warnings)


def test_a_telling_word_that_is_a_groups_name_or_topic_is_flagged(fit, reviews):
    # Each of two words is the only praise in three films, and stands nowhere else.
    best = [row["film"] for row in sorted(samples.shares(reviews), key=lambda row: -row["fresh"])]
    own = dict(zip(best, ["superb"] * 3 + ["moving"] * 3, strict=False))
    rows = []
    for row in reviews:
        word = own.get(row["film"])
        text = re.sub("|".join(samples.WORDS["fresh"]) if word else "superb|moving", word or "great", row["text"])
        rows.append(row | {"film": "Superb " * (word == "superb") + row["film"], "text": text})
    samples.write_csv("texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    samples.write_csv("shares.csv", samples.shares(rows))
    fit("--out=model", "--report-texts")
    text = Page("model").text
    assert text.count("⚠") == 2 and "superb ⚠ name of Superb" in text and "moving ⚠ topic of film" in text
    assert "Check its labels" in text
    fit("--out=private")
    assert "leans on 2 words" in Page("private").text and "moving" not in Page("private").text


def test_the_lead_has_the_interval_of_a_paired_t_test():
    stated, predicted = np.random.default_rng(0).integers(1, 10, (2, 12))
    bags = Bags.from_counts(np.arange(120) // 10, np.stack([stated, 10 - stated], 1))
    held_out = HeldOut(bags, np.stack([predicted, 10 - predicted], 1) / 10, np.array([0.5, 0.5]))
    expected = stats.ttest_rel(abs(stated - 5) / 10, abs(stated - predicted) / 10).confidence_interval()
    assert held_out.gain_interval == pytest.approx(tuple(expected), abs=1e-6)


def test_users_text_stays_text_and_a_flag_leaves_it_out(fit, reviews):
    markup = '<img src="x"><script>secret()</script>'
    samples.write_csv(
        "texts.csv", [{"film": "<u>" + row["film"], "text": f"{row['text']} {markup}"} for row in reviews]
    )
    samples.write_csv("shares.csv", [row | {"film": "<u>" + row["film"]} for row in samples.shares(reviews)])
    fit("--out", "quoting", "--report-texts")
    page = Page("quoting")
    assert markup in page.text and "<u>film" in page.text
    assert not {"img", "script", "u", "link"} & set(page.tags) and not {"src", "href"} & page.attributes
    fit("--out", "private", "--keywords", samples.write_keywords(), "--no-report-texts")
    assert not any(b"secret" in path.read_bytes() for path in Path("private").rglob("*") if path.is_file())
    assert "Row " in Page("private").text and "superb" not in Page("private").text


def test_keywords_are_judged_and_new_ones_suggested(lightning, reviews, encoder):
    flags = ("--keywords", samples.write_keywords(), "--self_train.rounds", 2, "--encoder", encoder)
    lightning("fit", "--texts", "texts.csv", *flags, "--out", "model", "--report-texts")
    text, fates = Page("model").text, samples.read_csv("model/pseudo_labels.csv")
    assert "This model is unchecked" in text and samples.record("model")["metrics"]["expected_accuracy"] is None
    with_plot = [fate for fate in fates if "plot" in fate["keywords"]]
    judged = [fate["fate"] == "rejected" for fate in with_plot if fate["pseudo_label"] == "rotten"]
    precision = samples.record("model")["sources"][-1]["precision"]
    assert f"plot {len(with_plot)} {precision:.0%} {np.mean(judged):.0%}" in text and precision < 0.65
    suggested = [set(part.replace(",", "").split()[:3]) for part in text.split("if they fit: ")[1:]]
    assert suggested == [{"superb", "moving", "funny"}, {"boring", "messy", "flat"}]


@pytest.mark.parametrize("report_texts", [False, True])
def test_the_folder_names_a_group_by_its_row_unless_asked(lightning, encoder, report_texts):
    rows = [row | {"film": f"{row['film'][5:]}@example.org"} for row in samples.reviews()]
    # A group of one class, one without numbers, one without texts, another spelling, copies, and a contradiction.
    rows += [row | {"film": "pure@example.org", "label": "fresh"} for row in rows[:16]]
    counts = samples.tag_counts(rows)
    samples.write_csv("shares.csv", [*counts, counts[0] | {"film": "absent@example.org"}])
    rows[0]["film"] = rows[0]["film"].upper()
    samples.write_csv(
        "texts.csv",
        [{"film": row["film"], "text": row["text"]} for row in [*rows, rows[1] | {"film": "stray@example.org"}]],
    )
    samples.write_csv("labels.csv", [{"text": row["text"], "label": "fresh"} for row in rows[16:24]])
    files = ("--texts=texts.csv", "--proportions=shares.csv", "--labels=labels.csv", f"--encoder={encoder}")
    told = lightning("fit", *files, *["--report-texts"] * report_texts, "--out=model").err
    assert told.count("Keys: ") == 6 and "pure@example.org" in told
    stored = b"".join(path.read_bytes() for path in Path("model").rglob("*") if path.is_file())
    assert (b"@example.org" in stored.lower()) == report_texts
    assert bool(re.search(r"<td>row \d+</td>", Path("model/report.html").read_text())) != report_texts
