"""Store a model of each task, with its statistics: `python -m tests.stored.make_tasks FOLDER`.

The examples in `format2_tasks` were made by release 0.2.0. Never change a released one.
"""

import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from lightning import Trainer

import llp_lightning as llp
from llp_lightning.data import EvidenceDataModule
from llp_lightning.modules import LLPModule
from tests import samples

NEW = [{"film": row["film"], "text": row["text"]} for row in samples.tagged(films=2, per_film=6, seed=1)]


def answers(model):
    tables = {"labels": model.label(NEW), "shares": model.shares(NEW, "film")}
    return {name: table.to_dict("list") for name, table in tables.items()}


def make(folder):
    # Enough texts for the statistics to have topics.
    reviews, tagged = samples.reviews(films=16), samples.tagged(films=16)
    tasks = {
        "statistics": (reviews, samples.shares(reviews), {}),
        "tags": (tagged, samples.tag_counts(tagged), {"multi_label": True}),
        "scale": (reviews, samples.mean_stars(reviews), {"scale": [1, 5]}),
    }
    samples.save_encoder("bert", "encoder")
    expected = {}
    for name, (rows, proportions, task) in tasks.items():
        texts = samples.write_csv(f"{name}_texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
        tables = (texts, samples.write_csv(f"{name}_proportions.csv", proportions))
        for table in tables:
            shutil.copy(table, folder)
        model = llp.fit(*tables, encoder="encoder", precision="32-true", **task)
        model.save(folder / name)
        expected[name] = answers(model)
        if task:
            module = LLPModule(encoder="encoder", lr=0.02)
            trainer = Trainer(max_epochs=2, logger=False, enable_checkpointing=False, accelerator="cpu")
            trainer.fit(module, datamodule=EvidenceDataModule(*tables, **task))
            trainer.save_checkpoint(folder / f"{name}.ckpt")
            module.to_classifier().save(name)
            expected[f"{name}.ckpt"] = answers(llp.TextClassifier.load(name, "cpu", "32-true"))
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["LLP_LIGHTNING_CACHE"] = scratch
        make(target)
