"""LightningModules: any Hugging Face encoder, and the LLP paper's four."""

from llp_lightning.modules.architectures import BertModule, DistilBertModule, LongformerModule, RobertaModule
from llp_lightning.modules.llp import LLPModule

__all__ = ["BertModule", "DistilBertModule", "LLPModule", "LongformerModule", "RobertaModule"]
