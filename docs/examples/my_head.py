"""Your own head:  lightning fit --texts T --proportions P --model my_head.TwoLayers"""

from typing import Any

from torch import nn

from llp_lightning.modules import LLPModule


class TwoLayers(LLPModule):
    """The model folder names this class, and `lightning label` imports it from the working folder."""

    def __init__(self, width: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width

    def build_head(self) -> nn.Module:
        hidden = nn.Linear(self.dimension, self.width)
        return nn.Sequential(hidden, nn.LayerNorm(self.width), nn.GELU(), nn.Linear(self.width, len(self.classes)))
