"""Take in what the benchmark and the grids have written, and write the tables of docs/results.md anew."""

import argparse
from pathlib import Path

from experiments.results_page.page import PAGE, with_tables
from experiments.results_page.stored import KEPT, Results
from llp_lightning._utils.errors import InputError


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m experiments.results_page", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="new results, as in the folder `results` of a checkout")
    folder = parser.parse_args(arguments).folder
    results, page = Results(KEPT), PAGE.read_text(encoding="utf-8")
    try:
        taken = list(results.take_in(folder, page, PAGE.parent)) if folder else []
    except InputError as error:
        parser.error(str(error))
    if folder and not taken:
        parser.error(f"{folder} has no result that the page shows. Name the folder that holds benchmark/ or a grid's.")
    for path in taken:
        print(f"Took in {path}.")
    PAGE.write_text(with_tables(page, results), encoding="utf-8")
    print(f"Wrote {PAGE}. Check that its sentences, and the README's figures, still agree with its tables.")


if __name__ == "__main__":
    main()
