"""Store examples of the present formats: `python -m tests.stored.make FOLDER`. Never change a released one."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from lightning import Trainer
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules as modules_of_peer

import llp_lightning as llp
from llp_lightning.data import ProportionsDataModule
from llp_lightning.losses import TVLoss
from llp_lightning.modules import BertModule, LLPModule
from tests import samples
from tests.subclasses import OwnEmbed

TEXTS = ["a great and lovely film", "the plot is dull", "funny but messy 👍", "the film " * 40 + "is awful"]


def make(folder):
    rows = samples.reviews(films=12, per_film=4)
    samples.write_csv(folder / "texts.csv", [{"film": row["film"], "text": row["text"]} for row in rows])
    samples.write_csv(folder / "shares.csv", samples.shares(rows))
    for name in ("texts.csv", "shares.csv"):
        shutil.copy(folder / name, name)
    samples.save_encoder("bert", "encoder")
    exact = partial(llp.fit, "texts.csv", "shares.csv", precision="32-true")
    models = {"model": exact({"fresh": ["great"], "rotten": ["dull"]}, encoder="encoder")}
    models["int8_model"] = llp.fit("texts.csv", "shares.csv", encoder="encoder", precision="int8", report_texts=False)
    for name, model in models.items():
        model.save(folder / name)
    dense = [modules_of_peer.Transformer("encoder"), modules_of_peer.Pooling(32, "max"), modules_of_peer.Dense(32, 32)]
    SentenceTransformer(modules=dense).save("dense", create_model_card=False)
    models["own_model"] = exact(encoder="dense", settings={"model": OwnEmbed, "model.shift": 2})
    models["own_model"].save(folder / "own_model")
    modules = {
        "frozen.ckpt": LLPModule(encoder="encoder", loss=TVLoss(alpha=2), lambda_=0.1, lr=0.02),
        "finetuned.ckpt": BertModule(encoder="encoder", max_length=32, lr=3e-3),
    }
    for name, module in modules.items():
        trainer = Trainer(max_epochs=2, logger=False, enable_checkpointing=False, accelerator="cpu")
        trainer.fit(module, datamodule=ProportionsDataModule("texts.csv", "shares.csv"))
        trainer.save_checkpoint(folder / name)
        models[name] = module.to_classifier()
    expected = {name: dict(zip(TEXTS, m.predict_proba(TEXTS).tolist(), strict=True)) for name, m in models.items()}
    (folder / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["LLP_LIGHTNING_CACHE"] = scratch
        make(target)
