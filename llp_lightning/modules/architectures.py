"""The LLP paper's four encoders, with its settings: fine-tuned, on the first token, at its lengths."""

from typing import Any

from llp_lightning.models.encoders.pooling import Pooling
from llp_lightning.modules.llp import LLPModule


class BertModule(LLPModule):
    """BERT, on 256 tokens."""

    def __init__(
        self,
        *,
        encoder: str = "google-bert/bert-base-uncased",
        finetune: bool = True,
        pooling: Pooling | None = "cls",
        max_length: int | None = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(encoder=encoder, finetune=finetune, pooling=pooling, max_length=max_length, **kwargs)


class RobertaModule(LLPModule):
    """RoBERTa, on 256 tokens."""

    def __init__(
        self,
        *,
        encoder: str = "FacebookAI/roberta-base",
        finetune: bool = True,
        pooling: Pooling | None = "cls",
        max_length: int | None = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(encoder=encoder, finetune=finetune, pooling=pooling, max_length=max_length, **kwargs)


class DistilBertModule(LLPModule):
    """DistilBERT, on 512 tokens."""

    def __init__(
        self,
        *,
        encoder: str = "distilbert/distilbert-base-uncased",
        finetune: bool = True,
        pooling: Pooling | None = "cls",
        max_length: int | None = 512,
        **kwargs: Any,
    ) -> None:
        super().__init__(encoder=encoder, finetune=finetune, pooling=pooling, max_length=max_length, **kwargs)


class LongformerModule(LLPModule):
    """Longformer, on 2048 tokens."""

    def __init__(
        self,
        *,
        encoder: str = "allenai/longformer-base-4096",
        finetune: bool = True,
        pooling: Pooling | None = "cls",
        max_length: int | None = 2048,
        **kwargs: Any,
    ) -> None:
        super().__init__(encoder=encoder, finetune=finetune, pooling=pooling, max_length=max_length, **kwargs)
