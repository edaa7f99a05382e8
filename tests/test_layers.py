"""Imports go one way, as docs/contributing.md lays out."""

import ast

from tests.samples import REPOSITORY

PACKAGE = REPOSITORY / "llp_lightning"
ROWS = [
    {"errors", "messages", "staging", "texts", "hardware", "configs", "__version__"},
    {"losses"},
    {"supervision"},
    {"tables"},
    {"encoders", "classifier", "card", "folder"},
    {"data"},
    {"modules", "callbacks"},
    {"training", "studies"},
    {"report", "cli", "api", "__init__", "__main__"},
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
