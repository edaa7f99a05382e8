"""Imports go one way, as docs/contributing.md lays out."""

import ast
import graphlib
import re

from jsonargparse import ArgumentParser
from lightning import LightningModule, Trainer
from lightning.pytorch.cli import LightningCLI

from tests.samples import REPOSITORY

PACKAGE = REPOSITORY / "llp_lightning"
ROWS = [
    {"_utils", "__version__"},
    {"supervision"},
    {"losses"},
    {"io"},
    {"evidence"},
    {"models"},
    {"reporting"},
    {"inference"},
    {"data"},
    {"callbacks"},
    {"modules"},
    {"training"},
    {"cli", "api", "__init__", "__main__"},
]
ROW_OF = {name: row for row, names in enumerate(ROWS) for name in names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name).split(".") for alias in node.names)


def test_a_row_imports_only_from_the_rows_above_it():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        row = ROW_OF[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for package, *rest in imports(path):
            if (package == "llp_lightning" and ROW_OF[rest[0]] > row) or (
                package == "lightning" and row < ROW_OF["data"]
            ):
                wrong.append((path.name, package, *rest))
    assert wrong == []


def test_no_files_import_each_other_in_a_circle_even_inside_functions():
    files = {
        ".".join(path.relative_to(REPOSITORY).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
        if path != PACKAGE / "__init__.py"
    }
    needs = {
        name: {".".join(parts) if ".".join(parts) in files else ".".join(parts[:-1]) for parts in imports(path)}
        for name, path in files.items()
    }
    assert "llp_lightning.training.config.start" in needs["llp_lightning.cli.training"]
    graphlib.TopologicalSorter(needs).prepare()


def test_only_a_few_files_know_that_there_are_several_tasks():
    asks = re.compile(r"\b(SeveralClasses|Rating)\b|task\.(multi_label|scale)|\.stored\(\)\[|isinstance\([\w.]*task")
    files = [path for path in PACKAGE.rglob("*.*") if path.suffix in (".py", ".html") and path.parent.name != "tasks"]
    # They pick a task's reader of tables, words or ONNX operator, find it in labels, or fill in a released argument.
    assert {path.relative_to(PACKAGE).as_posix() for path in files if asks.search(path.read_text())} == {
        "io/proportions/separate_columns.py",
        "evidence/labels.py",
        "losses/bags.py",
        "models/export.py",
        "reporting/wording.py",
    }


def test_only_the_methods_that_need_one_class_a_text_ask_for_that():
    askers = {
        path.relative_to(PACKAGE).with_suffix("").as_posix()
        for path in PACKAGE.rglob("*.*")
        if path.suffix in (".py", ".html") and path.parent.name != "tasks" and "picks_one_class" in path.read_text()
    }
    # Pseudo-labels are single classes only there. So are the classes' clouds, and two classes in one column.
    of_pseudo_labels = {"data/base", "evidence/corpus", "evidence/keywords", "supervision/votes"}
    names = ("checks", "examine", "finetune", "fit_head", "pseudo_labels", "recipes", "signal_heads", "teacher")
    stages = {f"training/{name}" for name in names}
    others = {
        "inference/known_counts",
        "inference/statistics/signals",
        "io/labels/sheets",
        "io/votes",
        "reporting/findings",
    }
    assert askers == of_pseudo_labels | stages | others


def test_only_the_command_line_names_flags_in_its_messages():
    # They quote commands.
    exempt = {PACKAGE / "reporting/card.py", PACKAGE / "reporting/shares/findings.py"}
    sentences = [
        (path.name, node.value)
        for path in PACKAGE.rglob("*.py")
        if path.relative_to(PACKAGE).parts[0] != "cli" and path not in exempt
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and re.search(r"(?<!check) --[a-z]", node.value)
    ]
    assert sentences == []


def test_private_names_of_lightning_and_jsonargparse_stand_in_one_file():
    private = {name for owner in (Trainer, LightningModule(), LightningCLI, ArgumentParser) for name in dir(owner)}
    private = {name for name in private if re.match("_[a-z]", name)}
    users = {
        path.name
        for path in PACKAGE.rglob("*.py")
        if any(
            parts[0] in ("lightning", "jsonargparse") and re.search(r"\._", ".".join(parts)) for parts in imports(path)
        )
        or any(getattr(node, "attr", None) in private for node in ast.walk(ast.parse(path.read_text())))
    }
    assert users == {"unofficial.py"}
