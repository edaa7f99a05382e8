"""Your own data set:  lightning fit --data my_data.Tickets --data.bag_size 8"""

from typing import Any

from datasets import Dataset

from llp_lightning.data import SimulatedDataModule


class Tickets(SimulatedDataModule):
    """Bags, keywords, validation and scoring come from the base class."""

    def load_splits(self) -> dict[str, Any]:
        moods = {"praise": ["great", "lovely", "superb"], "complaint": ["awful", "dull", "messy"]}
        rows = [
            {"text": f"the {thing} is {first} and {second}", "label": label}
            for label, words in moods.items()
            for thing in ("film", "plot", "cast", "story")
            for first in words
            for second in words
        ]
        return dict(Dataset.from_list(rows).train_test_split(0.25, seed=0))
