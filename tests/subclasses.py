"""Modules as an engineer might write them."""

import torch
from torch import nn

from llp_lightning.losses import TVLoss
from llp_lightning.models.heads.head import Head
from llp_lightning.modules import LLPModule


class OwnEmbed(LLPModule):
    def __init__(self, shift: int = 1, **kwargs):
        super().__init__(**kwargs)
        self.shift = shift

    def embed(self, texts):
        return -super().embed(texts).roll(self.shift, -1)


class OwnForward(LLPModule):
    def forward(self, texts):
        return super().forward(texts).flip(-1)


class OwnHead(LLPModule):
    def build_head(self):
        return nn.Sequential(nn.Linear(self.encoder.dimension, 8), nn.Tanh(), nn.Linear(8, len(self.classes)))


class OwnLastLayer(LLPModule):
    def configure_model(self):
        if not self.is_built:
            super().configure_model()
            self.head.linear = nn.Sequential(nn.Linear(32, 8), nn.ReLU(), nn.Linear(8, 2))


class OwnLayer(LLPModule):
    """Narrows the vectors by a layer that it trains."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.narrow = nn.Linear(32, 16)

    def embed(self, texts):
        return self.narrow(super().embed(texts))

    def build_head(self):
        return Head(16, len(self.classes), standardize=False)


class Forgetful(LLPModule):
    """Its matrix is neither a parameter nor a buffer."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.mix = torch.randn(32, 32, generator=torch.Generator().manual_seed(id(self) % 2**31))

    def embed(self, texts):
        return super().embed(texts) @ self.mix.to(self.device)


class EvenRows(LLPModule):
    """Its probe gets the texts in even rows right, and no others."""

    def probe_step(self, batch):
        rows, _, labels = super().probe_step(batch)
        return rows, nn.functional.one_hot(labels, 2) * (1.0 - 2 * (rows % 2))[:, None], labels


class Hooked(LLPModule):
    def build_head(self):
        head = super().build_head()
        head.register_forward_hook(lambda module, inputs, logits: -logits)
        return head


class NoBias(LLPModule):
    """It also keeps an activation, and fixes its loss."""

    def __init__(self, **kwargs):
        super().__init__(loss=TVLoss(), **kwargs)

    def build_head(self):
        head = super().build_head()
        head.linear = nn.Linear(32, 2, bias=False)
        return head

    def predict_bags(self, batch):
        bags = super().predict_bags(batch)
        self.last = bags.logits
        return bags


class Shallow(LLPModule):
    """Drops a layer that its encoder's config still has."""

    def configure_model(self):
        super().configure_model()
        del self.encoder.transformer.encoder.layer[1:]


class Late(LLPModule):
    """Learns something in a hook, and keeps it in no buffer."""

    offset = 0

    def on_fit_start(self):
        super().on_fit_start()
        self.offset = 1

    def embed(self, texts):
        return super().embed(texts) + self.offset
