"""The recipe ``single``: exactly one ``Trainer.fit``."""
