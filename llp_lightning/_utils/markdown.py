"""A small table to print."""

from collections.abc import Sequence

from tabulate import tabulate


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = ([" ".join(cell.split()).replace("|", r"\|") for cell in row] for row in (header, *rows))
    return tabulate(body, head, tablefmt="github", disable_numparse=True)
