"""A Hugging Face encoder that takes strings and gives a vector each."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal, get_args

import torch
import xxhash
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from llp_lightning.encoders.first_tokens import allow_kept_tokens
from llp_lightning.encoders.packing import ATTENTION, PACKABLE, plan_runs
from llp_lightning.encoders.pretrained import first_position, load_pretrained, most_tokens, quiet_transformers
from llp_lightning.encoders.tokens import Tokens, chunks_by_length, tokenize
from llp_lightning.encoders.two_pass import in_two_passes
from llp_lightning.errors import require
from llp_lightning.texts import Text

Pooling = Literal["mean", "cls"]

_DEFAULT_MAX_LENGTH = 256
_E5 = re.compile(r"(^|[/_-])e5-(small|base|large)(?!-instruct)", re.IGNORECASE)


class TextEncoder(nn.Module):
    """Maps N texts or pairs to ``[N, dimension]``.

    Args:
        name: A model's name on the Hugging Face hub, or its folder.
        pooling: The mean of a text's tokens, or its first token.
        max_length: Tokens kept of each text. By default 256, or the model's limit if that is lower.
        prefix: Put before each text. By default ``"query: "`` for a name of the e5 family, and else nothing.
        token_budget: The most tokens whose activations are held for a backward pass. More are run twice.
            By default 4,096 on a CPU and 16,384 on a GPU.
        pack: Whether to run texts without padding, where the architecture allows it.
        safetensors_only: Whether to refuse weights in a pickle.
    """

    def __init__(
        self,
        name: str,
        pooling: Pooling = "mean",
        max_length: int | None = None,
        prefix: str | None = None,
        token_budget: int | None = None,
        pack: bool = True,
        safetensors_only: bool = False,
    ) -> None:
        super().__init__()
        require(pooling in get_args(Pooling), f"pooling must be 'mean' or 'cls', not {pooling!r}.")
        require(token_budget is None or token_budget > 0, f"token_budget must be above 0, not {token_budget}.")
        self.transformer, self.tokenizer = load_pretrained(name, safetensors_only)
        self.name, self.pooling, self.token_budget = name, pooling, token_budget
        self.prefix = ("query: " if _E5.search(name) else "") if prefix is None else prefix
        limit = most_tokens(self.transformer, self.tokenizer)
        self.max_length = min(_DEFAULT_MAX_LENGTH, limit) if max_length is None else max_length
        require(8 <= self.max_length <= limit, f"{name} takes a max_length from 8 to {limit}, not {max_length}.")
        config = self.transformer.config
        self.dimension: int = config.hidden_size
        self.packs = pack and config.model_type in PACKABLE and not getattr(config, "is_decoder", False)
        if self.packs:
            self.transformer.set_attn_implementation(ATTENTION)
            allow_kept_tokens(self.transformer)

    @property
    def device(self) -> torch.device:
        return self.transformer.device

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that change the vectors."""
        return {"pooling": self.pooling, "max_length": self.max_length, "prefix": self.prefix}

    def tokenize(self, texts: Sequence[Text]) -> list[Tokens]:
        return tokenize(self.tokenizer, texts, self.prefix, self.max_length)

    def forward(self, texts: Sequence[Text]) -> Tensor:
        tokens = self.tokenize(texts)
        chunks = list(self.chunks(tokens))
        steps = [partial(self.encode_chunk, [tokens[place] for place in chunk]) for chunk in chunks]
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        held = len(chunks)
        if torch.is_grad_enabled() and trained:
            costs = torch.tensor([sum(len(tokens[place].ids) for place in chunk) for chunk in chunks])
            held = max(1, int((costs.cumsum(0) <= self._budget).sum()))
        parts = [step() for step in steps[:held]]
        if steps[held:]:
            parts.append(in_two_passes(steps[held:], trained))
        order = torch.tensor(list(chain.from_iterable(chunks))).argsort()
        return torch.cat(parts)[order.to(self.device, non_blocking=True)]

    @property
    def _budget(self) -> int:
        return self.token_budget or (4096 if self.device.type == "cpu" else 16_384)

    def chunks(self, tokens: Sequence[Tokens]) -> Iterator[list[int]]:
        """The texts' places, in the groups that :meth:`encode_chunk` runs best."""
        # A CPU is fastest on chunks whose activations stay in its cache.
        fastest = 2048 if self.packs else 1024
        budget = min(self._budget, fastest) if self.device.type == "cpu" else self._budget
        return chunks_by_length(tokens, budget, padded=not self.packs)

    def encode_chunk(self, tokens: Sequence[Tokens]) -> Tensor:
        """One call of the model: ``[len(tokens), dimension]``, in float32."""
        lengths = torch.tensor([len(text.ids) for text in tokens])
        kept = self._moved(lengths.cumsum(0) - lengths) if self.pooling == "cls" else None
        states = (self._packed_states if self.packs else self._padded_states)(tokens, lengths, kept)
        if self.pooling == "cls":
            return states.float()
        # A product, because index_add on a GPU sums in an order that varies from run to run.
        owners, numbers = self._moved(torch.repeat_interleave(lengths)), self._moved(torch.arange(len(tokens)))
        weights = (owners == numbers[:, None]) / self._moved(lengths)[:, None]
        with torch.autocast(self.device.type, enabled=False):
            return weights @ states.float()

    def _moved(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, non_blocking=True)

    @property
    def _has_token_types(self) -> bool:
        return getattr(self.transformer.config, "type_vocab_size", 0) > 1

    def _packed_states(self, tokens: Sequence[Tokens], lengths: Tensor, kept: Tensor | None) -> Tensor:
        starts = torch.repeat_interleave(lengths.cumsum(0) - lengths, lengths)
        inputs = {
            "input_ids": torch.tensor([token for text in tokens for token in text.ids]),
            "position_ids": torch.arange(len(starts)) - starts + first_position(self.transformer),
        }
        if self._has_token_types:
            inputs["token_type_ids"] = torch.tensor([kind for text in tokens for kind in text.types])
        # A GPU would rather pad attention a little than start a kernel for every length.
        runs = plan_runs(lengths.tolist(), self.device, slack=0.0 if self.device.type == "cpu" else 0.5)
        moved = {name: self._moved(tensor[None]) for name, tensor in inputs.items()}
        # A mask of four dimensions passes as ready. Building one would be wasted, and make the host wait for a GPU.
        moved["attention_mask"] = torch.ones(1, 1, 1, 1, dtype=torch.bool, device=self.device)
        return self.transformer(**moved, runs=runs, kept_tokens=kept).last_hidden_state.squeeze(0)

    def _padded_states(self, tokens: Sequence[Tokens], lengths: Tensor, kept: Tensor | None) -> Tensor:
        padding = self.tokenizer.pad_token_id or 0
        ids = pad_sequence([torch.tensor(text.ids) for text in tokens], batch_first=True, padding_value=padding)
        present = torch.arange(ids.shape[1]) < lengths[:, None]
        inputs = {"input_ids": ids, "attention_mask": present.long()}
        if self._has_token_types:
            inputs["token_type_ids"] = pad_sequence([torch.tensor(text.types) for text in tokens], batch_first=True)
        if self.transformer.config.model_type == "longformer":
            inputs["global_attention_mask"] = (torch.arange(ids.shape[1]) == 0).long().expand_as(ids)
        with quiet_transformers():
            states = self.transformer(**{name: self._moved(tensor) for name, tensor in inputs.items()})
        places = self._moved(present.flatten().nonzero()[:, 0])
        return states.last_hidden_state.flatten(0, 1).index_select(0, places if kept is None else places[kept])

    def identity(self) -> str:
        """A digest of the settings, the vocabulary and the weights, whatever a library's version calls them."""
        weights = (tensor.detach().cpu().contiguous().numpy().reshape(-1) for tensor in self.transformer.parameters())
        parts = [self.settings, self.tokenizer.get_vocab(), sorted(xxhash.xxh3_128_hexdigest(w.data) for w in weights)]
        return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True).encode())

    def fingerprint(self) -> str:
        """:meth:`identity` with the tokenizer's rules: equal digests give equal vectors."""
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        # These two remember the last call.
        rules = json.loads(backend.to_str()) | {"truncation": None, "padding": None} if backend else None
        return xxhash.xxh3_128_hexdigest(json.dumps([self.identity(), rules], sort_keys=True).encode())

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.transformer.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)
