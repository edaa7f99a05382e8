"""The LLP paper's four encoders, with its settings: fine-tuned, on the first token, at its lengths."""

from typing import Any

from llp_lightning.models.encoders.pooling import Pooling
from llp_lightning.modules.llp import LLPModule


class BertModule(LLPModule):
    """Fine-tunes BERT on 256 tokens, with the LLP paper's settings.

    Args:
        encoder: A Hugging Face encoder, by its name or its folder.
        finetune: Whether the encoder is trained too.
        pooling: How a text's tokens become one vector, as for `LLPModule`.
        max_length: The tokens that are kept of each text. None reads the whole text, in windows.
    """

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
    """Fine-tunes RoBERTa on 256 tokens, with the LLP paper's settings.

    Args:
        encoder: A Hugging Face encoder, by its name or its folder.
        finetune: Whether the encoder is trained too.
        pooling: How a text's tokens become one vector, as for `LLPModule`.
        max_length: The tokens that are kept of each text. None reads the whole text, in windows.
    """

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
    """Fine-tunes DistilBERT on 512 tokens, with the LLP paper's settings.

    Args:
        encoder: A Hugging Face encoder, by its name or its folder.
        finetune: Whether the encoder is trained too.
        pooling: How a text's tokens become one vector, as for `LLPModule`.
        max_length: The tokens that are kept of each text. None reads the whole text, in windows.
    """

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
    """Fine-tunes Longformer on 2,048 tokens, with the LLP paper's settings.

    Args:
        encoder: A Hugging Face encoder, by its name or its folder.
        finetune: Whether the encoder is trained too.
        pooling: How a text's tokens become one vector, as for `LLPModule`.
        max_length: The tokens that are kept of each text. None reads the whole text, in windows.
    """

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
