"""What a checkpoint says about the model that wrote it."""

from pathlib import Path

from llp_lightning.cli.config_files import Layer
from llp_lightning.modules.checkpoints import own_part, read_checkpoint


def checkpoint_layer(path: Path) -> Layer:
    """The model's settings as a config that the user's own configs and flags override."""
    checkpoint = read_checkpoint(path)
    settings = dict(checkpoint["hyper_parameters"])
    if settings["loss"]["class_path"] == "llp_lightning.losses.CountLoss":
        # The default, which a subclass that fixes its loss does not take as an argument.
        del settings["loss"]
    return {"model": {"class_path": own_part(checkpoint)["class_path"], "init_args": settings}}
