"""Make a static encoder from any other, as model2vec does. Its own code for that needs an older transformers."""

from pathlib import Path

import numpy as np
import tokenizers

from llp_lightning._utils.errors import require
from llp_lightning._utils.hardware import best_device, evaluating
from llp_lightning._utils.messages import progress_bar
from llp_lightning.models.encoders.encoder import TextEncoder
from llp_lightning.models.encoders.static import model2vec_class
from llp_lightning.models.encoders.tokens import Tokens

_DIMENSIONS = 256
# A token counts half if it has this share of all tokens, and less if it is more common (Arora et al. 2017).
_HALF_WEIGHT_AT = 1e-3


def distil(name: str, folder: Path) -> None:
    """Encode each token of an encoder's vocabulary alone, and write their vectors in model2vec's format."""
    static_model = model2vec_class()
    encoder = TextEncoder(name).to(best_device())
    require(encoder.to_tokens.has_spans, f"The tokenizer of {name} is written in Python. Choose another encoder.")
    vectors = _token_vectors(encoder)
    vectors -= vectors.mean(0)
    axes = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :_DIMENSIONS]
    # A vocabulary starts with its common tokens, so by Zipf's law a token's number tells its share.
    shares = 1 / np.arange(2, len(vectors) + 2)
    weights = _HALF_WEIGHT_AT / (_HALF_WEIGHT_AT + shares / shares.sum())
    tokenizer = tokenizers.Tokenizer.from_str(encoder.tokenizer_rules())
    config = {"model_type": "model2vec", "architectures": ["StaticModel"], "hidden_dim": axes.shape[1]}
    weighted = (weights[:, None] * (vectors @ axes)).astype(np.float32)
    static_model(weighted, tokenizer, config, normalize=True, base_model_name=name).save_pretrained(str(folder))


def _token_vectors(encoder: TextEncoder) -> np.ndarray:
    frame = encoder.tokenize([""])[0].ids
    end = len(frame) - encoder.to_tokens.frame[1]
    tokens = [
        Tokens([*frame[:end], token_id, *frame[end:]], [0] * (len(frame) + 1), False)
        for token_id in range(len(encoder.tokenizer))
    ]
    vectors = np.empty((len(tokens), encoder.dimension))
    with evaluating(encoder), progress_bar("Distilling", "tokens", total=len(tokens)) as bar:
        for chunk in encoder.chunks(tokens):
            vectors[chunk] = encoder.encode_chunk([tokens[place] for place in chunk]).cpu().numpy()
            bar.update(len(chunk))
    return vectors
