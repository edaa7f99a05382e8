"""How well a finished sweep's metric follows the true F1, on data that has test labels.

python -m experiments.rank_correlation results/keywords
"""

import argparse
import json
from pathlib import Path

import pandas as pd

from llp_lightning.cli.studies.sweeps import KEYWORD_SCORE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the sweep's --out")
    parser.add_argument("--metric", default=KEYWORD_SCORE, help="one that is maximized")
    flags = parser.parse_args()
    runs = pd.DataFrame(json.loads(path.read_bytes())["metrics"] for path in flags.folder.rglob("result.json"))
    f1, scores = 100 * runs["test_f1"], runs[flags.metric]
    print(f"Over {len(runs)} runs, the rank correlation is {f1.corr(scores, 'spearman'):.2f}.")
    print(f"F1: the winner {f1[scores.idxmax()]:.1f}, the best {f1.max():.1f}, the median {f1.median():.1f}.")


if __name__ == "__main__":
    main()
