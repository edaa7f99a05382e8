"""Recipes: plain functions around ``Trainer.fit``."""

from llp_lightning.training.recipes import RECIPES, train
from llp_lightning.training.run import Outcome, Run
from llp_lightning.training.trainers import Trainers
