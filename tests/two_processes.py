"""Runs commands.json under DDP, and then the callback on a foreign module. Lightning starts it twice."""

import json
from pathlib import Path

import numpy as np

from llp_lightning.callbacks import LOPSCallback
from llp_lightning.cli import main
from llp_lightning.supervision import Stability
from llp_lightning.training.recipes import Recipe
from tests import brief
from tests.noisy_points import Points, loader, trainer

if __name__ == "__main__":
    Recipe.defaults = brief.defaults
    for command in json.loads(Path("commands.json").read_text()):
        main([*command, "--trainer.accelerator=cpu", "--trainer.devices=2", "--trainer.strategy=ddp"])
    lops = LOPSCallback(Stability())
    fit = trainer(lops, max_epochs=2, devices=2, strategy="ddp")
    module = Points()
    fit.fit(module, loader(shuffle=True))
    np.savez(f"rank{fit.global_rank}", rows=lops.record.rows, correct=lops.record.correct[-1], **module.state_dict())
