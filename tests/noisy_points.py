"""A LightningModule that owes nothing to this package, on points with flipped labels."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset


def points(count=101):
    generator = torch.Generator().manual_seed(0)
    truth = torch.arange(count) % 2
    features = torch.randn(count, 8, generator=generator) + 1.5 * (2 * truth[:, None] - 1) * torch.eye(8)[0]
    labels = torch.where(torch.arange(count) % 5 == 0, 1 - truth, truth)
    return 1000 + 3 * torch.arange(count), features, labels, truth


def loader(batch_size=16, **options):
    return DataLoader(TensorDataset(*points()[:3]), batch_size, **options)


class Points(lightning.LightningModule):
    def __init__(self, dropout=0.0, lr=0.1):
        super().__init__()
        torch.manual_seed(0)
        self.net, self.lr = torch.nn.Sequential(torch.nn.Dropout(dropout), torch.nn.Linear(8, 2)), lr

    def training_step(self, batch, batch_idx):
        return torch.nn.functional.cross_entropy(self.net(batch[1]), batch[2])

    def probe_step(self, batch):
        ids, features, labels = batch
        return ids, self.net(features), labels

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.lr)


def trainer(*callbacks, **settings):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    return lightning.Trainer(callbacks=list(callbacks), **{"enable_checkpointing": False, **quiet, **settings})
