"""The docs' commands and snippets run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import openpyxl
import pytest

from llp_lightning import TextClassifier
from llp_lightning.io.formats.reading import read_table
from tests import samples

PAGES = [*sorted(samples.REPOSITORY.glob("*.md")), *sorted((samples.REPOSITORY / "docs").glob("*.md"))]
BLOCKS = {page.name: re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL) for page in PAGES}


def check_result(arguments, printed, reviews):
    command, out = arguments[0], arguments[arguments.index("--out") + 1] if "--out" in arguments else None
    if command == "check":
        assert "240 texts in column 'text'" in printed and "'fresh'" in printed
    elif command == "fit":
        model = TextClassifier.load(re.match(r"Saved the model in (.*?)\. ", printed)[1])
        names = dict(zip(samples.WORDS, ["high", "low"] if "--scale" in arguments else samples.WORDS, strict=True))
        unseen = [row | {"label": names[row["label"]]} for row in samples.reviews(seed=1)]
        assert samples.accuracy(model, unseen) > 0.85
    elif command == "export":
        assert Path(out, "model.onnx").exists()
    elif command == "label":
        labels = read_table(out).strings("predicted_label")
        assert sum(label == row["label"] for label, row in zip(labels, reviews, strict=True)) > 0.95 * 240
        if out == "to_correct.xlsx":
            edit(out, "C", lambda row, label: {"fresh": "rotten", "rotten": "fresh"}[label] if row == 2 else label)
    elif command == "shares":
        assert printed.startswith("Wrote the shares of") and Path(out).stat().st_size > 100
    elif "--against" in arguments:
        assert printed.splitlines()[-1].startswith("Keep ")
    else:
        header = ["row", "text", *["drawn"] * ("--least-sure" in arguments), "your_label"]
        assert (command, read_table(out).header, len(read_table(out))) == ("audit", header, 100)
        drawn = read_table(out).column("row")
        edit(out, "CD"[len(header) - 3], lambda row, _: reviews[int(drawn[row - 2]) - 2]["label"])


def edit(path, column, change):
    """Does the reader's part."""
    book = openpyxl.load_workbook(path)
    for cell in book.active[column][1:]:
        cell.value = change(cell.row, cell.value)
    book.save(path)


def write_other_evidence(page, reviews):
    posts = samples.tagged()
    samples.write_csv("posts.csv", [{"film": row["film"], "text": row["text"]} for row in posts])
    samples.write_csv("tags.csv", samples.tag_counts(posts))
    samples.write_csv("means.csv", samples.mean_stars(reviews))
    samples.write_csv("some_labels.csv", reviews[::20])
    rules = (samples.REPOSITORY / "docs/rules.md").read_text()
    Path("patterns.csv").write_text(re.search(r"```\n(.*?)```", rules, re.DOTALL)[1])
    votes = [
        {"old_model": row["label"] if n % 5 else "fresh", "intern": row["label"] * (n % 2)}
        for n, row in enumerate(reviews)
    ]
    samples.write_csv("voted.csv", [{"text": row["text"]} | own for row, own in zip(reviews, votes, strict=True)])
    Path("classes.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    Path("overall.csv").write_text(re.search(r"```\n(.*?)```", page.partition("overall.csv")[2], re.DOTALL)[1])


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("page", [name for name, blocks in BLOCKS.items() if blocks])
def test_commands_and_snippets_give_what_they_promise(lightning, reviews, naming_encoder, page):
    # A folder of the default encoder's name stands in for it.
    shutil.copytree(naming_encoder, "intfloat/e5-small-v2")
    for ours, theirs in (("texts", "reviews"), ("texts", "new_reviews"), ("shares", "films")):
        shutil.copy(f"{ours}.csv", f"{theirs}.csv")
    dated = [{"date": f"2026-0{1 + n % 6}-15", "text": row["text"]} for n, row in enumerate(reviews)]
    samples.write_csv("dated_reviews.csv", dated)
    samples.write_keywords()
    write_other_evidence((samples.REPOSITORY / "docs/evidence.md").read_text(), reviews)
    Path("labelled.csv").rename("true_labels.csv")
    if re.search(r"lightning \w+ model ", str(BLOCKS[page])):
        # As the demo does.
        lightning("fit", "--texts=reviews.csv", "--proportions=films.csv", "--out=model")
    for language, code in BLOCKS[page]:
        if language == "python":
            printed = []
            exec(code, {"__name__": "snippet", "print": printed.append})
            assert list(map(str, printed)) == re.findall(r"^print\(.*\)  # (.*)", code, re.MULTILINE) != []
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "lightning"
            check_result(arguments, lightning(*arguments).out, reviews)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
