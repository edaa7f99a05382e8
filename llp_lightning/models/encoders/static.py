"""Static encoders, which give each token one fixed vector. model2vec reads and writes their files.

Here one is a transformer without layers, so that pooling, the graphs, the export and fine-tuning need nothing new.
"""

from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
from tokenizers.processors import TemplateProcessing
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PretrainedConfig, PreTrainedModel, PreTrainedTokenizerFast
from transformers.modeling_outputs import BaseModelOutput

from llp_lightning._utils.errors import WrongModelError

# It stands before every text and has the vector 0, so that a text without any known token has a mean too.
_START = "[START_OF_TEXT]"
_LONGEST_WINDOW = 65_536


class StaticConfig(PretrainedConfig):
    model_type = "llp_static"

    def __init__(self, vocab_size: int = 1, hidden_size: int = 1, **others: Any) -> None:
        super().__init__(**others)
        self.vocab_size, self.hidden_size = vocab_size, hidden_size
        self.max_position_embeddings = _LONGEST_WINDOW


class StaticModel(PreTrainedModel):
    config_class = StaticConfig

    def __init__(self, config: StaticConfig) -> None:
        super().__init__(config)
        self.embed_tokens = nn.Embedding(config.vocab_size, config.hidden_size)
        self.post_init()

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None) -> BaseModelOutput:
        return BaseModelOutput(last_hidden_state=self.embed_tokens(input_ids))


AutoConfig.register(StaticConfig.model_type, StaticConfig)
AutoModel.register(StaticConfig, StaticModel)


def is_model2vec(config: dict[str, Any]) -> bool:
    """Tell whether a ``config.json`` is model2vec's. That of a model which was made by hand names no type."""
    return config.get("model_type", "model2vec" if "normalize" in config else None) == "model2vec"


def model2vec_class() -> Any:
    try:
        import model2vec
    except ImportError as error:
        raise WrongModelError('A static encoder needs model2vec. Run: pip install "llp-lightning[static]"') from error
    return model2vec.StaticModel


def load_static(folder: Path) -> tuple[StaticModel, PreTrainedTokenizerFast]:
    """Return a model whose mean state points as model2vec's vector does, and its tokenizer."""
    source = model2vec_class().from_pretrained(str(folder))
    vectors = source.embedding if source.token_mapping is None else source.embedding[source.token_mapping]
    vectors = vectors.astype(np.float32) * (1 if source.weights is None else source.weights[:, None])
    backend = tokenizers.Tokenizer.from_str(source.tokenizer.to_str())
    unknown = getattr(backend.model, "unk_token", None)
    if source.unk_token_id is not None:
        vectors[source.unk_token_id] = 0
    backend.no_padding()
    backend.add_special_tokens([_START])
    start = backend.get_vocab()[_START]
    backend.post_processor = TemplateProcessing(f"{_START} $A", f"{_START} $A {_START}:1 $B:1", [(_START, start)])
    with torch.random.fork_rng(devices=[]):
        model = StaticModel(StaticConfig(max(start + 1, len(vectors)), vectors.shape[1]))
    model.embed_tokens.weight.data.zero_()[: len(vectors)] = torch.from_numpy(vectors)
    return model.eval(), PreTrainedTokenizerFast(tokenizer_object=backend, pad_token=_START, unk_token=unknown)
