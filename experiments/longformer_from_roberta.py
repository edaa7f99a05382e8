"""Build a Longformer from RoBERTa's weights, as its authors did before they pretrained it further.

python -m experiments.longformer_from_roberta FOLDER
"""

import argparse
from collections.abc import Sequence

import torch
from transformers import AutoModel, AutoTokenizer, LongformerConfig, LongformerModel

_POSITIONS = "embeddings.position_embeddings.weight"
# RoBERTa numbers its positions from 2.
_FIRST = 2
_SHARED = ("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size")
_SHARED_TOO = ("type_vocab_size", "layer_norm_eps", "pad_token_id", "hidden_act")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="what to write, and then to pass as --encoder")
    parser.add_argument("--roberta", default="FacebookAI/roberta-base", help="a name or a folder")
    parser.add_argument("--positions", type=int, default=4096, help="the most tokens of a text")
    parser.add_argument("--window", type=int, default=512, help="the tokens that each one attends to")
    flags = parser.parse_args(arguments)
    roberta = AutoModel.from_pretrained(flags.roberta, add_pooling_layer=False)
    settings = {name: getattr(roberta.config, name) for name in _SHARED + _SHARED_TOO}
    windows = [flags.window] * roberta.config.num_hidden_layers
    config = LongformerConfig(attention_window=windows, max_position_embeddings=_FIRST + flags.positions, **settings)
    weights = roberta.state_dict()
    # The positions repeat, and global attention starts as a copy of the local one.
    repeated = _FIRST + torch.arange(flags.positions) % (len(weights[_POSITIONS]) - _FIRST)
    weights[_POSITIONS] = weights[_POSITIONS][torch.cat([torch.arange(_FIRST), repeated])]
    longformer = LongformerModel(config, add_pooling_layer=False)
    longformer.load_state_dict({name: weights[name.replace("_global", "")] for name in longformer.state_dict()})
    longformer.save_pretrained(flags.folder)
    AutoTokenizer.from_pretrained(flags.roberta, model_max_length=flags.positions).save_pretrained(flags.folder)


if __name__ == "__main__":
    main()
