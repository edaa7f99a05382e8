"""The docs' commands and snippets run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests import samples

PAGES = [samples.REPOSITORY / "README.md", *sorted((samples.REPOSITORY / "docs").glob("*.md"))]
BLOCKS = {page.name: re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL) for page in PAGES}


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("page", [name for name, blocks in BLOCKS.items() if blocks])
def test_commands_and_snippets_run(lightning, reviews, encoder, page):
    # A folder of the default encoder's name stands in for it.
    shutil.copytree(encoder, "intfloat/e5-small-v2")
    for ours, theirs in (("texts", "reviews"), ("texts", "new_reviews"), ("shares", "films")):
        shutil.copy(f"{ours}.csv", f"{theirs}.csv")
    samples.write_keywords()
    if "--data.source" not in str(BLOCKS[page]):
        Path("labelled.csv").unlink()
    for language, code in BLOCKS[page]:
        if language == "python":
            exec(code, {"__name__": "snippet"})
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "lightning"
            assert lightning(*arguments).out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
